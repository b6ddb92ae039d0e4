#include "engine/runner/files/own_checkpoints.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <charconv>
#include <map>
#include <ranges>

#include "engine/runner/files/checkpoint.hpp"
#include "engine/runner/files/ownership.hpp"
#include "engine/runner/files/workspace.hpp"

namespace stint::runner {
namespace {

using journal::FileRecord;

bool fits(const std::string& glob, const std::string& text) { return ::fnmatch(glob.c_str(), text.c_str(), 0) == 0; }

// The part of `name` that <TIME> matches: from the earliest digit that fits, and as long as possible.
std::optional<std::string> time_in_name(const std::string& glob, const std::string& name) {
  const auto mark = glob.find(kTimeMark);
  for (std::size_t first = 0; first < name.size(); ++first) {
    if (!is_digits(name.substr(first, 1)) || !fits(glob.substr(0, mark), name.substr(0, first))) continue;
    for (auto end = name.size(); end > first; --end) {
      if (fits(glob.substr(mark + kTimeMark.size()), name.substr(end))) return name.substr(first, end - first);
    }
  }
  return std::nullopt;
}

// Numbers by their value, as in 9.5 and 1e+01; dates and other names by their digits, as in 9_a and 10_a.
struct IsEarlier {
  bool operator()(const std::string& a, const std::string& b) const {
    const auto number = [](const std::string& text) -> std::optional<double> {
      double value = 0;
      const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
      return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
    };
    const auto x = number(a);
    const auto y = number(b);
    if (x && y) return *x < *y;
    return x || y ? x.has_value() : ::strverscmp(a.c_str(), b.c_str()) < 0;
  }
};

struct Set {
  std::string time;
  Files files;
  std::string flaw;  // Why it cannot be complete, as far as that shows without reading it.
};

// The sets that an attempt has begun since the checkpoint `after`, newest first.
std::vector<Set> new_sets(const AttemptFiles& attempt_files, const Files& before, const std::string& after,
                          bool stopped_cleanly) {
  const auto& rules = attempt_files.order.files.checkpoints;
  std::map<std::string, Files, IsEarlier> by_time;
  for (auto& file : attempt_files.matching(any_time(rules.globs))) {
    if (const auto time = time_of(attempt_files, file.path); time && (after.empty() || IsEarlier()(after, *time)))
      by_time[*time].push_back(std::move(file));
  }
  std::vector<Set> sets;
  for (auto& [time, files] : std::views::reverse(by_time)) {
    const auto written = changed_since(files, before).size();
    if (written == 0) continue;
    std::string flaw;
    if (written < files.size()) {
      flaw = "some of its files are from an earlier run";
    } else if (rules.count > 0 && std::ssize(files) != rules.count) {
      flaw = fmt::format("it has {}, and COUNT is {}", count_of(std::ssize(files), "file"), rules.count);
    } else if (sets.empty() && !stopped_cleanly && rules.verify.empty()) {
      flaw = "the model may still have been writing it, and only a VERIFY could tell";
    }
    sets.push_back({time, std::move(files), std::move(flaw)});
  }
  return sets;
}

// Sorts the attempt's other files into those that stay. Throws InvalidOutput for one that cannot be put back as it was
// when the set was written.
journal::Checkpoint with_finished_files(const AttemptFiles& attempt_files, const Set& set,
                                        const journal::Snapshot& before, const std::optional<journal::Writes>& writes) {
  const auto written = std::ranges::max(set.files, {}, &FileRecord::modified_ns).modified_ns;
  Files earlier;
  const auto pointers = attempt_files.matching(attempt_files.order.files.checkpoints.pointers);
  for (const auto& file : before.files) {
    if (file.is_state && !attempt_files.look_at(file.path))
      throw InvalidOutput(file.path + " was deleted, and nothing shows whether before it or after it");
  }
  Ownership ownership(attempt_files, before, writes);
  auto listed = ownership.matching(before.globs);
  auto unlisted = ownership.others_than(listed);
  if (attempt_files.order.files.seals_all) append(listed, std::exchange(unlisted, {}));
  std::erase_if(unlisted, [&](const FileRecord& file) {
    return file.modified_ns > written || find_file(pointers, file.path) != nullptr;
  });
  for (auto& file : listed) {
    if (find_file(pointers, file.path) != nullptr) continue;
    if (const auto time = time_of(attempt_files, file.path)) {
      if (IsEarlier()(*time, set.time)) earlier.push_back(std::move(file));
    } else if (file.modified_ns <= written) {
      if (const auto defect = file.has_content() ? attempt_files.machine.defect_of(file.path, {}) : std::nullopt)
        throw InvalidOutput(fmt::format("{} is not whole: {}", file.path, *defect));
      earlier.push_back(std::move(file));
    } else if (find_file(before.files, file.path) != nullptr ||
               attempt_files.machine.birth_ns(file.path).value_or(written) < written) {
      throw InvalidOutput(file.path +
                          " was begun before it and changed after it. If it only names the checkpoint, list it under "
                          "POINTERS, and if it is a log, under SEAL.IGNORE");
    }
  }
  return {.resume = {set.time}, .earlier = std::move(earlier), .time = set.time, .unlisted = std::move(unlisted)};
}

}  // namespace

Strings any_time(const Strings& globs) {
  Strings all;
  for (const auto& glob : globs) all.push_back(replace_all(glob, kTimeMark, "[0-9]*"));
  return all;
}

std::optional<std::string> time_of(const AttemptFiles& attempt_files, const std::string& path) {
  const auto names = words(path, "/");
  for (const auto& glob : attempt_files.order.files.checkpoints.globs) {
    const auto parts = words(host::whole_glob(attempt_files.order.work_dir, glob), "/");
    bool is_match = glob.ends_with('/') ? names.size() > parts.size() : names.size() == parts.size();
    std::optional<std::string> time;
    for (std::size_t i = 0; is_match && i < parts.size(); ++i) {
      const bool has_time = contains(parts[i], kTimeMark);
      if (has_time) time = time_in_name(parts[i], names[i]);
      is_match = has_time ? time.has_value() : fits(parts[i], names[i]);
    }
    if (is_match && time) return time;
  }
  return std::nullopt;
}

bool may_have_new_checkpoint(AttemptFiles& attempt_files, bool stopped_cleanly) {
  const auto record = attempt_files.job_record();
  const auto& before = record.attempt(attempt_files.attempt).before;
  if (!before) return false;
  const auto after = record.checkpoint.value_or(journal::Checkpoint{}).time;
  return std::ranges::any_of(new_sets(attempt_files, before->files, after, stopped_cleanly),
                             [](const Set& set) { return set.flaw.empty(); });
}

bool take_own_checkpoint(AttemptFiles& attempt_files, const journal::Attempt& attempt,
                         const std::vector<journal::SealRef>& parents,
                         const std::function<bool(const std::string& time)>& passes) {
  const auto before = snapshot_with_declarations(attempt_files, attempt.number);
  if (!before || before->parents != parents) return false;
  const auto after = attempt_files.job_record().checkpoint.value_or(journal::Checkpoint{}).time;
  for (auto& set : new_sets(attempt_files, before->files, after, attempt.ending && attempt.ending->stopped_cleanly)) {
    try {
      if (!set.flaw.empty()) throw InvalidOutput(set.flaw);
      auto checkpoint = with_finished_files(attempt_files, set, *before, attempt.writes);
      if (!passes(set.time)) throw InvalidOutput("its VERIFY failed");
      attempt_files.hash_whole(set.files);
      checkpoint.snapshot = {set.files, parents};
      keep_checkpoint(attempt_files, checkpoint, set.files);
      return true;
    } catch (const InvalidOutput& error) {
      attempt_files.say(fmt::format("the checkpoint {} is not used: {}", set.time, error.what()));
    }
  }
  return false;
}

}  // namespace stint::runner
