#include "engine/runner/attempt/attempt.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "engine/journal/retry_state.hpp"
#include "engine/runner/attempt/archiving.hpp"
#include "engine/runner/attempt/autosubmit_files.hpp"
#include "engine/runner/attempt/fingerprints.hpp"
#include "engine/runner/attempt/inputs.hpp"
#include "engine/runner/attempt/job_environment.hpp"
#include "engine/runner/attempt/observer.hpp"
#include "engine/runner/attempt/remedies.hpp"
#include "engine/runner/attempt/sealing.hpp"
#include "engine/runner/attempt/trial_kill.hpp"
#include "engine/runner/attempt/unfinished_work.hpp"
#include "engine/runner/files/checkpoint.hpp"
#include "engine/runner/files/own_checkpoints.hpp"
#include "engine/runner/files/rollback.hpp"
#include "engine/runner/files/tidying.hpp"
#include "engine/runner/files/workspace.hpp"
#include "engine/runner/slot/slot_fate.hpp"
#include "engine/runner/tracking/tracking.hpp"
#include "slurm_adapter/replies.hpp"

namespace stint::runner {
namespace {

using journal::Ending;
using journal::Mark;
using journal::Outcome;

constexpr Time kTimeToSaveScratch = 120 * kSecond;

class AttemptRun {
 public:
  AttemptRun(Machine& machine, journal::Ledger& ledger, const Slot& slot, const Claimed& claimed)
      : machine_(machine),
        ledger_(ledger),
        slot_(slot),
        claimed_(claimed),
        claim_(claimed.claim),
        remedy_(remedy_in_force(claimed.order, claimed.history)),
        order_(claimed.order),
        job_(order_.job),
        number_(claimed.number),
        attempt_files_(machine, ledger, order_, number_),
        workspace_(attempt_files_),
        observer_(attempt_files_, workspace_, claim_),
        trial_kill_(attempt_files_, claimed.history),
        autosubmit_files_(attempt_files_, claimed.fail_count),
        fate_(machine, ledger, slot),
        environment_(attempt_files_, slot.token, !slot.claim.slurm_id.empty()) {}
  AttemptRun(const AttemptRun&) = delete;
  AttemptRun& operator=(const AttemptRun&) = delete;
  ~AttemptRun() { machine_.set_heartbeat(0, {}); }

  void run(const std::function<void()>& announce) {
    // It runs on a thread of its own, and so needs its own view of the journal.
    machine_.set_heartbeat(order_.budget.heartbeat_seconds * kSecond, [this, own = ledger_]() mutable {
      if (!own.read(job_).is_open(number_)) return false;
      own.beat(job_, number_, machine_.now());
      return true;
    });
    Ending ending;
    try {
      announce();
      ending = work();
    } catch (const Stopped&) {
      ending = cut_short().value_or(stopped());
    } catch (const InvalidOutput& error) {
      ending = {.outcome = Outcome::invalid_output, .detail = error.what()};
    } catch (const Question& question) {
      ending = {.outcome = Outcome::cancelled, .detail = question.what(), .is_free = true, .is_question = true};
    } catch (const std::runtime_error& error) {
      ending = {.outcome = Outcome::failed, .detail = error.what()};
      if (is_sealed_) attempt_files_.say(ending.detail);
    }
    // If the slot is being killed, record the ending before saving LOCAL_SCRATCH, for which time may run out.
    const bool is_ending = machine_.is_stopping() || is_slot_ending_;
    if (!is_ending) environment_.bring_scratch_back(false);
    if (!is_sealed_) record(std::move(ending));
    ledger_.copy_journal(job_);
    if (is_ending) environment_.bring_scratch_back(true);
  }

 private:
  static Ending stopped() { return {.outcome = Outcome::cancelled, .detail = "it was stopped", .is_free = true}; }
  static Ending interrupted(Outcome outcome) { return {.outcome = outcome, .detail = describe(outcome)}; }
  [[nodiscard]] bool declares_files() const { return order_.files.has_files(); }
  [[nodiscard]] bool purges() const { return order_.archive && order_.archive->purge; }
  [[nodiscard]] host::Path log() const { return ledger_.layout.log(job_, number_); }

