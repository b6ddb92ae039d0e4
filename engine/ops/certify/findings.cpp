#include "engine/ops/certify/findings.hpp"

#include <ranges>

#include "base/json.hpp"
#include "base/paths.hpp"
#include "engine/report/time_stamps.hpp"
#include "engine/runner/tracking/folders.hpp"

namespace stint::ops {
namespace {

using Kind = Parting::Kind;

bool has_name_of_log(const std::string& path) {
  const auto name = lower(host::Path(path).filename().string());
  const Strings marks{"log", "err", "stdout", "stderr", "rsl", "slurm"};
  return name.ends_with(".output") || name.starts_with("node.") ||
         std::ranges::any_of(words(name, "._-0123456789"),
                             [&](const auto& word) { return std::ranges::count(marks, word) > 0; });
}

class Comparer {
 public:
  Comparer(const TrialRun& one, const TrialRun& other) : one_(one), other_(other) {}

  TrialComparison run() {
    for (std::size_t at = 0; at < one_.jobs.size(); ++at) {
      const auto& ours = one_.jobs[at];
      const auto& theirs = other_.jobs[at];
      for (const auto* sealed : {&ours.sealed, &theirs.sealed}) {
        for (const auto& [path, file] : *sealed) compare_seals(ours, theirs, path, file.is_auto);
      }
    }
    // Unsealed files are compared last, since only their final content is known.
    for (std::size_t at = 0; at < one_.jobs.size(); ++at) {
      for (const auto* written : {&one_.jobs[at].written, &other_.jobs[at].written}) {
        for (const auto& path : *written) compare_ends(one_.jobs[at].name, path);
      }
    }
    for (const auto* hashes : {&one_.hashes, &other_.hashes}) {
      for (const auto& [path, hash] : *hashes) compare_ends(one_.jobs.back().name, path);
    }
    return found_;
  }

 private:
  void compare_seals(const TrialRun::Job& ours, const TrialRun::Job& theirs, const std::string& path, bool is_auto) {
    const auto mine = ours.sealed.find(path);
    const auto yours = theirs.sealed.find(path);
    const bool is_in_both = mine != ours.sealed.end() && yours != theirs.sealed.end();
    if (is_in_both && !mine->second.fingerprint.empty()) fingerprinted_.insert(path);
    if (is_in_both && have_same_content(mine->second, yours->second)) return;
    note(ours.name, path,
         is_in_both                  ? kind_of(path)
         : mine != ours.sealed.end() ? Kind::only_in_first
                                     : Kind::only_in_second,
         is_auto);
  }

  void compare_ends(const std::string& job, const std::string& path) {
    const auto hash_in = [&](const TrialRun& run) {
      const auto found = run.hashes.find(path);
      return found != run.hashes.end() ? found->second : "unchanged";
    };
    const auto mine = hash_in(one_);
    const auto yours = hash_in(other_);
    if (mine == yours || fingerprinted_.contains(path) || !compared_.insert(path).second) return;
    const auto is_there = [&](const TrialRun& run) {
      return run.hashes.contains(path) && !run.hashes.at(path).empty();
    };
    note(job, path,
         is_there(one_) == is_there(other_) ? kind_of(path)
         : is_there(one_)                   ? Kind::only_in_first
                                            : Kind::only_in_second,
         true);
  }

  // A version that a later job has overwritten or removed is judged by the last of its kind.
  Kind kind_of(const std::string& path) {
    auto judged = path;
    for (const auto& [other, hash] : one_.hashes) {
      if (!one_.hashes.contains(path) && runner::kind_of_file(other) == runner::kind_of_file(path)) judged = other;
    }
    return report::files_differ_only_in_time_stamps(one_.copy_of(judged), other_.copy_of(judged)) ? Kind::time_stamp
                                                                                                  : Kind::bytes;
  }

  void note(const std::string& job, const std::string& path, Kind kind, bool may_be_log) {
    if (may_be_log && has_name_of_log(path)) return static_cast<void>(found_.logs.insert(path));
    if (auto& first = kind == Kind::time_stamp ? found_.first_stamp : found_.first; !first) first = {job, path, kind};
  }

