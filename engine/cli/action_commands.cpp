// The commands that change what becomes of jobs.
#include <thread>

#include "base/names.hpp"
#include "engine/cli/commands.hpp"
#include "engine/cli/run_arguments.hpp"
#include "engine/cli/terminal.hpp"
#include "engine/journal/lease.hpp"
#include "engine/ops/action.hpp"

namespace stint::cli {
namespace {

using graph::JobId;
using journal::Verb;
using plan::JobState;

struct ActionArguments : SelectionArguments {
  bool is_dry_run = false;
  bool is_agreed = false;
  bool only_sealed_inputs = false;
  bool ends_running = false;
  bool keeps_queued = false;
};

struct Words {
  Verb verb;
  const char* done;
  const char* takes;  // Which jobs it applies to.
  const char* summary;
  const char* more;
};

constexpr Words kWords[] = {
    {Verb::retry, "Renewed the retries of", "failed jobs", "Give failed jobs a new budget of attempts",
     "Without a selection, it takes all that have failed.\nExample: stint retry decadal-run '*_ATM'"},
    {Verb::rerun, "Reset", "jobs that have begun", "Run jobs again, with all their descendants",
     "Their inputs are brought back first, and what they sealed is moved to quarantine.\nExample: stint rerun "
     "decadal-run --member fc0 --chunk 2- --dry-run"},
    {Verb::skip, "Skipped", "jobs that are neither done nor running", "Leave jobs out, and let their descendants go on",
     "`stint rerun` takes it back.\nExample: stint skip decadal-run --section POST --state failed"},
    {Verb::hold, "Held", "unfinished jobs that are not yet held", "Keep jobs from starting",
     "Their queued slots are cancelled. A running attempt goes on.\nExample: stint hold decadal-run --member fc1"},
    {Verb::release, "Released", "held jobs", "Let held jobs start",
     "Without a selection, it takes all that are held.\nExample: stint release decadal-run --member fc1"},
    {Verb::cancel, "Cancelled", "unfinished jobs", "End jobs, running or not, as failed",
     "`stint retry` takes it back.\nExample: stint cancel decadal-run --member fc1"}};

void show(const ActionArguments& arguments, const report::Progress& progress, const std::vector<JobId>& jobs) {
  for (const JobId job :
       std::span(jobs).first(arguments.is_dry_run ? jobs.size() : std::min<std::size_t>(jobs.size(), 10))) {
    const auto row = progress.row(job);
    fmt::print("{} ({})\n", row.name, row.state);
  }
  if (!arguments.is_dry_run && jobs.size() > 10) fmt::print("and {} more\n", jobs.size() - 10);
}

// Warns of selected jobs that are running. It is called after the skip too, since one may have started meanwhile.
void name_running_jobs(OpenRun& run, const Strings& selected) {
  const std::set<std::string_view> names(selected.begin(), selected.end());
  Strings running;
  for (auto& row : run.store().jobs_in_state("running", -1)) {
    if (names.contains(row.name)) running.push_back(std::move(row.name));
  }
  if (running.empty()) return;
  fmt::print(stderr,
             "stint: warning: not skipped, since running: {1}. To end and skip: stint cancel {0} {1}; stint skip {0} "
             "{1}\n",
             run.shown(), join(running, " "));
}

int act(const Words& words, const ActionArguments& arguments) {
  const auto name = journal::kVerbNames[index_of(words.verb)];
  OpenRun run(arguments.run);
  if (arguments.selection.is_empty() && words.verb != Verb::retry && words.verb != Verb::release)
    throw UserError("name the jobs to {}: a pattern such as '*', or --section, --date, --member, --chunk or --state.",
                    name);
  ops::Action action(run, words.verb, arguments.selection, !arguments.only_sealed_inputs);
  const auto& progress = run.progress();
  const auto& selected = action.selected;
  const auto& jobs = action.jobs;
  const auto selected_names = ops::names_of(progress.graph, selected);
  if (jobs.empty()) {
    if (words.verb == Verb::skip) name_running_jobs(run, selected_names);
    const auto nearest = selected.empty() ? store::JobRow{} : progress.row(selected.front());
    throw UserError("there is nothing to {}: it takes {}, and {}.", name, words.takes,
                    arguments.selection.is_empty()
                        ? "there are none"
                        : fmt::format("{} is {}{}", nearest.name, nearest.state,
                                      selected.size() > 1 ? ", as the first of the selection" : ""));
  }
  const auto names = ops::names_of(progress.graph, jobs);
  const auto count = count_of(std::ssize(jobs), "job");
  if (!arguments.as_json) show(arguments, progress, jobs);
  for (const auto& path : action.accepted_edits)
    fmt::print(stderr,
               "stint: warning: the change that was accepted to {} is not made again. That file goes to quarantine, "
               "which `stint clean` empties.\n",
               path);

  if (action.loses_work && !arguments.is_dry_run && !arguments.is_agreed && can_ask() &&
      !ask(fmt::format("Work that is done will have to be done again. Really {} {}?", name, count)))
    throw Failure("nothing was changed.");
  const auto answer = arguments.is_dry_run ? journal::Answer{} : action.apply();
  if (words.verb == Verb::skip) name_running_jobs(run, selected_names);
  if (arguments.as_json) {
    print_now(dump_output(
        {{"command", name}, {"dry_run", arguments.is_dry_run}, {"jobs", names}, {"changed", answer.changed}}));
  } else {
    print_now(arguments.is_dry_run ? fmt::format("Would {} {}. Nothing was changed.\n", name, count)
                                   : fmt::format("{} {}.\n", words.done, count_of(answer.changed, "job")));
  }
  return arguments.is_dry_run ? kDone : conclude_request(run, answer);
}

int stop(const ActionArguments& arguments) {
  OpenRun run(arguments.run);
  const auto before = run.status();
  const auto running = before.count(JobState::running);
  const auto queued = before.count(JobState::queued);
  journal::Answer answer{.has_reached_slurm = true};
  if (!arguments.is_dry_run)
    answer =
        send(run, {.verb = Verb::stop, .ends_running = arguments.ends_running, .keeps_queued = arguments.keeps_queued});
  // So that a `stint run` that follows at once finds the campaign free.
  for (int tries = 0; !arguments.is_dry_run && before.daemon && tries < 200 && journal::Lease::daemon(run.layout);
       ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  if (arguments.as_json) {
    print_now(dump_output(
        {{"command", "stop"}, {"dry_run", arguments.is_dry_run}, {"queued", queued}, {"running", running}}));
  } else {
    print_now(fmt::format("{} {}: {} {}, and {} {}.\n", arguments.is_dry_run ? "Would stop" : "Stopped", before.name,
                          count_of(queued, "queued job"),
                          arguments.keeps_queued ? "left to run" : "taken out of the queue",
                          count_of(running, "running job"), arguments.ends_running ? "ended" : "left to finish"));
  }
  return arguments.is_dry_run ? kDone : conclude_request(run, answer);
}

}  // namespace

void add_action_commands(Command& stint) {
  for (const auto& words : kWords) {
    auto command = stint.add(std::string(journal::kVerbNames[index_of(words.verb)]), words.summary, words.more);
    auto& arguments =
        command.does<ActionArguments>([&words](const ActionArguments& given) { return act(words, given); });
    arguments.add_to(command);
    command.flag("-n,--dry-run", arguments.is_dry_run, "List the jobs, and change nothing")
        .flag("-y,--yes", arguments.is_agreed, "Do not ask first, on a terminal");
    if (words.verb == Verb::rerun)
      command.flag("--only-sealed-inputs", arguments.only_sealed_inputs, "Bring back no purged file that had no seal");
  }
  auto command = stint.add(
      "stop", "Stop a campaign until the next `stint run`",
      "The daemon exits, queued slots are cancelled, and running jobs finish.\nExample: stint stop decadal-run --now");
  auto& arguments = command.does<ActionArguments>(stop);
  command.argument("RUN", arguments.run, "The run directory")
      .json_flag(arguments.as_json)
      .flag("--now", arguments.ends_running, "End running jobs too; that costs them no retry")
      .flag("--keep-queued", arguments.keeps_queued, "End only the daemon, and let queued slots run")
      .exclusive("--now", "--keep-queued")
      .flag("-n,--dry-run", arguments.is_dry_run, "Say what would stop, and change nothing");
}

}  // namespace stint::cli