  [[nodiscard]] Time granted() const {
    return slot_.ends ? *slot_.ends - slot_.claim.started : slot_.seconds * kSecond;
  }

  [[nodiscard]] Strings in_shell(const std::string& command, const Strings& arguments = {}) const {
    Strings argv{"/bin/bash", "-e", "-o", "pipefail", "-c", command, "stint"};
    argv.insert(argv.end(), arguments.begin(), arguments.end());
    return environment_.in_environment(std::move(argv));
  }

  [[nodiscard]] std::optional<Ending> on_full_disk() const {
    const auto full = machine_.find_full(folders_written_by(order_));
    if (!full) return std::nullopt;
    return Ending{.outcome = Outcome::lost,
                  .detail = fmt::format("the disk or quota of {} is full", full->string()),
                  .is_free = true,
                  .disk_full = true};
  }

  void record(Ending ending) {
    if (is_own_fault(ending.outcome) && order_.budget.can_roll_back) ending = on_full_disk().value_or(ending);
    ending.is_quiet = is_quiet_;
    ending.ended = machine_.now();
    ending.exit_code = exit_code_;
    ending.by_runner = true;
    ending.billed = fate_.billed();
    choose_remedy(attempt_files_, claimed_.history, ending);
    if (!ending.disk_full) attempt_files_.say(ending.detail);
    if (!ending.disk_full && declares_files()) leave_notes(ending);
    ledger_.append(job_, journal::Ended{number_, ending});
    if (ending.outcome != Outcome::continued) autosubmit_files_.fail();
  }

  void leave_notes(const Ending& ending) {
    try {
      record_what_is_left(attempt_files_);
      // Count a new checkpoint set as progress without reading it; the next attempt checks it. If the last set was
      // invalid, wait for that check.
      if (order_.files.checkpoints.globs.empty() || checkpoint_was_invalid_ ||
          ending.outcome == Outcome::invalid_output || ending.outcome == Outcome::continued)
        return;
      if (on_full_disk()) return attempt_files_.mark(number_, Mark::examined);  // Any set may be cut short.
      if (may_have_new_checkpoint(attempt_files_, ending.stopped_cleanly))
        attempt_files_.mark(number_, Mark::progressed);
    } catch (const Failure&) {  // A full disk, say. The rollback then goes by the globs alone.
      return;
    }
  }

