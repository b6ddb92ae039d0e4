#include "engine/journal/entries.hpp"

#include "engine/journal/codec.hpp"

namespace stint::journal {
namespace {

// Puts an accepted version of a file in the list. False if the list lacks the path, or already has that hash.
bool amend(std::vector<FileRecord>& files, const FileRecord& now) {
  const auto file = std::ranges::find(files, now.path, &FileRecord::path);
  if (file == files.end() || file->sha256 == now.sha256) return false;
  auto amended = now;
  amended.is_restart = file->is_restart;
  amended.is_state = file->is_state;
  amended.is_auto = file->is_auto;
  amended.is_retained = file->is_restart;  // No job could make it again.
  *file = std::move(amended);
  if (now.sha256.empty()) files.erase(file);
  return true;
}

bool is_same_purge(const Purged& a, const Purged& b) {
  return a.from == b.from && a.to == b.to && a.digest == b.digest;
}

void add_names(Strings& all, const Strings& more) {
  all.insert(all.end(), more.begin(), more.end());
  std::ranges::sort(all);
  all.erase(std::ranges::unique(all).begin(), all.end());
}

// Merges the tracker's originals into `before`. A file that the runner copied before the script keeps its record.
void add_writes(Attempt& attempt, const Writes& writes) {
  attempt.writes = writes;
  if (!attempt.before) return;
  auto& files = attempt.before->files;
  const auto listed = std::ssize(files);
  for (auto original : writes.originals) {
    const auto old =
        std::ranges::lower_bound(files.begin(), files.begin() + listed, original.path, {}, &FileRecord::path);
    if (old == files.begin() + listed || old->path != original.path) {
      files.push_back(std::move(original));
    } else if (old->sha256.empty()) {
      std::tie(original.is_restart, original.is_state) = std::pair(old->is_restart, old->is_state);
      *old = std::move(original);
    }
  }
  std::ranges::sort(files, {}, &FileRecord::path);
}

struct Admission {
  const JobRecord& job;

  bool operator()(const Ordered& entry) const { return !job.is_ordered || encode(*job.order) != encode(entry.order); }
  bool operator()(const Blocked& entry) const {
    return !job.seal && (job.is_ordered || entry.verdict || (entry.ending && job.has_open_attempt()));
  }
  bool operator()(const Claimed& entry) const { return entry.entries_read == job.entries; }
  bool operator()(const Sealed& entry) const {
    return entry.seal.attempt > 0 ? job.is_open(entry.seal.attempt) : !job.seal && !job.has_open_attempt();
  }
  bool operator()(const Marked& entry) const { return job.attempt(entry.attempt).number > 0; }
  bool operator()(const Tracked& entry) const { return job.attempt(entry.attempt).number > 0; }
  bool operator()(const Left& entry) const { return job.attempt(entry.attempt).number > 0; }
  bool operator()(const Suspended& /*entry*/) const { return job.seal.has_value(); }
  bool operator()(const Reinstated& /*entry*/) const { return job.is_suspended(); }
  bool operator()(const Revoked& /*entry*/) const { return job.seal || job.withdrawal; }
  bool operator()(const Reset& /*entry*/) const { return job.entries > 0; }
  bool operator()(const Retried& /*entry*/) const {
    return job.verdict || (!job.attempts.empty() && !job.attempts.back().has_new_budget);
  }
  bool operator()(const Accepted& /*entry*/) const { return true; }
  bool operator()(const Awaited& entry) const {
    return !job.seal && !job.awaited_until && (entry.has_come || !job.awaited_since);
  }
  bool operator()(const Lost& /*entry*/) const { return !job.seal; }
  bool operator()(const Relocated& entry) const {
    if (job.entries == 0) return false;  // It would pass for the whole of a journal that a purge has taken.
    if (entry.freed) return job.seal && job.seal->attempt == *entry.freed && !job.is_freed;
    const auto known = job.purges.find(entry.by);
    return !entry.purged || known == job.purges.end() || !is_same_purge(known->second, *entry.purged) ||
           !std::ranges::includes(known->second.names, entry.purged->names) ||
           !std::ranges::includes(known->second.copied, entry.purged->copied);
  }
  // The rest is an attempt's work, which counts only until somebody has ended that attempt.
  bool operator()(const auto& entry) const { return job.is_open(entry.attempt); }
};

class Folder {
 public:
  explicit Folder(JobRecord& job) : job_(job) {}

