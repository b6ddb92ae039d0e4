// Any bytes must give a result or a message: no crash, no hang, and no exception of another kind.
#include <algorithm>
#include <sstream>

#include "engine/campaign/campaign.hpp"
#include "engine/runner/files/file_defects.hpp"
#include "engine/runner/files/netcdf_length.hpp"
#include "engine/workflow/syntax/encoding.hpp"
#include "engine/workflow/syntax/loops.hpp"
#include "engine/workflow/syntax/member_table.hpp"
#include "engine/workflow/syntax/substitution.hpp"
#include "engine/workflow/syntax/yaml.hpp"
#include "transfer/manifest.hpp"

namespace stint {
namespace {

void read_as_workflow(const std::string& bytes) {
  using namespace workflow;
  Diagnostics diagnostics;
  SizeBudget budget;
  Source source{.tree = parse_yaml(decode_text(bytes, {}), "fuzz", budget, diagnostics), .run_dir = "/run"};
  normalise_dependencies(source.tree);
  for (bool again = true; again; again = expand_loops(source.tree, budget, diagnostics))
    substitute(source.tree, Node::mapping(), Late::replace, budget);
  // A large graph is only slow.
  const Workflow shape(source, diagnostics);
  const auto& axes = shape.experiment;
  const auto cells = static_cast<double>(axes.dates.size() + 1) * static_cast<double>(axes.members.size() + 1) *
                     (axes.chunk_count() + 1);
  const auto is_small = [&](const Section& section) {
    return section.splits < 20 && (section.splits >= 0 || axes.chunk_size < 3);
  };
  if (cells < 300 && std::ranges::all_of(shape.sections, is_small)) Campaign(std::move(source), diagnostics);
}

template <class Read>
void allow_messages(Read read) {
  try {
    read();
  } catch (const UserError&) {
    return;
  } catch (const Failure&) {
    return;
  }
}

}  // namespace
}  // namespace stint

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer looks for this name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace stint;
  const std::string bytes(reinterpret_cast<const char*>(data), size);
  allow_messages([&] { read_as_workflow(bytes); });
  allow_messages([&] { transfer::parse_manifest(bytes, "fuzz"); });
  workflow::Diagnostics diagnostics;
  allow_messages([&] { workflow::read_member_table({.text = bytes}, diagnostics); });
  workflow::read_sbatch_lines("#SBATCH " + bytes, {}, diagnostics);
  slurm::parse_queue(bytes);
  slurm::parse_partitions(bytes);
  slurm::read_submit_reply({.out = bytes});
  std::istringstream file("CDF\x01" + bytes);
  runner::netcdf_defect(file, size + 4);
  std::istringstream grib("GRIB" + bytes);
  runner::grib_defect(grib, size + 4);
  std::istringstream records(bytes);
  runner::fortran_defect(records, size, true);
  return 0;
}
