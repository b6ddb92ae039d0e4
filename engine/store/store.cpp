#include "engine/store/store.hpp"

#include <climits>
#include <ranges>
#include <utility>

namespace stint::store {
namespace {

constexpr std::size_t kVersion = 4;
constexpr const char* kSchema = R"(
BEGIN;
CREATE TABLE jobs (name TEXT PRIMARY KEY, state TEXT NOT NULL, note TEXT NOT NULL, wait TEXT NOT NULL DEFAULT '') WITHOUT ROWID;
CREATE INDEX unfinished_jobs ON jobs (state) WHERE state <> 'completed';
CREATE TABLE attempts (
  job TEXT, number INTEGER, outcome TEXT NOT NULL, slurm_id TEXT NOT NULL, nodes TEXT NOT NULL,
  started INTEGER NOT NULL, ended INTEGER, exit_code INTEGER, detail TEXT NOT NULL,
  queued INTEGER NOT NULL DEFAULT 0, cores INTEGER NOT NULL DEFAULT 0, user TEXT NOT NULL DEFAULT '',
  account TEXT NOT NULL DEFAULT '', "partition" TEXT NOT NULL DEFAULT '', has_progressed INTEGER NOT NULL DEFAULT 0,
  billed INTEGER NOT NULL DEFAULT 0, PRIMARY KEY (job, number)) WITHOUT ROWID;
CREATE INDEX troubled_attempts ON attempts (outcome) WHERE outcome NOT IN ('completed', 'running');
CREATE INDEX attempts_by_start ON attempts (started, ended, outcome);
CREATE TABLE slots (
  id INTEGER PRIMARY KEY, token TEXT NOT NULL, first_job TEXT NOT NULL, scheduler_id TEXT NOT NULL,
  after TEXT NOT NULL, seconds INTEGER NOT NULL, is_for_ready_job INTEGER NOT NULL, was_missed INTEGER NOT NULL,
  asks TEXT NOT NULL, job TEXT NOT NULL, reason TEXT NOT NULL, pack TEXT NOT NULL);
CREATE TABLE events (id INTEGER PRIMARY KEY, time INTEGER NOT NULL, kind TEXT NOT NULL, job TEXT NOT NULL, text TEXT NOT NULL);
CREATE TABLE facts (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
PRAGMA user_version = 4;
COMMIT;
)";
// The next engine fills `wait` in.
constexpr const char* kFromVersion3 =
    "BEGIN; ALTER TABLE jobs ADD wait TEXT NOT NULL DEFAULT ''; "
    "ALTER TABLE attempts ADD billed INTEGER NOT NULL DEFAULT 0; PRAGMA user_version = 4; COMMIT;";

JobRow job_from(const Row& row) { return {row.text(0), row.text(1), row.text(2), row.text(3)}; }

AttemptRow attempt_from(const Row& row) {
  return {row.text(0),
          static_cast<int>(row.integer(1)),
          row.text(2),
          row.text(3),
          row.text(4),
          row.integer(5),
          row.optional_integer(6),
          row.optional_integer(7),
          row.text(8),
          row.integer(9),
          static_cast<int>(row.integer(10)),
          row.text(11),
          row.text(12),
          row.text(13),
          row.integer(14) != 0,
          static_cast<int>(row.integer(15))};
}

}  // namespace

Store::Store(const std::filesystem::path& file, Access access)
    : sqlite_(file, access == Access::write), is_writer_(access == Access::write) {
  sqlite_.run("PRAGMA user_version", {}, [&](const Row& row) { version_ = static_cast<std::size_t>(row.integer(0)); });
  if (version_ > kVersion) {
    throw UserError("{} has format {}, and this stint reads up to format {}. Use a newer stint.", file.string(),
                    version_, kVersion);
  }
  if (version_ < 3 && (version_ > 0 || access == Access::read)) throw Damaged("{} has no tables yet", file.string());
  if (access == Access::read) return;
  // Not WAL, whose shared memory needs all readers on one host.
  sqlite_.run_script("PRAGMA journal_mode = PERSIST; PRAGMA journal_size_limit = 1000000; PRAGMA synchronous = FULL");
  // Enough for the pages at which a few hundred members write. A small campaign never fills it.
  sqlite_.run_script("PRAGMA cache_size = -8000");
  // Some distributions have SQLite overwrite each deleted row.
  sqlite_.run_script("PRAGMA secure_delete = OFF");
  if (version_ < kVersion) sqlite_.run_script(version_ == 0 ? kSchema : kFromVersion3);
}

Store::Unwritten& Store::unwritten() {
  constexpr std::size_t kMostRows = 2000;
  if (unwritten_.size() >= kMostRows) write_out();
  return unwritten_;
}

void Store::begin() {
  if (!sqlite_.is_in_transaction()) sqlite_.run("BEGIN IMMEDIATE");
}

void Store::write_out() {
  if (unwritten_.size() == 0) return;
  const auto rows = std::exchange(unwritten_, {});
  begin();
  for (const auto& [name, job] : rows.jobs)
    sqlite_.run(
        "INSERT INTO jobs VALUES (?1, ?2, ?3, ?4) ON CONFLICT (name) DO UPDATE SET state = ?2, note = ?3, wait = ?4",
        {name, job.state, job.note, job.wait});
  for (const auto& [key, attempt] : rows.attempts) {
    sqlite_.run("REPLACE INTO attempts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                {attempt.job, attempt.number, attempt.outcome, attempt.slurm_id, attempt.nodes, attempt.started,
                 attempt.ended, attempt.exit_code, attempt.detail, attempt.queued, attempt.cores, attempt.user,
                 attempt.account, attempt.partition, attempt.has_progressed, attempt.billed});
  }
  for (const auto& [id, slot] : rows.slots) {
    slot ? sqlite_.run("REPLACE INTO slots VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                       {id, slot->token, slot->first_job, slot->scheduler_id, slot->after, slot->seconds,
                        slot->is_for_ready_job, slot->was_missed, slot->asks, slot->job, slot->reason, slot->pack})
         : sqlite_.run("DELETE FROM slots WHERE id = ?", {id});
  }
  for (const auto& event : rows.events)
    sqlite_.run("INSERT INTO events VALUES (NULL, ?, ?, ?, ?)", {event.time, event.kind, event.job, event.text});
  for (const auto& [key, value] : rows.facts) {
    value.empty() ? sqlite_.run("DELETE FROM facts WHERE key = ?", {key})
                  : sqlite_.run("REPLACE INTO facts VALUES (?, ?)", {key, value});
  }
}