  void operator()(const Ordered& entry) {
    if (entry.is_before_work) forget_loss();
    job_.order = std::make_shared<const Order>(entry.order);
    job_.is_ordered = true;
  }

  void operator()(const Blocked& entry) {
    if (entry.is_before_work) forget_loss();
    job_.is_ordered = false;
    if (entry.ending) end_open_attempt(*entry.ending);
    if (entry.verdict) job_.verdict = entry.verdict;
  }

  void operator()(const Claimed& entry) {
    auto& claimed = attempt(entry.attempt);
    claimed = {.number = claimed.number, .claim = entry.claim, .claim_entry = job_.entries};
    job_.claimed_order = job_.order;
    if (entry.attempt == 1) job_.loss.clear();  // No file can have been changed before.
  }

  void operator()(const Started& entry) {
    auto& started = attempt(entry.attempt);
    started.before = entry.before;
    started.has_started_script = true;

    started.claimed_ns = entry.claimed_ns;
  }

  void operator()(const Marked& entry) {
    auto& marked = attempt(entry.attempt);
    switch (entry.mark) {
      case Mark::stepped: ++marked.steps; break;
      case Mark::progressed:
        marked.has_progressed = true;
        marked.progressed = entry.time;
        break;
      case Mark::not_progressed: marked.has_progressed = false; break;
      case Mark::finished: marked.has_finished = true; break;
      case Mark::examined: marked.is_examined = true; break;
      case Mark::rolled_back: marked.has_rolled_back = true; break;
      case Mark::answered: marked.is_answered = true; break;
      case Mark::continued: marked.has_continued = true; break;
    }
  }

  void operator()(const Declared& entry) { attempt(entry.attempt).declarations.push_back(entry.declaration); }
  void operator()(const InputsChanged& entry) { attempt(entry.attempt).changed_inputs = entry.changes; }
  void operator()(const Checkpointed& entry) { job_.checkpoint = entry.checkpoint; }
  void operator()(const Exited& entry) {
    attempt(entry.attempt).exit = entry.files;
    if (entry.writes) add_writes(attempt(entry.attempt), *entry.writes);
  }
  void operator()(const Tracked& entry) { add_writes(attempt(entry.attempt), entry.writes); }
  void operator()(const Left& entry) { attempt(entry.attempt).left = entry.files; }

  // An earlier ending wins: the attempt's seal may have been lost when this was written, and restored since.
  void operator()(const Ended& entry) {
    if (auto& ending = attempt(entry.attempt).ending; !ending) ending = entry.ending;
  }

  void operator()(const Sealed& entry) {
    job_.seal = entry.seal;
    job_.is_ordered = job_.is_freed = false;
    job_.checkpoint.reset();
    job_.verdict.reset();
    job_.loss.clear();
    if (entry.seal.attempt == 0) return;
    if (entry.writes) add_writes(attempt(entry.seal.attempt), *entry.writes);
    attempt(entry.seal.attempt).ending = {.outcome = Outcome::completed,
                                          .ended = entry.seal.sealed,
                                          .exit_code = 0,
                                          .by_runner = true,
                                          .billed = entry.billed};
  }

  void operator()(const Suspended& /*entry*/) { withdraw({}); }

  void operator()(const Reinstated& /*entry*/) {
    if (job_.withdrawal) job_.seal = job_.withdrawal->seal;
  }

  void operator()(const Revoked& entry) { withdraw({{}, true, entry.not_before, entry.is_cleared, entry.stopped}); }

  void operator()(const Reset& entry) {
    (*this)(Revoked{entry.not_before, entry.is_cleared, entry.stopped});
    end_open_attempt({.outcome = Outcome::cancelled, .detail = "it was reset", .is_free = true});
    for (auto& each : job_.attempts) {
      each.exit.reset();
      each.is_examined = each.was_reset = true;
    }
    job_.checkpoint.reset();
    job_.awaited_until.reset();
    if (std::ssize(job_.attempts) >= entry.attempts) job_.loss.clear();
    (*this)(Retried{});
  }

  void operator()(const Retried& /*entry*/) {
    if (!job_.attempts.empty()) job_.attempts.back().has_new_budget = true;
    if (!job_.awaited_until) job_.awaited_since.reset();
    job_.verdict.reset();
  }

