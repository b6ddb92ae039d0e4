#include <csignal>

#include "base/names.hpp"
#include "base/size.hpp"
#include "engine/campaign/preflight.hpp"
#include "engine/campaign/run_directory.hpp"
#include "engine/cli/reading.hpp"
#include "engine/cli/terminal.hpp"
#include "engine/ops/certify/findings.hpp"
#include "engine/ops/folder_claims.hpp"
#include "engine/report/status.hpp"
#include "engine/runner/tracking/tracking.hpp"
#include "engine/workflow/syntax/encoding.hpp"
#include "host/privacy.hpp"

namespace stint::cli {
namespace {

namespace fs = std::filesystem;
using ops::Parting;
using ops::TrialRun;

struct CertifyArguments : WorkflowArguments {
  std::string member;
  std::optional<int> chunks;
  bool is_agreed = false;
  bool keeps = false;
};

struct DiffArguments {
  std::string first;
  std::string second;
  bool as_json = false;
};

std::string parting_text(const Parting& parting, const std::string& first, const std::string& second) {
  const auto& only = parting.kind == Parting::Kind::only_in_first ? first : second;
  if (parting.file.empty()) return fmt::format("{} is completed only in {}", parting.job, only);
  const auto file = fmt::format("{} of {}", printable(parting.file), parting.job);
  if (parting.kind == Parting::Kind::bytes) return file + " differs";
  if (parting.kind == Parting::Kind::time_stamp) return file + " differs, but only in a time stamp inside it";
  return fmt::format("{} is only in {}", file, only);
}

int diff(const DiffArguments& arguments) {
  ops::OpenRun first(arguments.first);
  ops::OpenRun second(arguments.second);
  for (const auto* run : {&first, &second}) run->require_upgraded();
  const auto found = ops::compare_runs(first, second);
  const auto& parting = found.parting;
  if (!parting && found.files == 0)
    throw UserError("no job has sealed files in both campaigns, so there is nothing to compare. A SEAL gives it some.");
  if (arguments.as_json) {
    print_now(dump_output({{"jobs", found.jobs},
                           {"files", found.files},
                           {"difference", parting ? Json{{"job", parting->job},
                                                         {"file", parting->file.empty() ? Json() : Json(parting->file)},
                                                         {"kind", Parting::kKindNames[index_of(parting->kind)]}}
                                                  : Json()}}));
  } else if (parting) {
    fmt::print("The runs part: {}.\n", parting_text(*parting, first.shown(), second.shown()));
  } else {
    fmt::print("The seals agree: {} of {}.\n", count_of(found.files, "file"), count_of(found.jobs, "job"));
  }
  return parting ? kWorkFailed : kDone;
}

class Certification {
 public:
  Certification(const Campaign& campaign, const CertifyArguments& arguments)
      : campaign_(campaign),
        plan_(campaign, arguments.member, arguments.chunks.value_or(3)),
        folders_(campaign, plan_) {}

  void tell_cost() const {
    fmt::print("The trial runs {} of {}: twice undisturbed, and once more with {} kills in each job.\n",
               count_of(std::ssize(plan_.jobs), "job"), join(plan_.sections, ", "), kKillsOfEachJob);
    if (plan_.core_hours > 0)
      fmt::print("It costs at most {} core-hours, if each of those {} attempts runs to its wall time.\n",
                 report::hours_text(plan_.core_hours), ops::kAttemptsInTrial * std::ssize(plan_.jobs));
    if (const auto roots = folders_.foreign_roots(); !roots.empty())
      fmt::print("It works in {}. It first copies the {} there, and puts that back after each run.\n",
                 join(roots, ", "), size_text(folders_.bytes()));
    print_now("");
  }

  // Returns whether the promise holds.
  bool run() {
    folders_.copy();
    const auto first = run_once(Trial::calm, "first");
    if (!first.failed_job.empty()) return tell_failure("runs", first);
    if (first.hashes.empty())
      throw UserError("the jobs wrote no file that is not ignored, so there is nothing to compare.");
    const auto second = run_once(Trial::calm, "second");
    if (!second.failed_job.empty()) return tell_failure("repeats itself", second);
    auto calm = ops::compare_trials(first, second);
    const auto repeats = calm.first ? calm.first : calm.first_stamp;
    bool recovers = false;
    std::string recovery = "not tried, since there is nothing to hold it against.";
    if (!calm.first) {
      const auto killed = run_once(Trial::killed, "killed");
      auto after = ops::compare_trials(first, killed);
      calm.logs.merge(after.logs);
      const auto parting = after.first || calm.first_stamp ? after.first : after.first_stamp;
      const auto outside = ops::grown_elsewhere(first, second, killed);
      recovers = killed.failed_job.empty() && !parting && !outside;
      recovery = !killed.failed_job.empty()
                     ? fmt::format("no. After a kill, {} did not finish: {}", killed.failed_job, killed.failure)
                 : parting ? fmt::format("no. After {}, {}.", count_of(killed.kills, "kill"),
                                         text_of(*parting, "the run with kills"))
                 : outside ? fmt::format("no. Each attempt adds to {}, which no rollback reaches.", *outside)
                           : fmt::format("yes, from {}.", count_of(killed.kills, "kill"));
    }
    fmt::print("\nIt repeats itself: {}\n", repeats ? "no. " + text_of(*repeats, "the second run") + "." : "yes.");
    if (calm.first && calm.first_stamp) fmt::print("  Also, {}.\n", text_of(*calm.first_stamp, "the second run"));
    if (calm.first_stamp) fmt::print("  SEAL.FINGERPRINT can leave the stamp out; docs/recovery.md shows how.\n");
    fmt::print("It recovers: {}\n", recovery);
    tell_files(second, calm.logs);
    return !repeats && recovers;
  }