void Store::query(const char* sql, std::initializer_list<Sqlite::Value> values,
                  const std::function<void(const Row&)>& on_row) {
  write_out();
  sqlite_.run(sql, values, on_row);
}

void Store::commit() {
  write_out();
  if (sqlite_.is_in_transaction()) sqlite_.run("COMMIT");
}

void Store::come_to_rest() {
  commit();
  sqlite_.run_script("PRAGMA journal_mode = DELETE");
}

void Store::roll_back() {
  facts_.reset();
  unwritten_ = {};
  if (sqlite_.is_in_transaction()) sqlite_.run("ROLLBACK");
}

void Store::put_job(const JobRow& job) { unwritten().jobs[job.name] = job; }
void Store::put_attempt(const AttemptRow& attempt) { unwritten().attempts[{attempt.job, attempt.number}] = attempt; }
void Store::put_slot(const SlotRow& slot) { unwritten().slots[slot.id] = slot; }
void Store::remove_slot(std::int64_t id) { unwritten().slots[id].reset(); }
void Store::add_event(const Event& event) { unwritten().events.push_back(event); }

void Store::put_fact(const std::string& key, const std::string& value) {
  if (fact(key) == value) return;
  unwritten().facts[key] = value;
  if (facts_) (*facts_)[key] = value;
  if (facts_ && value.empty()) facts_->erase(key);
}

void Store::for_each_job(const std::function<void(const JobRow&)>& visit) {
  query("SELECT * FROM jobs", {}, [&](const Row& row) { visit(job_from(row)); });
}

void Store::for_each_unfinished_job(const std::function<void(const JobRow&)>& visit) {
  query("SELECT * FROM jobs INDEXED BY unfinished_jobs WHERE state <> 'completed'", {},
        [&](const Row& row) { visit(job_from(row)); });
}

void Store::read_together(const std::function<void()>& reads) {
  if (has_changes()) return reads();
  sqlite_.run("BEGIN");
  try {
    reads();
  } catch (const std::exception&) {
    roll_back();
    throw;
  }
  commit();
}

