#pragma once

#include <memory>

#include "engine/daemon/campaign.hpp"
#include "engine/workflow/substitution.hpp"
#include "engine/workflow/yaml.hpp"

namespace stint::test {

// From one YAML text, without files or placeholders. Its jobs run on Slurm.
inline workflow::Source source_of(const std::string& yaml, workflow::Diagnostics& diagnostics) {
  workflow::SizeBudget budget;
  workflow::Source source{
      .tree = parse_yaml("DEFAULT: {EXPID: t, HPCARCH: c}\nPLATFORMS: {c: {}}\n" + yaml, "test", budget, diagnostics),
      .run_dir = "/run"};
  normalise_dependencies(source.tree);
  return source;
}

inline std::unique_ptr<daemon::Campaign> campaign_of(const std::string& yaml) {
  workflow::Diagnostics diagnostics;
  auto campaign = std::make_unique<daemon::Campaign>(source_of(yaml, diagnostics), diagnostics);
  if (diagnostics.has_errors()) throw Failure("{}", diagnostics.all().back().message);
  return campaign;
}

}  // namespace stint::test
