#pragma once

#include <memory>

#include "engine/campaign/campaign.hpp"
#include "engine/workflow/syntax/substitution.hpp"
#include "engine/workflow/syntax/yaml.hpp"

namespace stint::test {

// From one YAML text, without files or placeholders.
inline workflow::Source source_of(const std::string& yaml, const std::filesystem::path& run_dir,
                                  workflow::Diagnostics& diagnostics) {
  workflow::SizeBudget budget;
  workflow::Source source{.tree = parse_yaml(yaml, "test", budget, diagnostics), .run_dir = run_dir};
  normalise_dependencies(source.tree);
  return source;
}

// Its jobs run on Slurm.
inline workflow::Source source_of(const std::string& yaml, workflow::Diagnostics& diagnostics) {
  return source_of("DEFAULT: {EXPID: t, HPCARCH: c}\nPLATFORMS: {c: {}}\n" + yaml, "/run", diagnostics);
}

inline std::unique_ptr<Campaign> campaign_of(const std::string& yaml) {
  workflow::Diagnostics diagnostics;
  auto campaign = std::make_unique<Campaign>(source_of(yaml, diagnostics), diagnostics);
  if (diagnostics.has_errors()) throw Failure("{}", diagnostics.all().back().message);
  return campaign;
}

}  // namespace stint::test
