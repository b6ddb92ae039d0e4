#include "engine/runner/attempt.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "engine/records/tally.hpp"
#include "engine/runner/workspace.hpp"
#include "slurm_adapter/client.hpp"
#include "transfer/sha256.hpp"

namespace stint::runner {
namespace {

using records::Ending;
using records::Moment;
using records::Outcome;

class AttemptRun {
 public:
  AttemptRun(Site& site, records::Ledger& ledger, const Slot& slot, const Claimed& claimed)
      : site_(site),
        ledger_(ledger),
        slot_(slot),
        claimed_(claimed),
        order_(claimed.order),
        job_(order_.job),
        number_(claimed.number),
        workspace_(site, ledger, order_, number_) {}
  AttemptRun(const AttemptRun&) = delete;
  AttemptRun& operator=(const AttemptRun&) = delete;
  ~AttemptRun() { site_.set_heartbeat(0, {}); }

  void run(const std::function<void()>& announce) {
    site_.set_heartbeat(order_.budget.heartbeat_seconds * kSecond, [this] {
      if (ledger_.has_ended(job_, number_)) return false;
      ledger_.beat(job_, number_, site_.now());
      return true;
    });
    Ending ending;
    try {
      announce();
      ending = work();
    } catch (const Stopped&) {
      ending = cut_short().value_or(withdrawn());
    } catch (const InvalidOutput& error) {
      ending = {.outcome = Outcome::invalid_output, .detail = error.what()};
    } catch (const std::runtime_error& error) {
      ending = {.outcome = Outcome::failed, .detail = error.what()};
    }
    record(std::move(ending));
  }

 private:
  static Ending withdrawn() {
    return {.outcome = Outcome::cancelled, .detail = "a seal that it builds on was withdrawn", .is_free = true};
  }
  static Ending interrupted(Outcome outcome) { return {.outcome = outcome, .detail = describe(outcome)}; }
  [[nodiscard]] bool declares_files() const { return !order_.restarts.empty() || !order_.outputs.empty(); }
  [[nodiscard]] host::Path log() const { return ledger_.layout.log(job_, number_); }

  void record(Ending ending) {
    const bool is_own_fault = ending.outcome == Outcome::failed || ending.outcome == Outcome::invalid_output;
    if (is_own_fault && order_.budget.can_roll_back && !site_.has_room(order_.work_dir)) {
      ending = {.outcome = Outcome::lost,
                .detail = "the disk or quota of " + order_.work_dir + " is full",
                .is_free = true,
                .disk_full = true};
    }
    ending.ended = site_.now();
    ending.exit_code = exit_code_;
    ending.by_runner = true;
    if (ending.outcome != Outcome::completed && !ending.disk_full) workspace_.say(ending.detail);
    ledger_.end(job_, number_, ending);
  }

  Ending work() {
    // The daemon holds the orders or takes them away before it looks for claims, so one of us sees the other.
    const auto current = ledger_.order(job_);
    if (!current) return withdrawn();
    if (current->is_held)
      return {.outcome = Outcome::cancelled, .detail = "it was held as it started", .is_free = true};
    if (ledger_.may_be_sealed(job_))
      return {.outcome = Outcome::cancelled, .detail = "an earlier attempt has sealed it after all", .is_free = true};
    site_.host().make_folder(order_.work_dir);
    // Half of the inputs may be purged by now, so only the archive is taken up again.
    if (order_.archive && order_.archive->purge && was_purging()) {
      if (auto ending = run_archive()) return *ending;
      return seal({});
    }
    if (auto files = left_unsealed()) {
      workspace_.say("the script had already ended well, so only its seal is left to finish");
      return seal(std::move(*files));
    }
    const auto checkpoint = claimed_.history.attempts.empty() ? std::nullopt : workspace_.resume(claimed_.parents);
    if (auto bad = workspace_.prepare(claimed_.history); !bad.empty()) {
      auto detail =
          fmt::format("its input {} is missing or differs from the seal of {}", bad[0].found.path, bad[0].job);
      return {
          .outcome = Outcome::cancelled, .detail = std::move(detail), .is_free = true, .bad_inputs = std::move(bad)};
    }
    const auto before = workspace_.files_before();
    if (declares_files())
      ledger_.put_snapshot(job_, number_, Moment::before, {before, claimed_.parents, workspace_.globs()});
    if (auto ending = run_script(checkpoint ? checkpoint->resume : Strings{})) return *ending;
    if (auto ending = run_archive()) return *ending;
    auto files = workspace_.made_since(before);
    if (declares_files()) ledger_.put_snapshot(job_, number_, Moment::exit, {files, claimed_.parents});
    return seal(std::move(files));
  }

