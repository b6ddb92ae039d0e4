#pragma once

#include <map>

#include "engine/journal/ledger.hpp"

namespace stint::journal {

// Whether a job after `job` in its lane has sealed the path, or is at work on it.
bool is_rewritten_in_lane(Ledger& ledger, const std::string& job, const std::string& path);

// What the seals say of a job's ancestors. It reads them only as far as a question takes it.
class Lineage {
 public:
  Lineage(Ledger& ledger, Strings parents) : ledger_(ledger), parents_(std::move(parents)) {}

  [[nodiscard]] bool is_ancestor(const std::string& job);

  // Whether an ancestor has sealed the file with this size and time. Only those sealed since that time are read.
  [[nodiscard]] bool has_sealed(const FileRecord& file);

  struct Version {
    std::string job;
    int attempt = 0;
    FileRecord file;
  };
  // The path as the last job between `maker` and this one has sealed it anew, if any has.
  std::optional<Version> newer_version(const std::string& maker, const std::string& path);
  // The path as an ancestor has last sealed it. It looks past none that was sealed before `since`.
  std::optional<Version> last_version(const std::string& path, Time since = 0);
  const Seal& seal_of(const std::string& job);

 private:
  // The jobs of `from` and their ancestors, nearest first, as far as `wanted`. It goes past none that was sealed before
  // `since`.
  Strings search(Strings from, const std::string& wanted, Time since);

  Ledger& ledger_;
  Strings parents_;
  std::map<std::string, Seal> seals_;
  std::map<std::string, bool> is_ancestor_;
};

}  // namespace stint::journal
