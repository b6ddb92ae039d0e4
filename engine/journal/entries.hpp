#pragma once

#include <map>
#include <memory>
#include <variant>

#include "engine/journal/records.hpp"

// The entries of a job's journal, and the state that follows from them. docs/architecture.md draws it.
namespace stint::journal {

enum class Mark {
  stepped,         // The script has called as_checkpoint.
  progressed,      // The attempt has a new checkpoint.
  not_progressed,  // What looked like a checkpoint has failed its check.
  finished,        // The script has called stint_finished.
  examined,        // No further checkpoint is taken from its files.
  rolled_back,     // It has cleared earlier attempts away.
  answered,        // The daemon has dealt with its bad inputs.
  continued        // The script has called stint_continue.
};
inline constexpr std::string_view kMarkNames[] = {"stepped",  "progressed",  "not_progressed", "finished",
                                                  "examined", "rolled_back", "answered",       "continued"};

// The daemon lets slots run the job.
struct Ordered {
  Order order;
  // The journal sets this where only orders have come before, so that their loss to a purge is known to be harmless.
  bool is_before_work = false;
};
// The daemon takes the order back.
struct Blocked {
  std::optional<Ending> ending;  // For an attempt that is open.
  std::optional<Verdict> verdict;
  bool is_before_work = false;
};
// A slot begins an attempt, on the order in force.
struct Claimed {
  int attempt = 0;
  Claim claim;
  int entries_read = 0;  // The claim is admitted only if the journal still has this many entries.
};
// The script is about to change files.
struct Started {
  int attempt = 0;
  Snapshot before;
  std::int64_t claimed_ns = 0;  // By the file system's clock.
};
struct Marked {
  int attempt = 0;
  Mark mark = Mark::stepped;
  Time time = 0;
};
struct Declared {
  int attempt = 0;
  Declaration declaration;
};
struct InputsChanged {
  int attempt = 0;
  Strings changes;  // A sentence for each of SEAL.INPUTS that it was the first to find changed.
};
struct Checkpointed {
  int attempt = 0;
  std::optional<Checkpoint> checkpoint;  // Empty drops the job's checkpoint.
};
// The script has ended well, and its files have yet to be hashed.
struct Exited {
  int attempt = 0;
  Snapshot files;
  std::optional<Writes> writes;
};
// What an attempt that ended without a seal has written.
struct Tracked {
  int attempt = 0;
  Writes writes;
};
// What an attempt had changed when it ended without a seal.
struct Left {
  int attempt = 0;
  Snapshot files;
};
struct Ended {
  int attempt = 0;
  Ending ending;
};
// The job is done, and the attempt ends. An adopted job's seal has attempt 0.
struct Sealed {
  Seal seal;
  std::optional<Writes> writes;  // Unless an `Exited` has them.
  int billed = 0;                // As an Ending's.
};
// An ancestor is being redone, and the seal waits to see whether that gives the same bytes.
struct Suspended {};
struct Reinstated {};
// The job must run again.
struct Revoked {
  Time not_before = 0;
  bool is_cleared = false;
  Strings stopped;  // As in Withdrawal.
};
// A rerun: the seal is revoked, no unfinished work is taken up, and the budget starts anew.
struct Reset {
  Time not_before = 0;
  bool is_cleared = false;
  Strings stopped;
  int attempts = 0;  // How many the writer knew of. If the journal has fewer, its loss is not cleared.
};
// The budget starts anew, and a verdict is lifted.
struct Retried {};
// `stint accept`: the files as they are now, for the attempt's seal or else its snapshot. One that is gone has no hash.
struct Accepted {
  int attempt = 0;
  std::vector<FileRecord> files;
  std::string by;
  std::string why;
};
// Files have left their place on purpose.
struct Relocated {
  std::string by;
  std::optional<Purged> purged;
  std::optional<PurgedUnsealed> purged_unsealed;
  std::optional<Consumed> consumed;
  std::optional<int> freed;  // The attempt whose restarts SEAL.RETAIN has dealt with.
};
// The daemon has begun to wait for what WAIT_FOR names, or has seen it come.
struct Awaited {
  Time time = 0;
  bool has_come = false;
};

// Stands for entries that are gone or make no sense.
struct Lost {
  std::string what;
};

using Entry = std::variant<Ordered, Blocked, Claimed, Started, Marked, Declared, InputsChanged, Checkpointed, Exited,
                           Tracked, Left, Ended, Sealed, Suspended, Reinstated, Revoked, Reset, Retried, Accepted,
                           Relocated, Awaited, Lost>;
inline constexpr std::string_view kEntryNames[] = {
    "ordered", "blocked", "claimed",  "started",   "marked",  "declared",  "inputs_changed", "checkpointed",
    "exited",  "tracked", "left",     "ended",     "sealed",  "suspended", "reinstated",     "revoked",
    "reset",   "retried", "accepted", "relocated", "awaited", "lost"};

struct Attempt {
  int number = 0;
  Claim claim;
  std::optional<Ending> ending;
  int steps = 0;
  bool has_started_script = false;  // In a section that declares files.
  bool has_rolled_back = false;
  bool has_progressed = false;
  bool has_finished = false;
  bool has_continued = false;
  bool is_examined = false;
  bool is_answered = false;
  bool has_new_budget = false;  // The user has given the job a new budget after it.
  bool was_reset = false;       // That was by a rerun.
  Time progressed = 0;
  Strings changed_inputs;
  int claim_entry = 0;  // The number of its Claimed entry.
  std::int64_t claimed_ns = 0;
  std::optional<Snapshot> before;
  std::optional<Snapshot> exit;
  std::optional<Snapshot> left;
  std::optional<Writes> writes;  // Its originals are among the files of `before` too.
  std::vector<Declaration> declarations;
};

// All that is known of a job.
struct JobRecord {
  int entries = 0;
  std::shared_ptr<const Order> order;  // The last, also if it is no longer in force.
  bool is_ordered = false;
  std::shared_ptr<const Order> claimed_order;  // What the last attempt runs, whatever has been ordered since.
  std::vector<Attempt> attempts;
  std::optional<Checkpoint> checkpoint;
  std::optional<Seal> seal;
  std::optional<Withdrawal> withdrawal;  // The last one. It stays after a new seal.
  std::optional<Verdict> verdict;
  std::string loss;  // What is missing of its journal, unless a later seal or a rerun has made that harmless.
  std::optional<Time> awaited_since;
  std::optional<Time> awaited_until;
  bool has_had_loss = false;
  bool was_redone = false;
  bool is_freed = false;
  std::map<std::string, Purged> purges;  // Both maps are keyed by the purging or consuming job.
  std::map<std::string, Consumed> consumers;
  std::optional<PurgedUnsealed> purged_unsealed;

