#include "engine/ops/rerun_inputs.hpp"

#include "base/paths.hpp"
#include "engine/campaign/readers.hpp"
#include "engine/journal/ledger.hpp"
#include "engine/ops/machines.hpp"
#include "engine/runner/calls/fetching.hpp"

namespace stint::ops {
namespace {

using graph::JobId;
using journal::FileRecord;
using runner::Need;
using runner::Supply;

struct Input {
  Need need;
  JobId job;
  std::optional<JobId> maker;
};

// Lists what the jobs need of those that do not run again.
class InputList {
 public:
  InputList(const Campaign& campaign, std::vector<JobId> jobs)
      : campaign_(campaign),
        graph_(campaign.graph),
        ledger_(here_, campaign.layout),
        redone_(jobs.begin(), jobs.end()) {
    std::ranges::sort(jobs, {}, [&](JobId job) { return rank(job); });
    for (const JobId job : jobs) {
      const auto history = campaign.declares(job).files() ? ledger_.read(graph_.name(job)) : journal::JobRecord{};
      for (const auto& file : own_files(job)) {
        if (!history.passes_on(seal_of(job), file)) displaced_.insert(file.path);
      }
    }
    for (const JobId job : jobs) {
      if (!campaign.declares(job).only_archives) add_job(job);
      for (const auto& file : own_files(job)) remade_.insert(file.path);
    }
  }

  // Adds the unsealed files that archive jobs have purged, since any job of the member may have read them.
  void add_unsealed_files() {
    std::map<std::pair<int, int>, JobId> members;
    for (const JobId job : redone_) {
      if (!campaign_.declares(job).only_archives)
        members.try_emplace({graph_.place(job).date, graph_.place(job).member}, job);
    }
    for (std::size_t section = 0; section < campaign_.workflow.sections.size(); ++section) {
      for (JobId store = graph_.section_begin(section);
           store < graph_.section_end(section) && campaign_.declares(store).purges; ++store) {
        const auto purged = ledger_.read(graph_.name(store)).purged_unsealed;
        if (!purged || end_of_host(purged->from) || std::ranges::none_of(members, [&](const auto& member) {
              return share_member(graph_.place(member.second), graph_.place(store));
            }))
          continue;
        for (const auto& [name, hash] : purged->files) {
          const FileRecord file{.path = host::Path(purged->from) / name, .sha256 = hash};
          if (displaced_.contains(file.path)) continue;
          inputs.push_back({{.file = file,
                             .kind = Need::Kind::optional,
                             .archived = {{purged->to, purged->ssh_config, name, purged->via}}},
                            store});
        }
      }
    }
  }

  std::vector<Input> inputs;

 private:
  [[nodiscard]] plan::State::Rank rank(JobId job) const { return {graph_.depth(job), job}; }

  // The job's seal, or else the one that was last withdrawn.
  const journal::Seal& seal_of(JobId job) {
    const auto [entry, is_new] = seals_.try_emplace(job);
    if (!is_new) return entry->second;
    const auto history = ledger_.read(graph_.name(job));
    if (!history.seal && std::ranges::any_of(history.since_last_seal(), &journal::Attempt::has_started_script))
      at_work_.insert(job);
    if (!history.seal && history.withdrawal && history.withdrawal->must_rerun) revoked_.insert(job);
    return entry->second = history.seal.value_or(history.withdrawal.value_or(journal::Withdrawal{}).seal);
  }

  // A job without a SEAL seals what it changes of other jobs' files, and a rerun leaves that in place.
  std::span<const FileRecord> own_files(JobId job) {
    return campaign_.declares(job).files() ? seal_of(job).snapshot.files : std::span<const FileRecord>();
  }

  bool will_run(JobId job) {
    seal_of(job);
    return redone_.contains(job) || revoked_.contains(job);
  }

  // A job's inputs, by the newest seal of each path.
  struct SealedFile {
    JobId maker = 0;
    FileRecord file;
    Need::Kind kind = Need::Kind::exact;
  };
  using Sealed = std::map<std::string, SealedFile>;

  // Whether the job surely needs a file that SEAL: auto has sealed: it has removed the file, or it is next in the
  // maker's lane and does not write that file itself.
  bool needs_unlisted(JobId job, JobId maker, const std::string& path) {
    const auto& own = seal_of(job).snapshot;
    return std::ranges::binary_search(own.removed, path) ||
           (campaign_.lanes().previous(job) == maker && find_file(own.files, path) == nullptr);
  }

