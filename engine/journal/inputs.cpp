#include "engine/journal/inputs.hpp"

#include <fmt/core.h>

namespace stint::journal {

Strings missing_inputs(host::Host& host, const std::vector<Needs>& jobs) {
  Strings patterns;
  for (const auto& [work_dir, files] : jobs) {
    for (const auto& glob : files.inputs) patterns.push_back(host::Path(host::escape_glob(work_dir.string())) / glob);
  }
  const auto counts = patterns.empty() ? std::vector<std::int64_t>{} : host.count_files(patterns);
  Strings missing;
  std::size_t next = 0;
  for (const auto& [work_dir, files] : jobs) {
    auto& text = missing.emplace_back();
    for (const auto& glob : files.inputs) {
      const auto count = counts.at(next++);
      const auto wanted = files.expected.contains(glob) ? files.expected.at(glob) : Expected{};
      if (!text.empty() || wanted.is_met_by(count)) continue;
      const auto path = (work_dir / glob).lexically_normal().string();
      text = count == 0
                 ? fmt::format("its input {} is missing", path)
                 : fmt::format("its input {} matches {}, and COUNT is {}", path, count_of(count, "file"), wanted.count);
    }
  }
  return missing;
}

}  // namespace stint::journal
