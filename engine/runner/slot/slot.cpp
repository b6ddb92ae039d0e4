#include "engine/runner/slot/slot.hpp"

#include <fmt/core.h>

#include "engine/journal/why_not.hpp"
#include "engine/runner/attempt/attempt.hpp"
#include "engine/runner/files/attempt_files.hpp"
#include "engine/runner/slot/slot_fate.hpp"
#include "slurm_adapter/client.hpp"

namespace stint::runner {
namespace {

using journal::Outcome;
using journal::Wait;

// Why a slot leaves without a job.
struct Empty {
  std::string why;
  bool is_excused = true;
  std::string awaited;
};

class SlotRun {
 public:
  SlotRun(Machine& machine, journal::Ledger& ledger, const Slot& slot)
      : machine_(machine), ledger_(ledger), slot_(slot), job_(slot.first_job) {}

  journal::Note run() {
    journal::Note note{.slot = slot_.token, .has_ended = !slot_.is_inner(), .is_last = true};
    try {
      if (const auto empty = take_job()) {
        note.why_empty = empty->why;
        note.is_excused = empty->is_excused;
        note.awaited = empty->awaited;
        if (!slot_.is_inner()) note.idle_core_ms = (machine_.now() - slot_.claim.started) * slot_.claim.cores;
      }
      if (!slot_.is_inner()) SlotFate(machine_, ledger_, slot_).cancel_slots_behind(job_);
    } catch (const std::runtime_error& error) {
      note.why_empty = error.what();
    }
    note.job = job_;
    if (ledger_.is_in_own_turn(job_)) return note;  // The daemon reads the batch.
    const auto posted = ledger_.post(note);
    if (!start_note_.empty()) ledger_.remove_note(start_note_);
    if (note.why_empty.empty() && !slot_.is_inner()) SlotFate(machine_, ledger_, slot_).submit_next_leg(job_, posted);
    return note;
  }

 private:
  std::optional<Empty> take_job() {
    auto record = ledger_.read(job_);
    while (!slot_.is_inner() && record.seal && !record.next().empty()) {
      job_ = record.next();
      record = ledger_.read(job_);
    }
    // The journal may grow during any wait, and up to the claim.
    for (std::size_t outlasted = 0;; record = ledger_.read(job_)) {
      if (record.is_ordered && !record.seal && outlasted < record.attempts.size()) {
        outlasted = record.attempts.size();
        if (!outlast(record.attempts.back(), record.order->budget)) return Empty{"another slot still has " + job_};
        continue;
      }
      const auto retries = journal::retry_state(record, record.order ? record.order->budget : journal::Budget{});
      if (auto empty = hindrance(record, retries)) return empty;
      auto claim = slot_.claim;
      if (!outlast_stopped_jobs(record)) return Empty{"the ranks of a job that was stopped for it have yet to end"};
      auto parents = record.order->far_parents;
      for (const auto& parent : record.order->parents) {
        const auto seal = ledger_.seal(parent);
        if (!seal) return Empty{fmt::format("{} waits for {}", job_, parent), false, parent};
        if (journal::ends_chain_before(*seal, *record.order)) return Empty{fmt::format("{} has met UNTIL", parent)};
        parents.push_back({parent, seal->digest});
        claim.queued = std::max(claim.queued, seal->sealed);
      }
      if (!has_turn(*record.order)) return Empty{job_ + " must wait its turn, by CONCURRENT"};
      if (machine_.is_stopping()) return Empty{"it was ended before it could take " + job_};
      const int number = static_cast<int>(record.attempts.size()) + 1;
      claim.slot = slot_.token;
      claim.started = machine_.now();
      claim.queued = std::max(claim.queued, record.attempt(number - 1).ending.value_or(journal::Ending{}).ended);
      claim.queued = std::min(claim.queued, claim.started);
      if (!ledger_.append(job_, journal::Claimed{number, claim, record.entries})) {
        if (ledger_.read(job_).has_open_attempt()) return Empty{"another slot has taken " + job_};
        continue;
      }
      auto allotted = slot_;
      if (slot_.is_inner())
        std::tie(allotted.seconds, allotted.claim.started) = std::pair(retries.seconds, claim.started);
      run_attempt(machine_, ledger_, allotted,
                  {*record.order, record, std::move(parents), number, retries.fail_count, claim}, [&] {
                    if (!ledger_.is_in_own_turn(job_)) start_note_ = ledger_.post({.slot = slot_.token, .job = job_});
                  });
      return std::nullopt;
    }
  }

  std::optional<Empty> hindrance(const journal::JobRecord& record, const journal::RetryState& retries) {
    const auto control = ledger_.control();
    // Without the control record, a runner would miss a stop, and not know where the second copy is.
    if (!control) return Empty{"the campaign's control record is gone", true, job_};
    if (const auto wait = why_not(record, retries, {{*control, slot_.token, slot_.seconds, machine_.now()}})) {
      const bool lacks_records = wait == Wait::records_lost || (wait == Wait::no_order && !record.order);
      return Empty{fmt::format("{} {}", job_, describe(*wait)), !lacks_records || job_ != slot_.first_job,
                   lacks_records ? job_ : ""};
    }
    const auto ending = record.attempts.empty() ? std::nullopt : record.attempts.back().ending;
    if (const auto full =
            ending && ending->disk_full ? machine_.find_full(folders_written_by(*record.order)) : std::nullopt)
      return Empty{fmt::format("the disk or quota of {} is still full", full->string())};
    return std::nullopt;
  }

