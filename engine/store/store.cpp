#include "engine/store/store.hpp"

namespace stint::store {
namespace {

// Each takes the database to the next version, and sets user_version to it.
constexpr const char* kMigrations[] = {R"(
BEGIN;
CREATE TABLE jobs (name TEXT PRIMARY KEY, state TEXT NOT NULL, note TEXT NOT NULL) WITHOUT ROWID;
CREATE INDEX unfinished_jobs ON jobs (state) WHERE state <> 'completed';
CREATE TABLE attempts (
  job TEXT, number INTEGER, outcome TEXT NOT NULL, slurm_id TEXT NOT NULL, nodes TEXT NOT NULL,
  started INTEGER NOT NULL, ended INTEGER, exit_code INTEGER, detail TEXT NOT NULL,
  PRIMARY KEY (job, number)) WITHOUT ROWID;
CREATE INDEX troubled_attempts ON attempts (outcome) WHERE outcome NOT IN ('completed', 'running');
CREATE TABLE slots (
  id INTEGER PRIMARY KEY, token TEXT NOT NULL, first_job TEXT NOT NULL, scheduler_id TEXT NOT NULL,
  after TEXT NOT NULL, seconds INTEGER NOT NULL, is_for_ready_job INTEGER NOT NULL, was_missed INTEGER NOT NULL);
CREATE TABLE events (id INTEGER PRIMARY KEY, time INTEGER NOT NULL, kind TEXT NOT NULL, job TEXT NOT NULL, text TEXT NOT NULL);
CREATE TABLE facts (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
PRAGMA user_version = 1;
COMMIT;
)"};

JobRow job_from(const Row& row) { return {row.text(0), row.text(1), row.text(2)}; }

}  // namespace

Store::Store(const std::filesystem::path& file, Access access) : sqlite_(file, access == Access::write) {
  std::size_t version = 0;
  sqlite_.run("PRAGMA user_version", {}, [&](const Row& row) { version = static_cast<std::size_t>(row.integer(0)); });
  if (version > std::size(kMigrations)) {
    throw UserError("{} has format {}, and this stint reads up to format {}. Use a newer stint.", file.string(),
                    version, std::size(kMigrations));
  }
  if (access == Access::read) return;
  // Not WAL, whose shared memory needs all readers on one host.
  sqlite_.run_script("PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = FULL");
  for (; version < std::size(kMigrations); ++version) sqlite_.run_script(kMigrations[version]);
}

void Store::write(const char* sql, std::initializer_list<Sqlite::Value> values) {
  if (!has_changes()) sqlite_.run("BEGIN IMMEDIATE");
  sqlite_.run(sql, values);
}

void Store::commit() {
  if (has_changes()) sqlite_.run("COMMIT");
}

void Store::roll_back() {
  if (has_changes()) sqlite_.run("ROLLBACK");
}

void Store::put_job(const JobRow& job) { write("REPLACE INTO jobs VALUES (?, ?, ?)", {job.name, job.state, job.note}); }

void Store::put_attempt(const AttemptRow& attempt) {
  write("REPLACE INTO attempts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        {attempt.job, attempt.number, attempt.outcome, attempt.slurm_id, attempt.nodes, attempt.started, attempt.ended,
         attempt.exit_code, attempt.detail});
}

void Store::put_slot(const SlotRow& slot) {
  write("REPLACE INTO slots VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        {slot.id, slot.token, slot.first_job, slot.scheduler_id, slot.after, slot.seconds, slot.is_for_ready_job,
         slot.was_missed});
}

void Store::remove_slot(std::int64_t id) { write("DELETE FROM slots WHERE id = ?", {id}); }

void Store::add_event(const Event& event) {
  write("INSERT INTO events VALUES (NULL, ?, ?, ?, ?)", {event.time, event.kind, event.job, event.text});
}

void Store::put_fact(const std::string& key, const std::string& value) {
  if (fact(key) == value) return;
  if (value.empty()) return write("DELETE FROM facts WHERE key = ?", {key});
  write("REPLACE INTO facts VALUES (?, ?)", {key, value});
}

void Store::for_each_job(const std::function<void(const JobRow&)>& visit) {
  sqlite_.run("SELECT * FROM jobs", {}, [&](const Row& row) { visit(job_from(row)); });
}

std::vector<JobRow> Store::jobs_in_state(const std::string& state, int most) {
  std::vector<JobRow> jobs;
  sqlite_.run("SELECT * FROM jobs WHERE state = ? AND state <> 'completed' LIMIT ?", {state, most},
              [&](const Row& row) { jobs.push_back(job_from(row)); });
  return jobs;
}

std::vector<AttemptRow> Store::attempts(const std::string& job) {
  std::vector<AttemptRow> found;
  sqlite_.run("SELECT * FROM attempts WHERE job = ? ORDER BY number", {job}, [&](const Row& row) {
    found.push_back({row.text(0), static_cast<int>(row.integer(1)), row.text(2), row.text(3), row.text(4),
                     row.integer(5), row.optional_integer(6), row.optional_integer(7), row.text(8)});
  });
  return found;
}

std::map<std::string, std::int64_t> Store::outcome_counts() {
  std::map<std::string, std::int64_t> counts;
  sqlite_.run("SELECT outcome, count(*) FROM attempts WHERE outcome NOT IN ('completed', 'running') GROUP BY outcome",
              {}, [&](const Row& row) { counts[row.text(0)] = row.integer(1); });
  return counts;
}

std::vector<SlotRow> Store::slots() {
  std::vector<SlotRow> found;
  sqlite_.run("SELECT * FROM slots ORDER BY id", {}, [&](const Row& row) {
    found.push_back({row.integer(0), row.text(1), row.text(2), row.text(3), row.text(4), row.integer(5),
                     row.integer(6) != 0, row.integer(7) != 0});
  });
  return found;
}

std::string Store::fact(const std::string& key) {
  std::string value;
  sqlite_.run("SELECT value FROM facts WHERE key = ?", {key}, [&](const Row& row) { value = row.text(0); });
  return value;
}

std::map<std::string, std::string> Store::facts_starting(const std::string& prefix) {
  std::map<std::string, std::string> found;
  sqlite_.run("SELECT key, value FROM facts WHERE key >= ?1 AND key < ?1 || char(1114111)", {prefix},
              [&](const Row& row) { found[row.text(0).substr(prefix.size())] = row.text(1); });
  return found;
}

}  // namespace stint::store
