#pragma once

#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "engine/records/layout.hpp"
#include "engine/records/records.hpp"
#include "host/host.hpp"

namespace stint::records {

// Facts about an attempt that need no more than a file's name.
enum class Mark { progressed, finished, answered, rolled_back, forgiven, examined };

// The points at which an attempt lists its job's files.
enum class Moment {
  before,
  exit,
  left  // What it had changed when it ended without a seal.
};

// Orders are written side by side, and each may hold a large script.
inline constexpr std::size_t kMostOrdersAtOnce = 64;

Note read_note(const std::string& text);

// The records of one campaign, on the host that its jobs run on. Each is written whole or not at all.
class Ledger {
 public:
  Ledger(host::Host& host, Layout paths) : layout(std::move(paths)), host_(host) {}

  // For the records on another machine. Throws a UserError if they are another campaign's.
  void claim_folder(const std::string& campaign_id);

  void put_orders(std::span<const Order> orders);
  std::optional<Order> order(const std::string& job);
  bool has_order(const std::string& job);
  void remove_order(const std::string& job);
  // Keeps runners from those of the jobs that have orders, or lets them at them again.
  void set_orders_held(const Strings& jobs, bool is_held);

  History history(const std::string& job);
  // Every job that has any record. It reads all folders.
  Strings recorded_jobs() { return names_spread_in(layout.jobs()); }

  // Of all who try either for one attempt, exactly one gets true.
  bool claim(const std::string& job, int attempt, const Claim& claim);
  bool end(const std::string& job, int attempt, const Ending& ending);
  bool has_ended(const std::string& job, int attempt);

  void beat(const std::string& job, int attempt, Time now);
  // It differs from one beat to the next. Clocks differ between nodes, so only that counts.
  std::string last_beat(const std::string& job, int attempt);

  void mark(const std::string& job, int attempt, Mark mark);
  bool has_mark(const std::string& job, int attempt, Mark mark);
  void unmark(const std::string& job, int attempt, Mark mark);
  // Returns the step's number, from 1.
  int add_step(const std::string& job, int attempt);

  void put_snapshot(const std::string& job, int attempt, Moment moment, const Snapshot& snapshot);
  std::optional<Snapshot> snapshot(const std::string& job, int attempt, Moment moment);
  // The files before the script whose work the seal holds. Its own attempt may only have finished the hashing.
  std::optional<Snapshot> snapshot_before(const std::string& job, const Seal& seal);
  void remove_snapshot(const std::string& job, int attempt, Moment moment);
  void add_declaration(const std::string& job, int attempt, const Declaration& declaration);
  std::vector<Declaration> declarations(const std::string& job, int attempt);

  // What the last job to look at one of SEAL.INPUTS has found.
  std::optional<FileRecord> known_input(const std::string& path);
  void put_known_input(const FileRecord& file);
  void put_changed_inputs(const std::string& job, int attempt, const Strings& changes);

  void put_checkpoint(const std::string& job, const Checkpoint& checkpoint);
  std::optional<Checkpoint> checkpoint(const std::string& job);
  void remove_checkpoint(const std::string& job);

  // False if the job has one.
  bool put_seal(const std::string& job, const Seal& seal);
  std::optional<Seal> seal(const std::string& job);
  void amend_seal(const std::string& job, const Seal& seal);
  // Whether it has a seal, or one that the daemon may put back at any moment.
  bool may_be_sealed(const std::string& job);
  void withdraw(const std::string& job, const Withdrawal& withdrawal);
  // Those whose seal has ever been revoked.
  Strings redone_jobs() { return names_spread_in(layout.redone()); }
  bool was_redone(const std::string& job) { return host_.stamp_of(layout.redone() / spread(job)).has_value(); }
  // The files that jobs have sealed after an earlier seal of theirs was revoked, other than `except`.
  std::vector<FileRecord> redone_files(const std::string& except);
  void put_verdict(const std::string& job, const Verdict& verdict);
  void remove_verdict(const std::string& job);

  void put_consumed(const std::string& job, const Consumed& consumed);
  // Of the seal that this attempt wrote.
  std::vector<Consumed> consumed(const std::string& job, int attempt);
  // Whether SEAL.RETAIN has dealt with the restarts of its present seal.
  bool is_freed(const std::string& job);
  void set_freed(const std::string& job);

  // Adds to what `by` has purged of the job's files.
  void add_purged(const std::string& job, const std::string& by, Purged purged);
  // Of its present seal.
  std::vector<Purged> purged(const std::string& job);
  // Whether any of those has not been restored.
  bool lacks_purged_files(const std::string& job);
  void add_purged_unsealed(const std::string& job, PurgedUnsealed purged);
  std::optional<PurgedUnsealed> purged_unsealed(const std::string& job);
  // The archive that must still be there before a job adds to `to`: that one, if the campaign has filled it, or else
  // one that it has filled in the nearest folder above. Empty if there is none.
  std::string filled_archive(const std::string& to);
  void add_filled_archive(const std::string& to);
  // The archive jobs of a group that have left files for unfinished readers; of all groups, if none is named.
  Strings leftovers(const std::string& group = {});
  void set_leftover(const std::string& group, const std::string& job, bool has_left_files);

  Decisions decisions();
  void put_decisions(const Decisions& decisions);
  // Names sort by `now`, so one user's requests are applied in order.
  std::string put_request(const Request& request, Time now);
  Strings requests() { return host_.list_folder(layout.requests()); }
  std::optional<Request> request(const std::string& name);
  // It also removes the request.
  void put_answer(const std::string& name, const Answer& answer);
  std::optional<Answer> answer(const std::string& name);

  // The last lines of what Slurm said in a slot.
  std::string slot_log_tail(const std::string& token) { return host_.read_tail(layout.slot_log(token), 10); }

  // Returns the note's name.
  std::string post(const Note& note);
  std::vector<std::pair<std::string, Note>> notes(const std::set<std::string>& except);
  void remove_note(const std::string& name);

  const Layout layout;

 private:
  template <class Record>
  std::optional<Record> read(const host::Path& file);
  Strings names_spread_in(const host::Path& folder);

  host::Host& host_;
};

}  // namespace stint::records