  // The chains of afterany keep CONCURRENT only until a slot is cancelled or lost, which releases the one behind it.
  // Two slots that start together both see each other, so they may both leave, but never both stay.
  bool has_turn(const journal::Order& order) {
    if (order.concurrent == 0) return true;
    const auto entries = slurm::Client(machine_.host()).queue();
    const auto peers =
        std::ranges::count_if(entries.value_or(std::vector<slurm::QueueEntry>{}), [&](const auto& entry) {
          return entry.phase == slurm::Phase::running && contains(entry.name, "." + order.peers_token);
        });
    return peers >= 1 && peers <= order.concurrent;  // This slot counts too, so 0 means that Slurm has not answered.
  }

  // False if the attempt's Slurm job lives on. `entry` is the last that Slurm has said of it.
  bool await_end(const journal::Attempt& attempt, std::optional<slurm::QueueEntry>& entry) {
    entry = look_up(attempt);
    // A running pack does not show that this attempt within it still runs.
    if (entry && attempt.claim.is_packed && entry->phase == slurm::Phase::running) entry.reset();
    const auto patience = machine_.now() + journal::kLongestDying;
    for (Time pause = 100; entry && !slurm::has_ended(entry->phase); pause = std::min(pause * 2, 10 * kSecond)) {
      const bool is_at_work = !attempt.ending && entry->phase != slurm::Phase::completing;
      if (is_at_work || machine_.now() > patience || machine_.is_stopping()) return false;
      machine_.sleep(pause);
      entry = look_up(attempt);
    }
    return true;
  }

  bool outlast_stopped_jobs(const journal::JobRecord& record) {
    return !record.withdrawal || std::ranges::all_of(record.withdrawal->stopped, [&](const std::string& job) {
      const auto last = ledger_.read(job).last_attempt();
      std::optional<slurm::QueueEntry> entry;
      return !last.ending || await_end(last, entry);
    });
  }

  // Waits until nothing of an earlier attempt can still write, and ends its record if nobody has. False if it lives on.
  bool outlast(const journal::Attempt& attempt, const journal::Budget& budget) {
    if (attempt.claim.is_packed && attempt.ending && attempt.ending->is_quiet) return true;
    std::optional<slurm::QueueEntry> entry;
    if (!await_end(attempt, entry)) return false;
    if (attempt.ending && attempt.ending->by_runner) return true;

    const auto outcome =
        entry ? journal::interruption_named(name_of(cause_of(*entry, ledger_.slot_log_tail(attempt.claim.slot))))
              : Outcome::lost;
    if (!attempt.ending) {
      if (!entry && !heartbeat_stops(attempt, budget, false)) return false;
      ledger_.append(job_, journal::Ended{attempt.number,
                                          {.outcome = outcome, .ended = machine_.now(), .detail = describe(outcome)}});
    }
    // A script can write on though its node is declared dead, or a full disk has silenced its heartbeat. The ended
    // record tells its runner to stop.
    if ((!entry || outcome == Outcome::node_fail) && !heartbeat_stops(attempt, budget, true)) return false;
    machine_.kill_marked(attempt_mark(attempt.claim.slot, job_, attempt.number));
    return true;
  }

  // Nothing if Slurm cannot say. An id may have been given to another job, or requeued as this very slot.
  // A twin, which Slurm made of the same sbatch, has this slot's token but another id.
  std::optional<slurm::QueueEntry> look_up(const journal::Attempt& attempt) {
    const auto& claim = attempt.claim;
    if (claim.slurm_id.empty() || claim.slurm_id == slot_.claim.slurm_id) return std::nullopt;
    const auto entries = slurm::Client(machine_.host()).look_up(claim.slurm_id);
    // Slurm does not answer, and the ended attempt's ranks may still be dying. Treat it as completing for
    // kLongestDying.
    if (const auto& ending = attempt.ending; !entries && ending && ending->by_runner && !ending->is_quiet &&
                                             machine_.now() < ending->ended + journal::kLongestDying)
      return slurm::QueueEntry{.phase = slurm::Phase::completing};
    for (const auto& entry : entries.value_or(std::vector<slurm::QueueEntry>{})) {
      if (entry.name.ends_with(claim.slot) && entry.phase != slurm::Phase::pending) return entry;
    }
    return std::nullopt;
  }

  bool heartbeat_stops(const journal::Attempt& attempt, const journal::Budget& budget, bool was_told_to_stop) {
    const Time interval = budget.heartbeat_seconds * kSecond;
    auto beat = ledger_.last_beat(job_, attempt.number);
    int beats_to_bear = was_told_to_stop ? 6 : 0;
    for (Time quiet = 0; quiet < 3 * interval; quiet += interval / 2) {
      machine_.sleep(interval / 2);
      if (machine_.is_stopping()) return false;
      if (auto later = ledger_.last_beat(job_, attempt.number); later != beat) {
        if (beats_to_bear-- == 0) return false;
        beat = std::move(later);
        quiet = -interval / 2;
      }
    }
    return true;
  }

  Machine& machine_;
  journal::Ledger& ledger_;
  const Slot& slot_;
  std::string job_;
  std::string start_note_;
};

}  // namespace

journal::Note run_slot(Machine& machine, journal::Ledger& ledger, const Slot& slot) {
  return SlotRun(machine, ledger, slot).run();
}

std::string attempt_mark(const std::string& slot_token, const std::string& job, int attempt) {
  return fmt::format("STINT_ATTEMPT={}/{}/{}", slot_token, job, attempt);
}

}  // namespace stint::runner
