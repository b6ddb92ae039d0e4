#pragma once

#include <algorithm>
#include <map>
#include <vector>

#include "base/time.hpp"
#include "engine/store/sqlite.hpp"

namespace stint::store {

// A job that has no row is waiting.
struct JobRow {
  std::string name;
  std::string state;
  std::string note;  // For people.
  std::string wait;  // Of one that is held or has failed: the name of its journal::Wait, if one is the cause.
};

struct AttemptRow {
  std::string job;
  int number = 0;
  std::string outcome;
  std::string slurm_id;
  std::string nodes;
  Time started = 0;
  std::optional<Time> ended;
  std::optional<std::int64_t> exit_code;
  std::string detail;
  Time queued = 0;
  int cores = 0;
  std::string user;
  std::string account;
  std::string partition;
  bool has_progressed = false;
  int billed = 0;  // By the site's weights, if it has any.

  // Until `now`, if it has not ended.
  [[nodiscard]] Time duration(Time now = 0) const { return std::max<Time>(ended.value_or(now) - started, 0); }
  [[nodiscard]] int charged_cores() const { return billed > 0 ? billed : cores; }
  [[nodiscard]] std::int64_t core_milliseconds() const { return duration() * charged_cores(); }
};

struct SlotRow {
  std::int64_t id = 0;
  std::string token;
  std::string first_job;
  std::string scheduler_id;  // Empty until the scheduler has named one.
  std::string after;         // Slot ids, with blanks between them.
  std::int64_t seconds = 0;
  bool is_for_ready_job = false;
  bool was_missed = false;  // The last look at the queue did not show it.
  std::string asks;         // What it was submitted with, to tell whether a reload has outdated it.
  std::string job;          // Those that it is expected to run, with blanks between them.
  std::string reason;       // Slurm's, if the last look found it pending, and not merely behind `after`.
  std::string pack;         // Its cores, and then its pool's name or the first and last job of each stretch.
};

struct Event {
  Time time = 0;
  std::string kind;
  std::string job;
  std::string text;
  std::int64_t id = 0;
};

// The attempts that completed last.
struct Pace {
  std::int64_t jobs = 0;
  Time first_start = 0;
  Time last_end = 0;
};

// What has happened in a campaign, keyed by job name. Only the holder of the lease writes it. Writes gather in one
// transaction until commit(); any that are left then are lost, as they would be in a crash.
class Store {
 public:
  enum class Access { read, write };
  // The path ":memory:" gives a store that has no file.
  Store(const std::filesystem::path& file, Access access);

  void put_job(const JobRow& job);

  void put_attempt(const AttemptRow& attempt);
  void put_slot(const SlotRow& slot);
  void remove_slot(std::int64_t id);
  void add_event(const Event& event);
  // Small facts that must outlive the daemon. An empty value removes one.
  void put_fact(const std::string& key, const std::string& value);
  [[nodiscard]] bool has_changes() const { return unwritten_.size() > 0 || sqlite_.is_in_transaction(); }
  void commit();
  void roll_back();
  // Commits, and removes the journal's file, which is kept between commits only for speed.
  void come_to_rest();

  void for_each_job(const std::function<void(const JobRow&)>& visit);
  void for_each_unfinished_job(const std::function<void(const JobRow&)>& visit);
  // No commit of another process falls between the reads.
  void read_together(const std::function<void()>& reads);
  JobRow job(const std::string& name);
  std::vector<JobRow> jobs_in_state(const std::string& state, int most);
  std::vector<AttemptRow> attempts(const std::string& job);
  // By job, and then by number.
  void for_each_attempt(const std::function<void(const AttemptRow&)>& visit);
  Pace pace(int most);
  void for_each_event(std::int64_t after_id, const std::function<void(const Event&)>& visit);
  std::int64_t last_event_id();
  std::map<std::string, std::int64_t> outcome_counts();
  std::vector<SlotRow> slots();
  std::string fact(const std::string& key);
  // By the rest of their keys.
  std::map<std::string, std::string> facts_starting(const std::string& prefix);

 private:
  // Rows go to SQLite together, which takes half the time, and one that changes often goes once.
  struct Unwritten {
    std::map<std::string, JobRow> jobs;
    std::map<std::pair<std::string, int>, AttemptRow> attempts;
    std::map<std::int64_t, std::optional<SlotRow>> slots;
    std::vector<Event> events;
    std::map<std::string, std::string> facts;

    [[nodiscard]] std::size_t size() const {
      return jobs.size() + attempts.size() + slots.size() + events.size() + facts.size();
    }
  };

  // With room for one more row.
  Unwritten& unwritten();
  void begin();
  void write_out();
  void query(const char* sql, std::initializer_list<Sqlite::Value> values,
             const std::function<void(const Row&)>& on_row);

  Sqlite sqlite_;
  Unwritten unwritten_;
  std::size_t version_ = 0;
  bool is_writer_;
  // Only of the writer, since nobody else changes them.
  std::optional<std::map<std::string, std::string>> facts_;
};

}  // namespace stint::store