  void operator()(const Accepted& entry) {
    for (const auto& file : entry.files) {
      if (job_.seal && job_.seal->attempt == entry.attempt) {
        const auto* sealed = find_file(job_.seal->snapshot.files, file.path);
        Acceptance change{file.path, sealed != nullptr ? sealed->sha256 : "", entry.by, entry.why};
        if (amend(job_.seal->snapshot.files, file)) job_.seal->accepted.push_back(std::move(change));
      } else if (!job_.seal && job_.attempt(entry.attempt).before) {
        if (auto& before = attempt(entry.attempt).before) amend(before->files, file);
      }
    }
  }

  void operator()(const Relocated& entry) {
    if (entry.freed) job_.is_freed = true;
    if (entry.consumed) job_.consumers[entry.by] = *entry.consumed;
    if (entry.purged) {
      auto& known = job_.purges[entry.by];
      if (!is_same_purge(known, *entry.purged)) known = *entry.purged;
      add_names(known.names, entry.purged->names);
      add_names(known.copied, entry.purged->copied);
    }
    if (auto purged = entry.purged_unsealed) {
      std::map<std::string, std::string> files(purged->files.begin(), purged->files.end());
      if (const auto& earlier = job_.purged_unsealed;
          earlier && earlier->from == purged->from && earlier->to == purged->to)
        files.insert(earlier->files.begin(), earlier->files.end());
      purged->files.assign(files.begin(), files.end());
      job_.purged_unsealed = std::move(purged);
    }
  }

  void operator()(const Awaited& entry) {
    if (!job_.awaited_since) job_.awaited_since = entry.time;
    if (entry.has_come) job_.awaited_until = entry.time;
  }
  // Any entry may be among those that are lost, so neither an order nor a seal from before them can be trusted.
  void operator()(const Lost& entry) {
    if (job_.seal) withdraw({{}, true});
    job_.is_ordered = false;
    job_.loss = entry.what;
    job_.has_had_loss = true;
  }

 private:
  // Attempts whose claims are lost keep their numbers.
  Attempt& attempt(int number) {
    constexpr int kMostAttempts = 1'000'000;
    const int wanted = std::clamp(number, 1, kMostAttempts);
    while (std::ssize(job_.attempts) < wanted) {
      end_open_attempt({.detail = "its records are lost", .is_free = true});
      job_.attempts.push_back({.number = static_cast<int>(job_.attempts.size()) + 1});
    }
    return job_.attempts[static_cast<std::size_t>(wanted - 1)];
  }

  void forget_loss() {
    job_.loss.clear();
    job_.has_had_loss = false;
  }

  void end_open_attempt(const Ending& ending) {
    if (job_.has_open_attempt()) job_.attempts.back().ending = ending;
  }

  void withdraw(Withdrawal withdrawal) {
    job_.is_ordered = false;
    if (!job_.seal && !job_.withdrawal) return;
    withdrawal.seal = job_.seal.value_or(job_.withdrawal.value_or(Withdrawal{}).seal);
    job_.seal.reset();
    job_.was_redone = job_.was_redone || withdrawal.must_rerun;
    job_.is_freed = job_.is_freed && !withdrawal.must_rerun;
    job_.withdrawal = std::move(withdrawal);
  }

  JobRecord& job_;
};

}  // namespace

bool admits(const JobRecord& record, const Entry& entry) { return std::visit(Admission{record}, entry); }

JobRecord fold(std::span<const Entry> entries, JobRecord record) {
  for (const auto& entry : entries) {
    ++record.entries;
    std::visit(Folder(record), entry);
  }
  return record;
}

const Attempt& JobRecord::attempt(int number) const {
  static const Attempt none;
  return number >= 1 && number <= std::ssize(attempts) ? attempts[static_cast<std::size_t>(number - 1)] : none;
}

const Attempt& JobRecord::worker_of(const Seal& of) const {
  int number = of.attempt;
  while (number > 0 && !attempt(number).before) --number;
  return attempt(number);
}

bool JobRecord::passes_on(const Seal& of, const FileRecord& file) const {
  const auto& before = worker_of(of).before;
  const auto* old = before ? find_file(before->files, file.path) : nullptr;
  return file.is_state && (before ? old != nullptr && old->modified_ns == file.modified_ns : file.is_retained);
}

std::vector<Purged> JobRecord::purged() const {
  std::vector<Purged> found;
  for (const auto& [by, purge] : purges) {
    if (seal && purge.digest == seal->digest) found.push_back(purge);
  }
  return found;
}

std::vector<Consumed> JobRecord::consumed(int sealing_attempt) const {
  std::vector<Consumed> found;
  for (const auto& [by, each] : consumers) {
    if (each.attempt == sealing_attempt) found.push_back(each);
  }
  return found;
}

}  // namespace stint::journal
