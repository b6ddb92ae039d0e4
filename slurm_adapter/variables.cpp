#include "slurm_adapter/variables.hpp"

#include <algorithm>

namespace stint::slurm {
namespace {

constexpr std::string_view kSetByStint =
    "ARRAY_INX CLUSTERS DEBUG ERROR IGNORE_PBS INPUT JOB_NAME NO_REQUEUE OPEN_MODE OUTPUT REQUEUE SIGNAL "
    "TIMELIMIT WAIT=";

// An option's variable has its name, but for these. Some also rule out the variables of other options.
constexpr std::pair<std::string_view, std::string_view> kVariables[] = {
    {"-A", "ACCOUNT"},
    {"-B", "HINT"},
    {"-C", "CONSTRAINT"},
    {"-G", "GPUS GRES="},
    {"-m", "DISTRIBUTION"},
    {"-p", "PARTITION"},
    {"-q", "QOS"},
    {"-s", "EXCLUSIVE"},
    {"-S", "CORE_SPEC THREAD_SPEC"},
    {"--extra-node-info", "HINT"},
    {"--gpus", "GPUS GRES="},
    {"--gres=", "GPUS GRES="},
    {"--mem=", "MEM_PER_"},
    {"--mem-per-", "MEM_PER_"},
    {"--ntasks-per-core", "HINT"},
    {"--oversubscribe", "EXCLUSIVE"},
    {"--switches", "REQ_SWITCH"},
    {"--threads-per-core", "HINT THREADS_PER_CORE"}};

}  // namespace

Strings variables_overruled_by(const Request& request) {
  auto names = words(kSetByStint);
  for (const auto& line : words(directives(request), "\n")) {
    if (!line.starts_with("#SBATCH")) continue;
    for (const auto& word : words(line.substr(0, line.find(" #")))) {
      const auto name = word.substr(0, word.find('='));
      const auto* row =
          std::ranges::find_if(kVariables, [&](const auto& each) { return (name + "=").starts_with(each.first); });
      if (row != std::end(kVariables)) {
        std::ranges::move(words(row->second), std::back_inserter(names));
      } else if (name.starts_with("--") && name.size() > 2) {
        names.push_back(upper(replace_all(name.substr(2), "-", "_")));
      }
    }
  }
  Strings starts;
  for (const auto& name : names) starts.push_back("SBATCH_" + name);
  if (std::ranges::count(names, "HINT") > 0) starts.emplace_back("SLURM_HINT=");
  return starts;
}

}  // namespace stint::slurm