  // An unknown number gives a blank Attempt, whose `number` is 0.
  [[nodiscard]] const Attempt& attempt(int number) const;
  [[nodiscard]] const Attempt& last_attempt() const { return attempt(static_cast<int>(attempts.size())); }
  [[nodiscard]] bool has_open_attempt() const { return !attempts.empty() && !attempts.back().ending; }
  [[nodiscard]] bool is_open(int number) const { return has_open_attempt() && attempts.back().number == number; }
  [[nodiscard]] bool has_only_orders() const {
    return attempts.empty() && !seal && !withdrawal && !verdict && !has_had_loss;
  }
  [[nodiscard]] bool is_suspended() const { return !seal && withdrawal && !withdrawal->must_rerun; }
  // The job after it in its lane, as far as its orders have told.
  [[nodiscard]] std::string next() const { return order ? order->next : ""; }
  // The attempts after the withdrawn seal, if any. Only these count against the budget.
  [[nodiscard]] std::span<const Attempt> since_last_seal() const {
    const auto sealed = withdrawal ? static_cast<std::size_t>(withdrawal->seal.attempt) : 0;
    return std::span(attempts).subspan(std::min(sealed, attempts.size()));
  }
  // The attempt whose script made the sealed files. The sealing attempt may only have finished the hashing.
  [[nodiscard]] const Attempt& worker_of(const Seal& of) const;
  // Whether the sealed file is state that the job has left as it found it. That may be the user's, and the only copy.
  [[nodiscard]] bool passes_on(const Seal& of, const FileRecord& file) const;
  // The purge records of the seal in force.
  [[nodiscard]] std::vector<Purged> purged() const;
  // What other jobs have consumed of the seal that this attempt wrote.
  [[nodiscard]] std::vector<Consumed> consumed(int sealing_attempt) const;
};

// Whether the entry may come next, and would change anything. Every race between two writers is settled by this.
bool admits(const JobRecord& record, const Entry& entry);
JobRecord fold(std::span<const Entry> entries, JobRecord record = {});

}  // namespace stint::journal
