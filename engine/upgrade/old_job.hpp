#pragma once

#include "base/json.hpp"
#include "engine/journal/entries.hpp"
#include "host/files.hpp"

namespace stint::upgrade {

// One job's folder in format 1.
class OldJob {
 public:
  explicit OldJob(host::Path folder) : folder_(std::move(folder)), names_(host::list_folder(folder_)) {}

  // The journal that says the same. It is a function of the files alone, so a second conversion repeats the first.
  [[nodiscard]] std::vector<journal::Entry> entries() const;

  struct OpenAttempt {
    std::string slurm_id;
    std::string slot;
    bool has_fresh_heartbeat = false;
  };
  [[nodiscard]] std::optional<OpenAttempt> open_attempt() const;
  // The old runner starts no job whose order says that it is held.
  void hold_order() const;
  // Removes all of the job's old files but logs, scripts, heartbeats and extras.
  void remove_records() const;

 private:
  [[nodiscard]] bool has(const std::string& name) const { return std::ranges::binary_search(names_, name); }
  [[nodiscard]] int attempts() const;
  [[nodiscard]] Json read(const std::string& name) const;
  [[nodiscard]] std::int64_t written_ns(const std::string& name) const;
  void add(std::vector<journal::Entry>& entries, const std::string& name,
           const std::function<Json(Json)>& as_entry) const;
  void add_attempt(std::vector<journal::Entry>& entries, int number) const;
  void add_withdrawal(std::vector<journal::Entry>& entries, int of_attempt) const;

  host::Path folder_;
  Strings names_;
};

}  // namespace stint::upgrade
