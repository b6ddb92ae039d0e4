#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace stint::journal {

// "3fa/NAME": a name under one of 4,096 folders, so that none grows large on a parallel file system.
std::filesystem::path spread(std::string_view name);

// A slot's token is its campaign's id, a dash, and a random part.
inline std::string campaign_of_token(const std::string& token) {
  const auto dash = token.find('-');
  return dash == std::string::npos ? "" : token.substr(0, dash);
}

// Whether the slot is useless unless every slot that it depends on does its job. That is not so for a pack or under
// CONCURRENT, whose tokens have a middle part.
inline bool needs_all_ties(std::string_view token) { return token.find('-') == token.rfind('-'); }

inline constexpr std::string_view kHelpersFolder = "helpers";
inline constexpr std::string_view kEntrySuffix = ".entry";

// The paths of a run directory.
struct Layout {
  std::filesystem::path root;
  // A pool's job that is at work and has no folder, since making and removing one would take longer than the job.
  mutable std::string without_folder;

  [[nodiscard]] std::filesystem::path frozen() const { return root / "campaign.json"; }
  [[nodiscard]] std::filesystem::path id() const { return root / "id"; }
  [[nodiscard]] std::filesystem::path environment() const { return root / "environment"; }
  [[nodiscard]] std::filesystem::path database() const { return root / "state.db"; }
  [[nodiscard]] std::filesystem::path runner() const { return root / "bin" / "stint-runner"; }
  [[nodiscard]] std::filesystem::path daemon_log() const { return root / "daemon.log"; }
  [[nodiscard]] std::filesystem::path lease() const { return root / "lease"; }
  [[nodiscard]] std::filesystem::path inbox() const { return root / "inbox"; }
  [[nodiscard]] std::filesystem::path control() const { return root / "control.json"; }
  [[nodiscard]] std::filesystem::path packed() const { return root / "packed"; }
  [[nodiscard]] std::filesystem::path pool() const { return root / "pool"; }
  // A marker file that exists while the daemon has further jobs for the pool.
  [[nodiscard]] std::filesystem::path more_for(const std::string& pool_name) const {
    return pool() / "more" / pool_name;
  }
  // What the last look of a WAIT_FOR has found.
  [[nodiscard]] std::filesystem::path look(std::string_view job) const { return root / "looks" / job; }
  [[nodiscard]] std::filesystem::path requests() const { return root / "requests"; }
  [[nodiscard]] std::filesystem::path answers() const { return root / "answers"; }
  [[nodiscard]] std::filesystem::path decisions() const { return root / "decisions.json"; }
  [[nodiscard]] std::filesystem::path leftovers() const { return root / "leftovers"; }
  [[nodiscard]] std::filesystem::path stores() const { return root / "stores"; }
  // The jobs that a `stint verify` had found sound when it was cut short.
  [[nodiscard]] std::filesystem::path verified() const { return root / "verified"; }
  [[nodiscard]] std::filesystem::path links() const { return root / "links"; }
  // Marks a remote job while more of its log is on its way.
  [[nodiscard]] std::filesystem::path logs_behind(std::string_view job) const { return root / "behind" / job; }
  [[nodiscard]] std::filesystem::path input(std::string_view file) const;
  [[nodiscard]] std::filesystem::path filled(std::string_view folder) const;
  [[nodiscard]] std::filesystem::path revision(int number) const {
    return root / "revisions" / (std::to_string(number) + ".json");
  }
  [[nodiscard]] std::filesystem::path jobs() const { return root / "jobs"; }
  [[nodiscard]] std::filesystem::path job(std::string_view name) const;
  [[nodiscard]] std::filesystem::path entry(std::string_view name, int number) const;
  [[nodiscard]] std::filesystem::path attempt_file(std::string_view name, int attempt, std::string_view kind) const;
  // Where a pool's job without a folder has its script and its log.
  [[nodiscard]] std::filesystem::path loose_file(std::string_view name, int attempt, std::string_view kind) const;
  [[nodiscard]] std::filesystem::path log(std::string_view name, int attempt) const {
    return attempt_file(name, attempt, "log");
  }
  // What PROFILE, LOCAL_SCRATCH and PLACEMENT.RECORD keep of an attempt.
  [[nodiscard]] std::filesystem::path extras(std::string_view name, int attempt) const {
    return attempt_file(name, attempt, "extras");
  }
  // A file that stint itself needs while the attempt runs.
  [[nodiscard]] std::filesystem::path helper(std::string_view name, int attempt, std::string_view kind) const {
    return job(name) / kHelpersFolder / (std::to_string(attempt) + "." + std::string(kind));
  }
  // The tasks of an array, TOKEN_0 and so on, share a folder.
  [[nodiscard]] std::filesystem::path slot_log(const std::string& token) const;
};

// Where files that were moved out of a job's way lie, on the file system of its work.
struct Aside {
  std::filesystem::path root;

  [[nodiscard]] std::filesystem::path kept() const { return root / "kept"; }
  [[nodiscard]] std::filesystem::path kept(std::string_view job) const { return kept() / spread(job); }
  // Copies and not hard links: gzip and its like refuse a file that has two names.
  [[nodiscard]] std::filesystem::path consumed(std::string_view job) const { return kept(job) / "consumed"; }
  [[nodiscard]] std::filesystem::path tracking() const { return root / "tracking"; }
  [[nodiscard]] std::filesystem::path tracking(const std::string& job, int attempt) const {
    return tracking() / (job + "." + std::to_string(attempt));
  }
  [[nodiscard]] std::filesystem::path writers() const { return tracking() / "writers"; }
  [[nodiscard]] std::filesystem::path quarantine() const { return root / "quarantine"; }
  [[nodiscard]] std::filesystem::path quarantined(std::string_view job, int attempt, const std::filesystem::path& file,
                                                  const std::filesystem::path& work_dir) const;
};

}  // namespace stint::journal