  Sealed sealed_inputs(JobId job) {
    const auto& own = campaign_.declares(job);
    std::map<plan::State::Rank, journal::Guard> guards;
    // It may read further ancestors' outputs too, but no runner would miss those.
    if (own.reads && takes_files_away_) {
      for (const JobId ancestor : recent_ancestors(graph_, job)) guards[rank(ancestor)];
    }
    for (const auto& parent : graph_.parents(job)) guards[rank(parent.job)] = guard_of(campaign_, job, parent.job);
    if (const auto previous = campaign_.lanes().previous(job)) guards[rank(*previous)].restarts = own.restarts;
    Sealed sealed;
    for (const auto& [place, guard] : guards) {
      const JobId maker = place.second;
      if (will_run(maker) || campaign_.site_of(maker) != campaign_.site_of(job)) continue;
      for (const auto& file : seal_of(maker).snapshot.files) {
        const auto earlier = sealed.find(file.path);
        const bool is_guarded = (earlier != sealed.end() && earlier->second.kind == Need::Kind::exact) ||
                                (file.is_auto      ? needs_unlisted(job, maker, file.path)
                                 : file.is_restart ? guard.restarts
                                                   : guard.outputs);
        const bool is_grown =
            displaced_.contains(file.path) && find_file(seal_of(job).snapshot.files, file.path) != nullptr;
        if (is_guarded || is_grown || ((file.is_auto || !file.is_restart) && own.reads) || earlier != sealed.end())
          sealed[file.path] = {maker, file,
                               is_guarded ? Need::Kind::exact
                               : is_grown ? Need::Kind::if_grown
                                          : Need::Kind::optional};
      }
    }
    for (const JobId maker : own.consumes ? makers_of(campaign_, job) : std::vector<JobId>{}) {
      for (const auto& file : will_run(maker) ? std::span<const FileRecord>() : seal_of(maker).snapshot.files) {
        if (!file.is_state && std::ranges::count(consumers_of(maker, file), job) > 0)
          sealed[file.path] = {maker, file, Need::Kind::exact};
      }
    }
    return sealed;
  }

  // As its runner would, it misses no output that an ancestor has consumed, and a model misses none at all.
  bool does_without(JobId job, const SealedFile& input) {
    const auto consumers = consumers_of(input.maker, input.file);
    if (consumers.empty() || std::ranges::count(consumers, job) > 0) return false;
    if (input.file.is_restart) return input.file.is_state;
    return campaign_.declares(job).restarts || graph_.section_of(input.maker) == graph_.section_of(job) ||
           std::ranges::any_of(consumers, [&](JobId consumer) {
             return rank(consumer) < rank(job) && are_in_order(graph_, consumer, job, Edges::after_end);
           });
  }

  void add_job(JobId job) {
    auto sealed = sealed_inputs(job);
    const auto& seal = seal_of(job);
    const bool is_first =
        std::ranges::none_of(graph_.parents(job), [&](const auto& link) { return redone_.contains(link.job); });
    const auto before = ledger_.read(graph_.name(job)).worker_of(seal).before.value_or(journal::Snapshot{});
    // What it has changed in place, and kept a copy of.
    for (const auto& file : before.files) {
      const auto* after = find_file(seal.snapshot.files, file.path);
      if (file.sha256.empty() || after == nullptr || after->sha256 == file.sha256) continue;
      const auto other = sealed.extract(file.path);
      add(job, other ? std::optional(other.mapped().maker) : std::nullopt, file, Need::Kind::exact);
    }
    for (const auto& [path, input] : sealed) {
      if (!does_without(job, input) && add(job, input.maker, input.file, input.kind) && input.file.is_auto)
        add_moved_copies(inputs.back().need, job, 0);
    }
    // Parents that run again may make these anew.
    for (const auto& file : is_first ? before.inputs : std::vector<FileRecord>{}) {
      if (add(job, std::nullopt, file, Need::Kind::exact)) add_moved_copies(inputs.back().need, job, 0);
    }
    for (const auto& file : is_first ? seal.snapshot.inputs : std::vector<FileRecord>{})
      add(job, std::nullopt, file, Need::Kind::any);
  }