 private:
  TrialRun run_once(Trial trial, const std::string& name) {
    auto source = campaign_.workflow.source;
    source.trial = trial;
    const auto say = [&](const std::string& line) { fmt::print(stderr, "stint: {} run: {}\n", name, line); };
    auto run = ops::run_trial(std::move(source), plan_, folders_, name, say);
    if (!run.strangers.empty()) say("somebody else has written these, which stay: " + runner::some_of(run.strangers));
    if (run.was_interrupted) throw Failure("the trial was interrupted. The folders are as it found them.");
    return run;
  }

  [[nodiscard]] std::string text_of(Parting parting, const std::string& second) const {
    parting.file = ops::name_in_work_dir(campaign_, campaign_.graph.find(parting.job).value_or(0), parting.file);
    return parting_text(parting, "the first run", second);
  }

  [[nodiscard]] bool tell_failure(const std::string& what, const TrialRun& run) const {
    fmt::print("\nIt {}: no. With no kill, {} did not finish: {}\n", what, run.failed_job, run.failure);
    tell_files(run, {});
    return false;
  }

  void tell_files(const TrialRun& run, const std::set<std::string>& logs) const {
    Strings outside;
    for (const auto& [path, size] : run.elsewhere) outside.push_back(path);
    if (!outside.empty())
      fmt::print("\nWritten outside the campaign's folders, and so never put back: {}\n",
                 printable(runner::some_of(outside)));
    for (const auto& advice : ops::advise(campaign_, folders_, run, logs)) {
      fmt::print("\n");
      if (!advice.blind.empty())
        fmt::print("In {}, what {} writes cannot be seen, so globs must name it.\n", advice.section,
                   printable(advice.blind));
      if (!advice.undeclared.empty())
        fmt::print("{} writes files that it does not seal: {}\n", advice.section,
                   printable(runner::some_of(advice.undeclared)));
      if (!advice.seal.empty())
        fmt::print("Put this in the section {}, beside any keys that its SEAL has:\n    SEAL: {}\n", advice.section,
                   advice.seal);
    }
  }

  const Campaign& campaign_;
  ops::TrialPlan plan_;
  ops::TrialFolders folders_;
};

int certify(CertifyArguments arguments) {
  if (is_run_directory(arguments.workflow))
    throw UserError("{} is a run directory. Name the workflow's own file.", arguments.workflow);
  if (arguments.run_dir.empty())
    arguments.run_dir = Reading(arguments, Reading::Purpose::shape).source().tree.text_at("DEFAULT.EXPID") + "-certify";
  Reading reading(arguments, Reading::Purpose::run);
  auto source = reading.source();
  const auto folder = source.run_dir;
  if (fs::exists(folder) && !fs::is_empty(folder))
    throw UserError("{} is not empty. Give --run-dir a new folder.{}", shell_quote(workflow::shown_path(folder)),
                    fs::exists(folder / "trial")
                        ? " An earlier trial has left this one, with your files as it found them in trial/found."
                        : "");
  ops::make_harmless(source);
  const auto campaign = reading.campaign(std::move(source));
  reading.show_problems();
  require_slurm(*campaign);
  ops::require_folders_unused(*campaign);
  Certification certification(*campaign, arguments);
  certification.tell_cost();
  if (!arguments.is_agreed && can_ask() && !ask("Run it?")) return kWorkFailed;
  std::signal(SIGPIPE, SIG_IGN);
  host::make_private_folder(folder);
  const auto tidy = [&] {
    // Keep the folder if a run is left in it: the user's files may not have been put back from there.
    if (!arguments.keeps && host::list_folder(folder).size() <= 1) return static_cast<void>(fs::remove_all(folder));
    fmt::print(stderr, "stint: the trial's runs and files are in {}\n",
               shell_quote(workflow::shown_path(folder / "trial")));
  };
  try {
    const bool holds = certification.run();
    tidy();
    return holds ? kDone : kWorkFailed;
  } catch (const std::exception&) {
    tidy();
    throw;
  }
}

}  // namespace

void add_certify_commands(Command& stint) {
  auto command = stint.add("certify", "Try whether a model repeats itself, and survives kills with the same bytes",
                           "It runs the first chunks of one member three times, and puts the folders back.\nExit "
                           "status: 0 if both hold, and else 1.\nExample: stint certify workflow.yml --chunks 2");
  auto& arguments = command.does<CertifyArguments>(certify);
  arguments.add_to(command, "The trial's own folder (default: EXPID-certify, here)");
  command.option("--member", "NAME", arguments.member, "The member to try (default: the first)")
      .number("--chunks", arguments.chunks, 1, "How many chunks to run (default: 3)")
      .flag("-y,--yes", arguments.is_agreed, "Do not ask after stating the cost")
      .flag("--keep", arguments.keeps, "Keep each run's logs and files");

  auto comparing = stint.add("diff", "Hold two campaigns' seals against each other",
                             "It names the first job and file at which they part.\nExit status: 0 if the seals agree, "
                             "1 if not, and 2 if there are none.\nExample: stint diff control-run repeated-run");
  auto& compared = comparing.does<DiffArguments>(diff);
  comparing.argument("RUN", compared.first, "A run directory")
      .argument("OTHER", compared.second, "The run directory of the other campaign")
      .json_flag(compared.as_json);
}

}  // namespace stint::cli