  const TrialRun& one_;
  const TrialRun& other_;
  TrialComparison found_;
  std::set<std::string> fingerprinted_;
  std::set<std::string> compared_;
};

// Each number becomes a star.
std::string glob_for(const std::string& name) {
  std::string glob;
  for (const char c : host::escape_glob(name)) {
    const bool is_digit = c >= '0' && c <= '9';
    if (!is_digit || !glob.ends_with('*')) glob += is_digit ? '*' : c;
  }
  return glob;
}

std::string yaml_list(std::string_view key, const std::set<std::string>& globs) {
  Strings quoted;
  for (const auto& glob : globs) quoted.emplace_back(trim(dump_line(glob)));
  return globs.empty() ? "" : fmt::format(", {}: [{}]", key, join(quoted, ", "));
}

}  // namespace

TrialComparison compare_trials(const TrialRun& one, const TrialRun& other) { return Comparer(one, other).run(); }

std::optional<std::string> grown_elsewhere(const TrialRun& first, const TrialRun& second, const TrialRun& killed) {
  for (const auto& [path, size] : killed.elsewhere) {
    if (!first.elsewhere.contains(path) || !second.elsewhere.contains(path) || has_name_of_log(path)) continue;
    const auto growth = second.elsewhere.at(path) - first.elsewhere.at(path);
    if (growth > 0 && size - second.elsewhere.at(path) > growth) return path;
  }
  return std::nullopt;
}

std::string name_in_work_dir(const Campaign& campaign, JobId job, const std::string& real) {
  const auto files = campaign.files(job);
  const bool is_near = path_below(real, real_path(files.work_dir)) || path_below(real, real_path(files.root_dir));
  return is_near ? host::Path(real).lexically_relative(real_path(files.work_dir)).string() : real;
}

std::vector<Advice> advise(const Campaign& campaign, const TrialFolders& folders, const TrialRun& run,
                           const std::set<std::string>& logs) {
  std::map<std::size_t, std::vector<const TrialRun::Job*>> sections;
  for (const auto& job : run.jobs) sections[campaign.graph.section_of(job.id)].push_back(&job);
  std::vector<Advice> all;
  for (const auto& [section, jobs] : sections) {
    Advice advice{campaign.workflow.sections[section].name};
    const auto rules = campaign.files(jobs[0]->id).rules;
    std::set<std::string> undeclared;
    std::set<std::string> ignored(rules.ignored.begin(), rules.ignored.end());
    std::set<std::string> restarts;
    std::set<std::string> state;
    for (const auto* job : jobs) {
      if (!job->blind.empty()) advice.blind = job->blind;
      for (const auto& path : job->written) {
        const auto name = name_in_work_dir(campaign, job->id, path);
        if (logs.contains(path)) ignored.insert(glob_for(name));
        if (job->sealed.contains(path) || !run.hashes.contains(path)) continue;
        undeclared.insert(name);
        if (!job->unseen.contains(path) || logs.contains(path)) continue;
        (folders.had(path) || glob_for(name) == host::escape_glob(name) ? state : restarts).insert(glob_for(name));
      }
    }
    advice.undeclared.assign(undeclared.begin(), undeclared.end());
    if (undeclared.empty() && ignored.size() == rules.ignored.size()) {
      if (!advice.blind.empty()) all.push_back(std::move(advice));
      continue;
    }
    const auto keys = yaml_list("RESTARTS", restarts) + yaml_list("STATE", state) + yaml_list("IGNORE", ignored);
    advice.seal = !rules.is_tracked ? "{" + keys.substr(std::min<std::size_t>(keys.size(), 2)) + "}"
                  : keys.empty() && campaign.workflow.sections[section].keys->get("SEAL") == nullptr
                      ? "auto"
                      : "{AUTO: true" + keys + "}";
    all.push_back(std::move(advice));
  }
  return all;
}

}  // namespace stint::ops
