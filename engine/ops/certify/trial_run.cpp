#include "engine/ops/certify/trial_run.hpp"

#include <sys/stat.h>

#include <csignal>
#include <thread>

#include "base/paths.hpp"
#include "engine/campaign/run_directory.hpp"
#include "engine/campaign/state_folder.hpp"
#include "engine/daemon/loop.hpp"
#include "engine/ops/folder_claims.hpp"
#include "engine/ops/request.hpp"
#include "engine/runner/tracking/folders.hpp"
#include "engine/runner/tracking/tracking.hpp"
#include "host/process.hpp"
#include "transfer/sha256.hpp"

namespace stint::ops {
namespace {

namespace fs = std::filesystem;
using Say = std::function<void(const std::string&)>;

daemon::Standing drive(const journal::Layout& layout, const Say& say) {
  auto campaign = frozen_campaign(layout);
  const auto lease = journal::Lease::acquire(layout, campaign->config.heartbeat_seconds);
  daemon::Links links(*campaign, remote::Logins::unattended, "");
  const auto show = [&](const store::Event& event, const plan::Counts& /*counts*/) {
    if (event.kind == "completed" || event.kind == "notice")
      say(event.kind == "completed" ? event.job + " is done" : event.text);
  };
  return daemon::run_loop(std::move(campaign), *lease, links,
                          {.resumes = true, .on_event = show, .on_alarm = say, .awaits_release = false});
}

// Nothing may write any more when the folders are put back.
void end_jobs(const journal::Layout& layout) {
  OpenRun run(layout.root);
  send(run, {.verb = journal::Verb::stop, .ends_running = true});
  host::LocalHost host;
  while (!host::processes_marked("STINT_RUN_DIR=" + layout.root.string()).empty() ||
         (host::find_program("squeue") && !slurm::Client(host).jobs_started_in(layout.root / "slots").empty()))
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
}

class Gathering {
 public:
  Gathering(const Campaign& campaign, TrialRun& run)
      : campaign_(campaign), ledger_(host_, campaign.layout), run_(run) {}

  void add(JobId id) {
    auto& job = run_.jobs.emplace_back(TrialRun::Job{campaign_.graph.name(id), id});
    const auto record = ledger_.read(job.name);
    const auto files = campaign_.files(id);
    runner::CampaignFolders folders({.root_dir = files.root_dir, .work_dir = files.work_dir, .files = files.rules});
    log_dirs_.insert(real_path(files.log_dir));
    for (const auto& attempt : record.attempts) {
      const auto ending = attempt.ending.value_or(journal::Ending{.ended = host::now()});
      run_.kills += ending.outcome == journal::Outcome::timeout && ending.is_free ? 1 : 0;
      const auto tracking = journal::Aside{files.aside_dir}.tracking(job.name, attempt.number);
      const runner::WriteLog log(tracking);
      for (const auto& [path, met] : log.paths) {
        if (met.kind == kOriginal && !folders.contains(path)) {
          moved_in_.try_emplace(path, met.inode, tracking / "kept" / std::to_string(met.inode.number));
        } else {
          (met.kind == kNew || met.kind == kOriginal ? touched_ : outside_).insert(path);
        }
      }
      const auto writes = attempt.writes.value_or(journal::Writes{.blind = files.rules.is_tracked ? "" : "the job"});
      if (!writes.blind.empty()) job.blind = writes.blind;
      if (!job.blind.empty() || (!attempt.writes && !log.paths.empty() && !log.blind.empty()))
        blind_times_.push_back({run_.jobs.size() - 1, attempt.claim.started, ending.ended});
      for (const auto* paths : {&writes.paths, &writes.shared, &writes.young}) {
        for (const auto& path : *paths) job.written.insert(folders.real(path));
      }
      for (const auto& path : writes.elsewhere) outside_.insert(path);
    }
    for (const auto& file : record.seal.value_or(journal::Seal{}).snapshot.files)
      job.sealed[folders.real(file.path)] = file;
    touched_.insert(job.written.begin(), job.written.end());
    for (const auto& [path, file] : job.sealed) touched_.insert(path);
    folders_.push_back(std::move(folders));
    if (!record.seal && run_.failed_job.empty()) note_failure(job.name, record);
  }

  // The changes that are the trial's.
  Strings own_of(Strings changes) {
    const auto is_owned = [&](const std::string& path) {
      const auto now = runner::inode_at(path);
      const bool is_in_run = path_below(path, campaign_.layout.root).has_value();
      // A folder goes only if it is empty, and a file that comes back costs nobody anything.
      if (TrialFolders::is_stints(path) || touched_.contains(path) || !now || S_ISDIR(now->mode) || is_ignored(path) ||
          is_in_log_dir(path))
        return true;
      const Time changed = now->changed_ns / 1'000'000;
      const auto blind = std::ranges::find_if(blind_times_, [&](const Span& span) {
        return span.from - kSecond / 50 <= changed && changed <= span.to + kSecond / 50;
      });
      if (blind == blind_times_.end()) return is_in_run;
      run_.jobs[blind->job].written.insert(path);
      run_.jobs[blind->job].unseen.insert(path);
      return true;
    };
    std::erase_if(changes, [&](const std::string& path) {
      if (!is_owned(path)) run_.strangers.push_back(path);
      return !run_.strangers.empty() && run_.strangers.back() == path;
    });
    return changes;
  }

