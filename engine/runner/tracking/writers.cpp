#include "engine/runner/tracking/writers.hpp"

#include <fmt/core.h>

#include "base/paths.hpp"
#include "tracker/format.h"

namespace stint::runner {
namespace {

host::Path lists_for(const journal::Order& order, const std::string& real_folder) {
  return journal::Aside{order.aside_dir}.writers() /
         fmt::format("{:016x}", track_hash(real_folder.data(), real_folder.size()));
}

host::Path in_real_folder(const host::Path& path) { return real_path(path.parent_path()) / path.filename(); }

}  // namespace

void forget_lane(const AttemptFiles& attempt_files, const Files& files) {
  const auto& order = attempt_files.order;
  std::set<host::Path> folders;
  for (const auto& file : files) folders.insert(host::Path(attempt_files.folders().real(file.path)).parent_path());
  for (const auto& folder : folders) {
    auto lists = lists_for(order, folder);
    if (host::list_folder(lists) != Strings{order.lane}) continue;
    host::remove_file(lists / order.lane);
    for (int level = 0; level < 3; ++level, lists = lists.parent_path()) host::remove_empty_folder(lists);
  }
}

const Writers::Names& Writers::names_in(const std::string& folder) {
  // A lane's list grows with its jobs, and only its end matters.
  constexpr std::int64_t kMostBytes = 1 << 20;
  const auto [names, is_new] = folders_.try_emplace(folder);
  if (!is_new || !attempt_files_.machine.can_track()) return names->second;
  const auto lists = lists_for(attempt_files_.order, folder);
  for (const auto& lane : host::list_folder(lists)) {
    const bool is_of_pools = lane == kListOfPools;
    std::size_t count = 0;
    for (const auto& record : split(host::read_end(lists / lane, is_of_pools ? kMostBytes / 32 : kMostBytes), '\0')) {
      const auto blank = record.find(' ');
      const auto slash = record.find('/');
      if (blank > slash || slash == std::string::npos || (record[0] != '!' && record[0] != '?')) continue;
      const Listed listed{record.substr(blank + 1, slash - blank - 1),
                          static_cast<int>(parse_integer(record.substr(1, blank - 1)).value_or(0)), record[0] == '!'};
      // Of a pool's many writers of one file, the last few stand for all.
      auto& known =
          names->second[record.substr(slash + 1)][is_of_pools ? fmt::format("{} {}", lane, count++ % 8) : lane];
      if (known.job != listed.job || known.attempt != listed.attempt || listed.is_sure) known = listed;
    }
  }
  return names->second;
}

std::optional<Writers::Writer> Writers::standing(const Listed& listed) {
  if (listed.job == attempt_files_.order.job) return std::nullopt;
  const auto [entry, is_new] = records_.try_emplace(listed.job);
  if (is_new) entry->second = attempt_files_.ledger.read(listed.job);
  const auto& record = entry->second;
  const auto& attempt = record.attempt(listed.attempt);
  const bool is_withdrawn = record.withdrawal && record.withdrawal->seal.attempt >= listed.attempt &&
                            !(record.seal && record.seal->attempt == record.withdrawal->seal.attempt);
  const bool is_undone = std::ranges::any_of(record.attempts, [&](const journal::Attempt& later) {
    return later.number > listed.attempt && later.has_rolled_back && attempt.writes && attempt.writes->shared.empty();
  });
  if (attempt.number == 0 || is_withdrawn || is_undone || (attempt.ending && attempt.ending->ended < since_))
    return std::nullopt;
  return Writer{listed.job, listed.is_sure, attempt.ending ? std::optional(attempt.ending->ended) : std::nullopt,
                record.seal.has_value()};
}

std::vector<Writers::Writer> Writers::of(const std::string& real) {
  const auto slash = real.rfind('/');
  const auto& names = names_in(real.substr(0, slash));
  std::vector<Writer> writers;
  if (const auto lanes = names.find(real.substr(slash + 1)); lanes != names.end()) {
    for (const auto& [lane, listed] : lanes->second) {
      if (auto writer = standing(listed)) writers.push_back(std::move(*writer));
    }
  }
  return writers;
}

std::optional<std::string> Writers::last_changed_by(const std::string& path, bool counts_failures) {
  constexpr Time kClocksApart = 5 * kSecond;
  if (!attempt_files_.machine.can_track()) return std::nullopt;
  const Time changed = host::stamp_of(path).value_or(host::FileStamp{}).modified_ns / 1'000'000;
  for (const auto& writer : of(in_real_folder(path))) {
    if (!writer.ended || (writer.is_sealed ? changed <= *writer.ended + kClocksApart : counts_failures))
      return writer.job;
  }
  return std::nullopt;
}

bool Writers::is_edited(const journal::FileRecord& file) {
  constexpr Time kSlack = 2 * kSecond;
  const auto real = in_real_folder(file.path);
  const auto& names = names_in(real.parent_path());
  const auto lanes = names.find(real.filename());
  if (lanes == names.end()) return false;
  Time last_end = 0;
  std::optional<journal::FileRecord> as_left;
  for (const auto& [lane, listed] : lanes->second) {
    const auto record = attempt_files_.ledger.read(listed.job);
    const auto& ending = record.attempt(listed.attempt).ending;
    if (!ending || (ending->outcome != journal::Outcome::completed && !ending->is_quiet)) return false;
    if (ending->ended < last_end) continue;
    last_end = ending->ended;
    const auto seal = record.seal.value_or(record.withdrawal.value_or(journal::Withdrawal{}).seal);
    const auto* sealed = seal.attempt == listed.attempt ? find_file(seal.snapshot.files, file.path) : nullptr;
    as_left = sealed != nullptr ? std::optional(*sealed) : std::nullopt;
  }
  const Time changed = file.modified_ns / 1'000'000;
  return as_left ? file.modified_ns > as_left->modified_ns && !attempt_files_.damaged({*as_left}).empty()
                 : changed > last_end + kSlack;
}

}  // namespace stint::runner