  Ending work() {
    // The daemon writes the control record before it looks for claims, so one of us sees the other.
    if (const auto control = ledger_.control();
        !control || control->mode == journal::Mode::stopped || control->epoch > order_.epoch)
      return {
          .outcome = Outcome::cancelled, .detail = "a stop, a reload or a purge came as it started", .is_free = true};
    machine_.host().make_folder(order_.work_dir);
    autosubmit_files_.start(claimed_.history, claim_.started);
    // Half of the inputs may be purged by now, so only the archive is taken up again.
    if (marks_archive() && was_archiving()) {
      if (auto ending = run_archive()) return *ending;
      return seal({});
    }
    if (auto exit = left_unsealed(attempt_files_, claimed_.history, claimed_.parents)) {
      attempt_files_.say("the script had already ended well, so only its seal is left to finish");
      if (auto ending = order_.script.empty() ? std::nullopt : run_archive()) return *ending;
      inputs_ = std::move(exit->inputs);
      removed_ = std::move(exit->removed);
      return seal(std::move(exit->files));
    }
    if (!declares_files()) tell_leftovers(attempt_files_, claimed_.history);
    const auto history = with_last_writes(attempt_files_, claimed_.history);
    const auto resume = resume_from_checkpoint(history);
    auto [sealed_inputs, bad, all_inputs] = prepare(attempt_files_, history, workspace_.resumed);
    if (!bad.empty()) {
      auto detail =
          fmt::format("its input {} is missing or differs from the seal of {}", bad[0].found.path, bad[0].job);
      return {
          .outcome = Outcome::cancelled, .detail = std::move(detail), .is_free = true, .bad_inputs = std::move(bad)};
    }
    if (!order_.files.inputs.empty()) {
      inputs_ = record_inputs(attempt_files_);
      ledger_.post({.slot = slot_.token, .job = job_});
    }
    auto consumed = claim_consumed(attempt_files_, sealed_inputs);
    auto before = observer_.start(sealed_inputs, trial_kill_.halt_after());
    environment_.add_to_task_prolog(observer_.preload.task_prolog);
    before.inputs = std::move(consumed);
    before.parents = claimed_.parents;
    if (declares_files()) attempt_files_.record_start(before, claimed_.history.entries + 1);
    outwait_coarse_times(before.files);
    if (!history.attempts.empty()) environment_.renew_other_nodes();
    if (auto ending = run_rollback_command(resume)) return *ending;
    if (auto ending = run_branch(resume)) return *ending;
    if (auto ending = run_remedy(resume)) return *ending;
    if (auto ending = run_script(resume)) return *ending;
    // Many models never look at whether a write has failed.
    const bool may_have_been_refused = declares_files() && !(machine_.has_room_for_bytes(folders_written_by(order_)) &&
                                                             observer_.has_made_all_its_files());
    if (auto ending = may_have_been_refused ? on_full_disk() : std::nullopt) return *ending;
    if (has_continued_) return end_leg();
    for (const auto& file : all_inputs) {
      if ((!file.is_restart || file.is_auto) && !attempt_files_.look_at(file.path)) removed_.push_back(file.path);
    }
    if (order_.archive && !order_.script.empty() && !marks_archive()) note_exit_before_archive();
    if (auto ending = run_archive()) return *ending;
    auto files = observer_.finish();
    std::erase_if(files,
                  [&](const journal::FileRecord& file) { return file.is_auto && may_be_helpers(file, script_exit_); });
    for (const auto& path : order_.archive ? pulled_outputs(attempt_files_, *order_.archive) : Strings{}) {
      if (auto file = attempt_files_.look_at(path)) files.push_back(std::move(*file));
    }
    const bool notes_exit =
        !order_.until.empty() || (declares_files() && !(observer_.writes && is_quick_to_seal(files)));
    if (notes_exit) note_exit(files);
    const bool keeps_writes = !notes_exit && (declares_files() || order_.trial != Trial::none);
    return seal(std::move(files), keeps_writes ? observer_.writes : std::nullopt);
  }

  Ending end_leg() {
    if (keep_leg(attempt_files_))
      return {.outcome = Outcome::continued,
              .detail = "this leg has gone well, and the next goes on from its files",
              .is_free = true};
    return {.outcome = Outcome::failed,
            .detail =
                "it called stint_continue without progress: its restarts are as an earlier leg left them. See that the "
                "script goes on from them",
            .is_hopeless = true};
  }

  // BRANCH runs as a child process, so that the tracker sees its files arrive, and a stop or the wall time ends it.
  std::optional<Ending> run_branch(const Strings& resume) {
    if (!order_.decided.branch || !resume.empty()) return std::nullopt;
    auto command = launch({ledger_.layout.runner(), "branch"});
    command.variables = variables_for_script(resume);
    auto ending = execute("BRANCH", command);
    if (ending && ending->outcome == Outcome::failed)
      ending->detail = "it cannot branch: " + replace_all(trim(machine_.host().read_tail(log(), 1)), "stint: /", "/");
    return ending;
  }

  std::optional<Ending> run_remedy(const Strings& resume) {
    if (remedy_ == nullptr) return std::nullopt;
    attempt_files_.say(
        fmt::format("this attempt has the remedy for \"{}\": {}", remedy_->match, join(changes_of(*remedy_), "; ")));
    // A script's checkpoint keeps what RUN has changed. A model's own has only the files that its globs name.
    const bool has_run = order_.files.checkpoints.globs.empty() && !workspace_.resumed.empty() &&
                         has_checkpoint_under_remedy(claimed_.history);
    if (remedy_->command.empty() || has_run) return std::nullopt;
    auto command = launch(in_shell(remedy_->command));
    command.variables = variables_for_script(resume);
    auto ending = execute("the remedy's RUN", command);
    if (ending && ending->outcome == Outcome::failed) ending->is_hopeless = true;
    return ending;
  }