  // Returns the files that the jobs have moved in from elsewhere, and that cannot be taken back there.
  [[nodiscard]] Strings take_back_moved_files() const {
    Strings lost;
    for (const auto& [path, known] : moved_in_) {
      const auto& [was, copy] = known;
      if (runner::inode_at(path)) continue;
      if (S_ISDIR(was.mode) || runner::inode_at(copy)) {
        TrialFolders::put_back(path, was, copy);
      } else {
        lost.push_back(path);
      }
    }
    return lost;
  }

  void note_ends(const Strings& own) {
    for (const auto& path : own) {
      const auto now = runner::inode_at(path);
      // A person may have removed it.
      const bool may_be_anothers = is_in_log_dir(path) || (!now && blind_times_.empty());
      if (TrialFolders::is_stints(path) || is_ignored(path) || (may_be_anothers && !touched_.contains(path)) ||
          (now && !S_ISREG(now->mode) && !S_ISLNK(now->mode)))
        continue;
      run_.hashes[path] = !now                 ? ""
                          : S_ISLNK(now->mode) ? "-> " + host::link_of(path)
                                               : transfer::sha256_of_start(path, now->size);
    }
    for (const auto& path : outside_) {
      if (const auto now = host::stamp_of(path); now && !touched_.contains(path)) run_.elsewhere[path] = now->size;
    }
  }

 private:
  struct Span {
    std::size_t job;
    Time from;
    Time to;
  };

  bool is_ignored(const std::string& path) {
    return std::ranges::any_of(folders_, [&](runner::CampaignFolders& each) { return each.is_ignored(path); });
  }

  [[nodiscard]] bool is_in_log_dir(const std::string& path) const {
    return log_dirs_.contains(host::Path(path).parent_path());
  }

  void note_failure(const std::string& job, const journal::JobRecord& record) {
    run_.failed_job = job;
    const auto& last = record.last_attempt();
    run_.failure = record.verdict ? record.verdict->cause : last.ending ? last.ending->detail : "it did not run";
    if (last.number > 0) run_.failure += "\n    " + replace_all(ledger_.log_tail(job, last.number, 12), "\n", "\n    ");
  }

  const Campaign& campaign_;
  host::LocalHost host_;
  journal::Ledger ledger_;
  TrialRun& run_;
  std::vector<runner::CampaignFolders> folders_;
  std::vector<Span> blind_times_;
  std::set<std::string> touched_;
  std::set<std::string> outside_;
  std::map<std::string, std::pair<runner::Inode, host::Path>> moved_in_;  // Each with its copy.
  std::set<host::Path> log_dirs_;
};

}  // namespace

TrialRun run_trial(workflow::Source source, const TrialPlan& plan, const TrialFolders& folders, const std::string& name,
                   const Say& say) {
  workflow::Diagnostics already_shown;
  const Campaign campaign(std::move(source), already_shown);
  const auto& layout = campaign.layout;
  TrialRun run{.copies = folders.store / name / "files"};
  std::exception_ptr error;
  try {
    claim_folders(campaign, Claiming::with_files);
    freeze(campaign);
    host::LocalHost host;
    journal::Ledger(host, layout).put_decisions({.held = plan.held});
    run.was_interrupted = drive(layout, say) == daemon::Standing::running;
  } catch (const std::exception&) {
    error = std::current_exception();
  }
  host::before_making_folder = {};  // The loop's guard would take the next run for this one, deleted.
  const auto on_interrupt = std::signal(SIGINT, SIG_IGN);
  if (run.was_interrupted) say("ending the trial's jobs, and putting the folders back");
  if (fs::exists(layout.database())) end_jobs(layout);
  Gathering gathering(campaign, run);
  for (const JobId job : plan.jobs) gathering.add(job);
  // Before anything is tidied away. The run stays where it is.
  if (const auto lost = gathering.take_back_moved_files(); !lost.empty())
    throw Failure("the trial has moved {} into its folders, and has no copy to put back. Nothing has been tidied away.",
                  runner::some_of(lost));
  release_folders(campaign);
  const auto own = gathering.own_of(folders.changes());
  gathering.note_ends(own);
  folders.put_back(own, run.copies);
  folders.remove_new_roots();
  for (const auto& entry : host::list_folder(layout.root)) {
    if (layout.root / entry == folders.store) continue;
    host::make_folder(folders.store / name / "run");
    fs::rename(layout.root / entry, folders.store / name / "run" / entry);
  }
  if (const auto copy = second_copy_of(layout); !copy.empty()) fs::remove_all(copy);
  std::signal(SIGINT, on_interrupt);
  if (error) std::rethrow_exception(error);
  return run;
}

}  // namespace stint::ops