  // Whether an earlier attempt got as far as its archive, from the same parents and with no word from the user since.
  bool was_purging() {
    for (const auto& attempt : std::views::reverse(claimed_.history.since_last_seal())) {
      if (attempt.is_forgiven || (attempt.ending && !attempt.ending->bad_inputs.empty())) return false;
      if (const auto exit = ledger_.snapshot(job_, attempt.number, Moment::exit))
        return exit->parents == claimed_.parents;
    }
    return false;
  }

  // The files of an earlier attempt whose script ended well, if only the hashing was cut short.
  std::optional<Files> left_unsealed() {
    for (const auto& attempt : std::views::reverse(claimed_.history.attempts)) {
      const auto outcome = attempt.ending ? attempt.ending->outcome : Outcome::lost;
      if (outcome == Outcome::completed || outcome == Outcome::failed || outcome == Outcome::invalid_output) break;
      if (!attempt.has_started_script) continue;
      const auto exit = ledger_.snapshot(job_, attempt.number, Moment::exit);
      if (exit && exit->parents == claimed_.parents && workspace_.are_untouched(exit->files)) return exit->files;
      break;
    }
    return std::nullopt;
  }

  Launch launch(Strings argv) {
    Launch result{.argv = std::move(argv),
                  .variables = {"STINT_RUNNER=" + ledger_.layout.runner().string(),
                                "STINT_RUN_DIR=" + ledger_.layout.root.string(), "STINT_JOB=" + job_,
                                attempt_mark(slot_.token, number_), "PWD=" + order_.work_dir,
                                "SLURM_SUBMIT_DIR=" + order_.work_dir,
                                "SLURM_KILL_BAD_EXIT=1"},  // Or srun waits for ever after a rank has died.
                  .work_dir = order_.work_dir,
                  .log = log()};
    if (slot_.claim.slurm_id.empty()) result.wall_at = slot_.claim.started + slot_.seconds * kSecond;
    return result;
  }

  std::optional<Ending> run_script(const Strings& resume) {
    if (order_.script.empty()) return std::nullopt;
    auto& host = site_.host();
    const auto fail_count = std::to_string(claimed_.fail_count);
    const auto file = ledger_.layout.attempt_file(job_, number_, "cmd");
    host.write_file(file, join(order_.script, fail_count), host::Durability::cached);
    for (const auto& extra : order_.additional_files)
      host.write_file(extra.path, join(extra.pieces, fail_count), host::Durability::cached);
    for (const auto& attempt : claimed_.history.attempts) {
      for (int step = 1; step <= attempt.steps; ++step) host.remove_file(order_.step_prefix + std::to_string(step));
    }
    auto script = launch(order_.interpreter);
    script.argv.push_back(file);
    script.variables.push_back("STINT_RESUME=" + join(resume, "\n"));
    if (order_.warn_seconds > 0) script.warn_at = slot_.claim.started + (slot_.seconds - order_.warn_seconds) * kSecond;
    script.stall = order_.stall_seconds * kSecond;
    script.activity = [this] {
      auto signs = std::to_string(site_.host().stamp_of(log()).value_or(host::FileStamp{}).size);
      for (const auto& found : workspace_.declared_files())
        signs += fmt::format(" {} {}", found.size, found.modified_ns);
      return signs;
    };
    return execute("the script", script);
  }

  std::optional<Ending> run_archive() {
    if (!order_.archive) return std::nullopt;
    if (order_.archive->purge) ledger_.put_snapshot(job_, number_, Moment::exit, {{}, claimed_.parents});
    return execute("the archive", launch({ledger_.layout.runner(), "archive"}));
  }