  // Runs UNTIL, and notes in `decided` if it is met. Returns an ending only if the command was interrupted.
  std::optional<Ending> ask_criterion(journal::Decided& decided) {
    const auto logged = machine_.host().stamp_of(log()).value_or(host::FileStamp{}).size;
    auto ending = execute("UNTIL", launch(in_shell(order_.until)));
    if (!ending) {
      std::tie(decided.until, decided.chunk) = std::pair(order_.until, order_.chunk);
      attempt_files_.say("UNTIL is met, so this is the last chunk");
    }
    if (!ending || ending->outcome != Outcome::failed) return ending;
    // Python and R exit 1 when they crash, too.
    const auto said = machine_.host().read_part(log(), logged, 1 << 20);
    if (exit_code_ == 1 && !contains(said, "Traceback (most recent call last)") && !contains(said, "SyntaxError") &&
        !contains(said, "Execution halted"))
      return std::nullopt;
    throw Question(
        "its UNTIL has crashed, with status {}; {} says how. It must exit 0 to end the chain, or 1 to go on. The "
        "chunk's work is kept. Mend the criterion, and `stint reload` if that changes the workflow",
        exit_code_.value_or(-1), log().string());
  }

  // For a few small files, an Exited entry would take as long as the seal itself, and so is skipped.
  [[nodiscard]] bool is_quick_to_seal(const Files& files) const {
    return order_.files.verify.empty() && order_.files.fingerprint.empty() && files.size() <= 4 &&
           std::ranges::all_of(files, [](const journal::FileRecord& file) { return file.size <= kSmallFileBytes; });
  }

  void note_exit(const Files& files) {
    attempt_files_.record(
        journal::Exited{number_,
                        {.files = files, .parents = claimed_.parents, .inputs = inputs_, .removed = removed_},
                        declares_files() ? observer_.writes : std::nullopt});
  }

  // Records the script's success first, so that a timeout during the archive does not run the script again.
  void note_exit_before_archive() {
    try {
      note_exit(observer_.finish());
    } catch (const InvalidOutput&) {  // The archive may yet bring what is missing.
      return;
    }
  }