JobRow Store::job(const std::string& name) {
  JobRow found{name, "waiting"};
  query("SELECT * FROM jobs WHERE name = ?", {name}, [&](const Row& row) { found = job_from(row); });
  return found;
}

std::vector<JobRow> Store::jobs_in_state(const std::string& state, int most) {
  std::vector<JobRow> jobs;
  query("SELECT * FROM jobs WHERE state = ? AND state <> 'completed' LIMIT ?", {state, most},
        [&](const Row& row) { jobs.push_back(job_from(row)); });
  return jobs;
}

std::vector<AttemptRow> Store::attempts(const std::string& job) {
  // The daemon calls this at each job's start and end. So it stays in its transaction, and merges the unwritten rows in
  // memory instead of flushing them.
  if (is_writer_) begin();
  std::vector<AttemptRow> found;
  sqlite_.run("SELECT * FROM attempts WHERE job = ? ORDER BY number", {job},
              [&](const Row& row) { found.push_back(attempt_from(row)); });
  for (const auto& [key, newer] : std::ranges::subrange(unwritten_.attempts.lower_bound({job, 0}),
                                                        unwritten_.attempts.upper_bound({job, INT_MAX}))) {
    const auto place = std::ranges::lower_bound(found, newer.number, {}, &AttemptRow::number);
    *(place != found.end() && place->number == newer.number ? place : found.emplace(place)) = newer;
  }
  return found;
}

void Store::for_each_attempt(const std::function<void(const AttemptRow&)>& visit) {
  query("SELECT * FROM attempts ORDER BY job, number", {}, [&](const Row& row) { visit(attempt_from(row)); });
}

Pace Store::pace(int most) {
  Pace found;
  query(
      "SELECT count(*), min(started), max(ended) FROM (SELECT started, ended FROM attempts "
      "WHERE outcome = 'completed' ORDER BY started DESC LIMIT ?)",
      {most}, [&](const Row& row) {
        found = {row.integer(0), row.integer(1), row.integer(2)};
      });
  return found;
}

void Store::for_each_event(std::int64_t after_id, const std::function<void(const Event&)>& visit) {
  query("SELECT * FROM events WHERE id > ? ORDER BY id", {after_id}, [&](const Row& row) {
    visit({row.integer(1), row.text(2), row.text(3), row.text(4), row.integer(0)});
  });
}

std::int64_t Store::last_event_id() {
  std::int64_t id = 0;
  query("SELECT max(id) FROM events", {}, [&](const Row& row) { id = row.integer(0); });
  return id;
}

std::map<std::string, std::int64_t> Store::outcome_counts() {
  std::map<std::string, std::int64_t> counts;
  query(
      "SELECT outcome, count(*) FROM attempts WHERE outcome NOT IN ('completed', 'running') AND outcome != 'continued' "
      "GROUP BY outcome",
      {}, [&](const Row& row) { counts[row.text(0)] = row.integer(1); });
  return counts;
}

std::vector<SlotRow> Store::slots() {
  std::vector<SlotRow> found;
  query("SELECT * FROM slots ORDER BY id", {}, [&](const Row& row) {
    found.push_back({row.integer(0), row.text(1), row.text(2), row.text(3), row.text(4), row.integer(5),
                     row.integer(6) != 0, row.integer(7) != 0, row.text(8), row.text(9), row.text(10), row.text(11)});
  });
  return found;
}

std::string Store::fact(const std::string& key) {
  if (is_writer_ && !facts_) facts_ = facts_starting("");
  if (facts_) {
    const auto found = facts_->find(key);
    return found == facts_->end() ? "" : found->second;
  }
  std::string value;
  query("SELECT value FROM facts WHERE key = ?", {key}, [&](const Row& row) { value = row.text(0); });
  return value;
}

std::map<std::string, std::string> Store::facts_starting(const std::string& prefix) {
  std::map<std::string, std::string> found;
  if (facts_) {
    for (auto fact = facts_->lower_bound(prefix); fact != facts_->end() && fact->first.starts_with(prefix); ++fact)
      found[fact->first.substr(prefix.size())] = fact->second;
    return found;
  }
  query("SELECT key, value FROM facts WHERE key >= ?1 AND key < ?1 || char(1114111)", {prefix},
        [&](const Row& row) { found[row.text(0).substr(prefix.size())] = row.text(1); });
  return found;
}

}  // namespace stint::store
