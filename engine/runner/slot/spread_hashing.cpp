#include "engine/runner/slot/spread_hashing.hpp"

#include <numeric>

#include "host/machine.hpp"
#include "host/nfs.hpp"
#include "slurm_adapter/node_scripts.hpp"
#include "transfer/sha256.hpp"

namespace stint::runner {

std::optional<SpreadHashes> hash_spread(const std::vector<journal::FileRecord>& files, int nodes,
                                        const host::Path& runner) {
  // One node reads this in about the time that a step takes to start on many.
  constexpr std::int64_t kLeastGain = std::int64_t{1} << 30;
  if (nodes < 2 || files.size() < 2) return std::nullopt;
  std::vector<std::size_t> largest_first(files.size());
  std::iota(largest_first.begin(), largest_first.end(), 0);
  std::ranges::sort(largest_first, std::greater{}, [&](std::size_t at) { return files[at].size; });

  std::vector<std::int64_t> loads(static_cast<std::size_t>(nodes));
  std::string list;
  for (const auto at : largest_first) {
    const auto least = std::ranges::min_element(loads);
    *least += files[at].size;
    list += fmt::format("{} {} {}", least - loads.begin(), at, files[at].path) + '\0';
  }
  if (std::accumulate(loads.begin(), loads.end(), std::int64_t{0}) - std::ranges::max(loads) < kLeastGain)
    return std::nullopt;

  const auto result =
      host::run_command({.argv = {"/bin/bash", "-c",
                                  std::string(slurm::kOnNodes) +
                                      R"(on_each_of "$SLURM_JOB_NODELIST" --whole --cpu-bind=none "$0" hash-share /)",
                                  runner},
                         .input = list,
                         .deadline = std::nullopt});
  SpreadHashes spread{Strings(files.size())};
  for (const auto& line : words(result.out, "\n")) {
    const auto fields = words(line);
    const auto at = static_cast<std::size_t>(
        parse_integer(fields.size() == 4 && fields[0] == "hashed" ? fields[1] : "").value_or(-1));
    if (at >= files.size() || fields[2].size() != 64) continue;
    spread.hashes[at] = fields[2];
    spread.bytes_by_node[fields[3]] += files[at].size;
  }
  return std::ranges::any_of(spread.hashes, &std::string::empty) ? std::nullopt : std::optional(spread);
}

std::string hash_own_share(const std::string& list) {
  const auto start = host::environment_value("SLURM_PROCID") + " ";
  Strings numbers;
  std::vector<host::Path> paths;
  for (const auto& item : split(list, '\0')) {
    if (!item.starts_with(start)) continue;
    const auto blank = item.find(' ', start.size());
    numbers.push_back(item.substr(start.size(), blank - start.size()));
    host::see_afresh(paths.emplace_back(item.substr(blank + 1)));
  }
  const auto hashes = transfer::sha256_of_files(paths, transfer::Reading::synced, nullptr);
  std::string text;
  for (std::size_t i = 0; i < paths.size(); ++i)
    text += fmt::format("hashed {} {} {}\n", numbers[i], hashes[i], host::environment_value("SLURMD_NODENAME"));
  return text;
}

}  // namespace stint::runner