  // Lustre keeps whole seconds, so a file that is written again within its second would look unchanged.
  void outwait_coarse_times(const Files& files) {
    for (const auto& file : files) {
      const Time left = file.modified_ns / 1'000'000 + 2 * kSecond - machine_.now();
      if (file.modified_ns % 1'000'000'000 == 0 && left > 0 && left <= 4 * kSecond) machine_.sleep(left);
    }
  }

  // Whether an Exited entry with no files is written to mark the start of the archive. See was_archiving().
  [[nodiscard]] bool marks_archive() const {
    return purges() || (order_.archive && !order_.script.empty() && !declares_files());
  }

  // Returns what STINT_RESUME says.
  Strings resume_from_checkpoint(const journal::JobRecord& history) {
    if (history.attempts.empty()) return {};
    if (!order_.files.checkpoints.globs.empty()) look_for_own_checkpoint(history);
    const auto checkpoint = restore_checkpoint(attempt_files_, claimed_.parents);
    if (!checkpoint) return {};
    workspace_.resume(*checkpoint, history);
    return checkpoint->resume;
  }

  void look_for_own_checkpoint(const journal::JobRecord& history) {
    const auto* last = last_at_work(history);
    const auto& withdrawal = history.withdrawal;
    if (last == nullptr || (withdrawal && withdrawal->seal.attempt >= last->number) ||
        (last->ending && (last->ending->outcome == Outcome::invalid_output || last->ending->disk_full)) ||
        last->is_examined)
      return;
    const auto passes = [&](const std::string& time) {
      const auto& command = order_.files.checkpoints.verify;
      if (command.empty()) return true;
      const auto exit = machine_.run(launch(in_shell(command, {time})));
      if (exit.cause != Exit::Cause::own || (exit.status != 0 && cut_short())) throw Stopped();
      return exit.status == 0;
    };
    checkpoint_was_invalid_ = !take_own_checkpoint(attempt_files_, *last, claimed_.parents, passes);
    attempt_files_.mark(last->number, checkpoint_was_invalid_ ? Mark::not_progressed : Mark::progressed);
    // Before the rollback, which may leave a part of a later set looking whole.
    attempt_files_.mark(last->number, Mark::examined);
  }

  std::optional<Ending> run_rollback_command(const Strings& resume) {
    if (order_.files.on_rollback.empty() ||
        std::ranges::none_of(claimed_.history.attempts, &journal::Attempt::has_started_script))
      return std::nullopt;
    auto command = launch(in_shell(order_.files.on_rollback, {std::to_string(order_.chunk)}));
    command.variables = variables_for_script(resume);
    return execute("ROLLBACK", command);
  }

  // Whether an earlier attempt got as far as its archive, from the same parents and with no word from the user since.
  bool was_archiving() {
    for (const auto& attempt : std::views::reverse(claimed_.history.since_last_seal())) {
      if (attempt.has_new_budget || (attempt.ending && !attempt.ending->bad_inputs.empty())) return false;
      // The script may be at fault, and can run again if nothing has been purged.
      if (!purges() && attempt.ending && is_own_fault(attempt.ending->outcome)) return false;
      if (attempt.exit) return attempt.exit->parents == claimed_.parents;
    }
    return false;
  }

  Launch launch(Strings argv) {
    Launch result{.argv = std::move(argv),
                  .variables = {"STINT_RUNNER=" + ledger_.layout.runner().string(),
                                "STINT_RUN_DIR=" + ledger_.layout.root.string(), "STINT_JOB=" + job_,
                                "STINT_SLURM_ID=" + slot_.claim.slurm_id, attempt_mark(slot_.token, job_, number_),
                                "PWD=" + order_.work_dir, "SLURM_SUBMIT_DIR=" + order_.work_dir,
                                "SLURM_KILL_BAD_EXIT=1"},  // Or srun waits for ever after a rank has died.
                  .work_dir = order_.work_dir,
                  .log = log(),
                  .slurm_number = slot_.claim.slurm_id.empty() ? "" : slot_.slurm_number};
    std::ranges::copy(slot_.variables, std::back_inserter(result.variables));
    if (ledger_.layout.without_folder == job_) result.variables.emplace_back("STINT_WITHOUT_FOLDER=yes");
    if (slot_.claim.slurm_id.empty() || slot_.is_inner())
      result.wall_at = slot_.claim.started + slot_.seconds * kSecond;
    return result;
  }

  Strings variables_for_script(const Strings& resume) {
    auto variables = launch({}).variables;
    variables.push_back("STINT_RESUME=" + join(resume, "\n"));
    if (!slot_.claim.slurm_id.empty() && !order_.name.empty()) variables.push_back("SLURM_JOB_NAME=" + order_.name);
    if (!order_.autosubmit_stem.empty()) variables.push_back("job_name_ptrn=" + order_.autosubmit_stem);
    std::ranges::copy(observer_.preload.variables, std::back_inserter(variables));
    return variables;
  }

  std::optional<Ending> run_script(const Strings& resume) {
    if (order_.script.empty()) return std::nullopt;
    auto& host = machine_.host();
    const auto fail_count = std::to_string(claimed_.fail_count);
    const auto file = ledger_.layout.attempt_file(job_, number_, "cmd");
    const bool is_refilled = remedy_ != nullptr && !remedy_->script.empty();
    machine_.write_script(file, join(is_refilled ? remedy_->script : order_.script, fail_count));
    // They lie outside the run directory, and may have a password filled in.
    for (const auto& extra : is_refilled ? remedy_->additional_files : order_.additional_files)
      machine_.write_private_file(extra.path, join(extra.pieces, fail_count));
    for (const auto& attempt : claimed_.history.attempts) {
      for (int step = 1; step <= attempt.steps; ++step) host.remove_file(order_.step_prefix + std::to_string(step));
    }
    environment_.prepare();
    if (!order_.autosubmit_stem.empty()) fate_.take_name(order_.name);
    auto argv = order_.interpreter;
    argv.push_back(file);
    // A job with more tasks starts its own steps.
    if (slot_.is_inner() && order_.share.is_step && order_.share.tasks == 1)
      argv.insert(argv.begin(), {"srun", "--nodes=1", "--ntasks=1", "--mpi=none", "env", "SLURM_OVERLAP=1",
                                 ledger_.layout.runner(), "supervise"});
    auto script = launch(environment_.for_script(std::move(argv)));
    script.last_call = environment_.save_scratch();
    script.last_call_at = slot_.claim.started + std::max(granted() - kTimeToSaveScratch, granted() * 3 / 4);
    script.variables = variables_for_script(resume);
    // Where a site has cut the time to less than WARN, the script must still get somewhere.
    const Time warning = order_.warn_seconds * kSecond;
    if (warning > 0) script.warn_at = slot_.claim.started + (granted() > warning ? granted() - warning : granted() / 2);
    if (!order_.files.on_warning.empty()) script.on_warning = in_shell(order_.files.on_warning);
    script.stall = order_.stall_seconds * kSecond;
    script.grace = order_.grace_seconds * kSecond;
    script.activity = [this] {
      auto signs = std::to_string(machine_.host().stamp_of(log()).value_or(host::FileStamp{}).size);
      auto watched = any_time(order_.files.checkpoints.globs);
      for (const auto& glob : order_.files.watched) watched.push_back(environment_.with_variables(glob));
      auto files = workspace_.declared_files();
      for (const auto& path : order_.files.seals_all ? observer_.written() : Strings{})
        watched.push_back(host::escape_glob(path));
      append(files, attempt_files_.matching(watched));
      for (const auto& found : files) signs += fmt::format(" {} {}", found.size, found.modified_ns);
      return signs;
    };
    script.results = [this] { return observer_.results(); };
    trial_kill_.arm(script);
    const auto ending = execute("the script", script);
    const auto killed = trial_kill_.strike(ending);
    return killed ? killed : ending;
  }

  std::optional<Ending> run_archive() {
    if (!order_.archive) return std::nullopt;
    if (marks_archive()) attempt_files_.record(journal::Exited{number_, {{}, claimed_.parents}});
    return execute("the archive", launch({ledger_.layout.runner(), "archive"}));
  }

  // Nothing if the command ended well.
  std::optional<Ending> execute(std::string_view what, const Launch& command) {
    if (machine_.is_stopping() || !ledger_.read(job_).is_open(number_)) throw Stopped();
    const auto exit = machine_.run(command);
    is_quiet_ = is_quiet_ && exit.is_quiet;
    if (exit.cause == Exit::Cause::own) exit_code_ = exit.status;
    if (command.results) script_exit_ = exit;
    if (!exit.helpers.empty()) attempt_files_.say(words_on_helpers(exit));
    if (exit.cause == Exit::Cause::wall) return interrupted(Outcome::timeout);
    if (exit.cause == Exit::Cause::stall) return interrupted(Outcome::stalled);
    // Slurm signals the script before the runner, and a script may exit 0 on that. So even then, ask.
    const bool is_in_own_step =
        fate_.can_go_by_log() &&
        (!slot_.node_log.empty() || (command.results && exit.status == 0 && !observer_.may_have_steps()));
    if (auto ending = as_cut_short(is_in_own_step ? fate_.cause_in_log() : fate_.cause_of_end(exit.status == 0)))
      return ending;
    if (auto problem = environment_.problem(exit.status))
      return Ending{.outcome = Outcome::failed, .detail = std::move(*problem), .is_hopeless = true};
    const auto said = exit.status == 0 ? ledger_.read(job_).attempt(number_) : journal::Attempt{};
    has_continued_ = said.has_continued;
    if (auto ending = as_unfinished(command, exit, said.has_finished || said.has_continued)) return ending;
    if (exit.status == 0) return std::nullopt;
    if (exit.ran_out_of_memory || slurm::shows_out_of_memory(machine_.host().read_tail(log(), 50)))
      return interrupted(Outcome::out_of_memory);
    return Ending{.outcome = Outcome::failed, .detail = fmt::format("{} exited with status {}", what, exit.status)};
  }

  // How the slot is being ended from outside, if it is.
  std::optional<Ending> cut_short() { return as_cut_short(fate_.cause_of_end(false)); }

  std::optional<Ending> as_cut_short(std::optional<Outcome> cause) {
    is_slot_ending_ = is_slot_ending_ || cause.has_value();
    return cause ? std::optional(interrupted(*cause)) : std::nullopt;
  }

  std::optional<Ending> check_with(std::string_view key, Strings command) {
    auto ending = execute(key, launch(std::move(command)));
    if (ending && ending->outcome == Outcome::failed) ending->outcome = Outcome::invalid_output;
    return ending;
  }

  Ending seal(Files files, std::optional<journal::Writes> writes = {}) {
    if (auto ending = order_.files.verify.empty() ? std::nullopt : check_with("VERIFY", in_shell(order_.files.verify)))
      return *ending;
    auto decided = order_.decided;
    if (remedy_ != nullptr)
      std::tie(decided.remedy, decided.remedy_changes) = std::pair(remedy_->match, changes_of(*remedy_));
    if (auto ending = order_.until.empty() ? std::nullopt : ask_criterion(decided)) return *ending;
    files = with_hashes(attempt_files_, std::move(files));  // Only now, since VERIFY may change them.
    auto compared = files;
    if (!order_.files.fingerprint.empty()) {
      Fingerprints prints(attempt_files_, files);
      if (auto ending = check_with("FINGERPRINT", in_shell(prints.script(), prints.arguments()))) return *ending;
      compared = prints.take();
      for (std::size_t i = 0; i < files.size(); ++i) {
        if (compared[i].sha256 != files[i].sha256) files[i].fingerprint = compared[i].sha256;
      }
    }
    journal::Seal seal{
        number_,
        machine_.now(),
        {.files = std::move(files), .parents = claimed_.parents, .inputs = inputs_, .removed = removed_}};
    seal.decided = std::move(decided);
    seal.digest = digest_for(order_, claimed_.history, seal.snapshot, std::move(compared));
    autosubmit_files_.complete();
    machine_.set_heartbeat(0, {});  // The heartbeat would see the attempt closed, and stop the runner.
    is_sealed_ = ledger_.append(job_, journal::Sealed{seal, std::move(writes), fate_.billed()});
    if (!is_sealed_) return stopped();
    observer_.tidy_up(claimed_.history);
    if (declares_files() || !order_.files.consumes.empty()) tidy_up(attempt_files_, seal);
    return {.outcome = Outcome::completed};
  }

  Machine& machine_;
  journal::Ledger& ledger_;
  const Slot& slot_;
  const Claimed& claimed_;
  const journal::Claim& claim_;
  const journal::Remedy* remedy_;
  const journal::Order& order_;
  const std::string& job_;
  int number_;
  AttemptFiles attempt_files_;
  Workspace workspace_;
  Observer observer_;
  TrialKill trial_kill_;
  AutosubmitFiles autosubmit_files_;
  SlotFate fate_;
  JobEnvironment environment_;
  Files inputs_;
  Strings removed_;
  Exit script_exit_;
  bool checkpoint_was_invalid_ = false;
  bool has_continued_ = false;
  bool is_sealed_ = false;
  bool is_slot_ending_ = false;
  bool is_quiet_ = true;
  std::optional<int> exit_code_;
};

}  // namespace

void run_attempt(Machine& machine, journal::Ledger& ledger, const Slot& slot, const Claimed& claimed,
                 const std::function<void()>& announce) {
  AttemptRun(machine, ledger, slot, claimed).run(announce);
}

}  // namespace stint::runner