  bool add(JobId job, std::optional<JobId> maker, const FileRecord& file, Need::Kind kind) {
    // Its runner makes a link again from the record alone.
    if (!file.link.empty() || remade_.contains(file.path)) return false;
    const auto kept = journal::Aside{aside_dir(job)}.kept(graph_.name(job));
    Need need{
        .file = file, .kind = kind, .kept_copy = kept / file.sha256, .is_displaced = displaced_.contains(file.path)};
    need.has_rollback = at_work_.contains(job);
    if (!listed_.emplace(file.path, file.sha256, kind, need.is_displaced ? job : 0).second) return false;
    if (need.is_displaced) need.copies.push_back(file.path);
    // Only the job that overwrites a file copies it.
    if (const auto next = campaign_.lanes().next(job))
      need.copies.push_back(journal::Aside{aside_dir(job)}.kept(graph_.name(*next)) / file.sha256);
    if (maker) add_copies(need, *maker, file, 0);
    inputs.push_back({std::move(need), job, maker});
    return true;
  }

  // Where else the file that `holder` has sealed may be.
  void add_copies(Need& need, JobId holder, const FileRecord& file, int moves) {
    const auto [purges, is_new] = purges_.try_emplace(holder);
    if (is_new && takes_files_away_) purges->second = ledger_.read(graph_.name(holder)).purged();
    for (const auto& purged : purges->second) {
      if (const auto name = purged.name_of(file.path))
        need.archived = {purged.to, purged.ssh_config, *name, purged.via};
    }
    for (const JobId consumer : consumers_of(holder, file)) add_moved_copies(need, consumer, moves);
  }

  void add_moved_copies(Need& need, JobId consumer, int moves) {
    constexpr int kMostMoves = 8;
    const auto files = campaign_.files(consumer);
    const journal::Aside aside{files.aside_dir};
    const auto name = graph_.name(consumer);
    const auto& seal = seal_of(consumer);
    need.copies.push_back(aside.consumed(name) / need.file.sha256);
    for (const auto& file : seal.snapshot.files) {
      if (file.sha256 != need.file.sha256) continue;
      need.copies.insert(need.copies.end(),
                         {file.path, aside.quarantined(name, seal.attempt, file.path, files.work_dir)});
      if (moves < kMostMoves) add_copies(need, consumer, file, moves + 1);
    }
  }

  std::vector<JobId> consumers_of(JobId maker, const FileRecord& file) {
    const auto [records, is_new] = consumed_.try_emplace(maker);
    if (is_new && takes_files_away_)
      records->second = ledger_.read(graph_.name(maker)).consumed(seal_of(maker).attempt);
    std::vector<JobId> jobs;
    for (const auto& consumed : records->second) {
      if (const auto job = consumed.lists(file.path) ? graph_.find(consumed.by) : std::nullopt) jobs.push_back(*job);
    }
    return jobs;
  }

  const host::Path& aside_dir(JobId job) {
    const auto [entry, is_new] = aside_dirs_.try_emplace(job);
    return is_new ? entry->second = campaign_.files(job).aside_dir : entry->second;
  }