  // Nothing if the command ended well.
  std::optional<Ending> execute(std::string_view what, const Launch& command) {
    if (site_.is_stopping() || ledger_.has_ended(job_, number_)) throw Stopped();
    const auto exit = site_.run(command);
    if (exit.cause == Exit::Cause::own) exit_code_ = exit.status;
    if (exit.cause == Exit::Cause::wall) return interrupted(Outcome::timeout);
    if (exit.cause == Exit::Cause::stall) return interrupted(Outcome::stalled);
    // Slurm signals the script before the runner, and a script may exit 0 on that. So even then, ask.
    if (auto ending = cut_short()) return ending;
    if (exit.was_warned && (exit.status != 0 || !ledger_.has_mark(job_, number_, records::Mark::finished))) {
      return Ending{.outcome = Outcome::timeout, .detail = "it stopped early, after the warning before its wall time"};
    }
    if (exit.status == 0) return std::nullopt;
    if (slurm::shows_out_of_memory(site_.host().read_tail(log(), 50))) return interrupted(Outcome::out_of_memory);
    return Ending{.outcome = Outcome::failed, .detail = fmt::format("{} exited with status {}", what, exit.status)};
  }

  // How the slot is being ended from outside, if it is.
  std::optional<Ending> cut_short() {
    std::optional<std::vector<slurm::QueueEntry>> entries;
    // Slurm's TERM may hit the first squeue too.
    for (int tries = 0; !slot_.claim.slurm_id.empty() && !entries && tries < 2; ++tries)
      entries = slurm::Client(site_.host()).look_up(slot_.claim.slurm_id);
    const bool is_known = entries && !entries->empty();
    if (!site_.is_stopping() && (!is_known || entries->front().phase == slurm::Phase::running)) return std::nullopt;
    const bool is_ending = is_known && entries->front().phase != slurm::Phase::running;
    const auto entry = is_ending ? entries->front() : slurm::QueueEntry{.phase = slurm::Phase::completing};
    const auto cause = cause_of(entry, ledger_.slot_log_tail(slot_.token));
    return interrupted(records::interruption_named(name_of(cause)));
  }

  Ending seal(Files files) {
    if (!order_.verify.empty()) {
      auto ending = execute("VERIFY", launch({"/bin/bash", "-e", "-o", "pipefail", "-c", order_.verify}));
      if (ending && ending->outcome == Outcome::failed) ending->outcome = Outcome::invalid_output;
      if (ending) return *ending;
    }
    workspace_.hash(files);
    for (const auto& parent : claimed_.parents) {
      if (const auto seal = ledger_.seal(parent.job); !seal || seal->digest != parent.digest) return withdrawn();
    }
    if (ledger_.has_ended(job_, number_)) return withdrawn();
    records::Seal seal{number_, site_.now(), {std::move(files), claimed_.parents}};
    seal.digest = digest_of(seal.snapshot);
    if (!ledger_.put_seal(job_, seal)) return withdrawn();
    if (declares_files()) workspace_.drop_expired_copies();
    return {.outcome = Outcome::completed};
  }

  Site& site_;
  records::Ledger& ledger_;
  const Slot& slot_;
  const Claimed& claimed_;
  const records::Order& order_;
  const std::string& job_;
  int number_;
  Workspace workspace_;
  std::optional<int> exit_code_;
};

}  // namespace

// A job that declares no files passes its parents' changes on.
std::string digest_of(const records::Snapshot& snapshot) {
  std::string text;
  for (const auto& file : snapshot.files) text += file.sha256 + file.path + '\0';
  for (const auto& parent : snapshot.parents) text += snapshot.files.empty() ? parent.digest : "";
  return transfer::sha256_of_text(text);
}

void run_attempt(Site& site, records::Ledger& ledger, const Slot& slot, const Claimed& claimed,
                 const std::function<void()>& announce) {
  AttemptRun(site, ledger, slot, claimed).run(announce);
}

}  // namespace stint::runner