  const Campaign& campaign_;
  const graph::Graph& graph_;
  host::LocalHost here_;
  journal::Ledger ledger_;
  const bool takes_files_away_ = campaign_.archives() || campaign_.consumes();
  std::set<JobId> redone_;
  std::set<JobId> revoked_;  // A repair or an earlier rerun has them run again anyway.
  std::set<JobId> at_work_;
  std::set<std::string> displaced_;  // The paths that the jobs have sealed.
  std::set<std::string> remade_;     // The same, for the jobs that have been gone through.
  std::set<std::tuple<std::string, std::string, Need::Kind, JobId>> listed_;
  std::map<JobId, journal::Seal> seals_;
  std::map<JobId, std::vector<journal::Purged>> purges_;
  std::map<JobId, std::vector<journal::Consumed>> consumed_;
  std::map<JobId, host::Path> aside_dirs_;
};

struct Outcome {
  std::optional<std::pair<Input, Supply>> lacking;
  Strings brought;
};

Outcome fetch(const Campaign& campaign, Machines& machines, const std::vector<Input>& inputs, bool is_dry_run) {
  std::map<std::size_t, std::vector<const Input*>> by_site;
  for (const auto& input : inputs) by_site[campaign.site_of(input.job)].push_back(&input);
  Outcome outcome;
  for (const auto& [site, own] : by_site) {
    std::vector<Need> needs;
    for (const auto* input : own) needs.push_back(input->need);
    const auto supplies =
        runner::supplies_of(machines.run_runner(site, "fetch", runner::fetch_request_text(needs, is_dry_run)));
    for (std::size_t i = 0; i < own.size(); ++i) {
      if (supplies.at(i) > Supply::brought) return {{{*own[i], supplies[i]}}};
      if (supplies[i] == Supply::brought) outcome.brought.push_back(own[i]->need.file.path);
    }
  }
  return outcome;
}

// The nearest job from which a rerun makes the file again, and finds all that it needs.
JobId earliest_needed(const Campaign& campaign, Machines& machines, JobId maker) {
  for (;;) {
    const auto lacking = fetch(campaign, machines, InputList(campaign, {maker}).inputs, true).lacking;
    if (!lacking || !lacking->first.maker) return maker;
    maker = *lacking->first.maker;
  }
}

[[noreturn]] void refuse(OpenRun& run, const Campaign& campaign, Machines& machines, const Input& input,
                         Supply supply) {
  const auto& path = input.need.file.path;
  const auto job = campaign.graph.name(input.job);
  if (!input.maker)
    throw UserError("{} starts from a version of {} that is gone, and that no job has sealed. Put it {}.", job, path,
                    input.need.is_displaced ? "at " + input.need.kept_copy : "back");
  const auto from = campaign.graph.name(earliest_needed(campaign, machines, *input.maker));
  const auto accept = fmt::format("stint accept {} {}", run.shown(), shell_quote(path));
  if (supply == Supply::changed)
    throw UserError("{} starts from {}, which has changed since {} sealed it. Rerun from {}, or keep the change: {}",
                    job, path, campaign.graph.name(*input.maker), from, accept);
  throw UserError(
      "{} starts from a version of {} that is gone, and is no longer kept (see SEAL.KEEP, SEAL.RETAIN, SEAL.CONSUMES "
      "and `stint clean`). Rerun from {}.{}",
      job, path, from,
      input.need.file.is_restart && !input.need.file.is_auto ? "" : " If it does not need that file: " + accept);
}

Strings fetch_or_refuse(OpenRun& run, const Campaign& campaign, const std::vector<JobId>& jobs, bool restores_unsealed,
                        bool is_dry_run) {
  InputList list(campaign, jobs);
  if (restores_unsealed) list.add_unsealed_files();
  // A file that may be any version comes last, since another need may bring it.
  std::ranges::stable_partition(list.inputs, [](const Input& input) { return input.need.kind != Need::Kind::any; });
  Machines machines(campaign);
  auto outcome = fetch(campaign, machines, list.inputs, is_dry_run);
  if (outcome.lacking) refuse(run, campaign, machines, outcome.lacking->first, outcome.lacking->second);
  return std::move(outcome.brought);
}

}  // namespace

void RerunInputs::check() {
  Strings paths;
  try {
    paths = fetch_or_refuse(run_, campaign_, jobs_, restores_unsealed, true);
  } catch (const host::Unreachable& error) {
    fmt::print(stderr, "stint: warning: cannot look for the files that the jobs start from. {}\n", error.what());
    has_any_to_bring_ = true;  // So bring() looks again, and only a dry run goes on unchecked.
    return;
  }
  has_any_to_bring_ = !paths.empty();
  if (has_any_to_bring_)
    fmt::print(stderr,
               "stint: the jobs need {} that {} archived, moved or changed, such as {}. {} brought back first.\n",
               count_of(std::ssize(paths), "file"), paths.size() == 1 ? "was" : "were", printable(paths[0]),
               paths.size() == 1 ? "It is" : "They are");
}

void RerunInputs::bring() {
  try {
    if (has_any_to_bring_) fetch_or_refuse(run_, campaign_, jobs_, restores_unsealed, false);
  } catch (const Failure& error) {
    throw Failure("no job was reset, since an input cannot be brought back: {}", error.what());
  }
}

}  // namespace stint::ops
