#include "engine/campaign/archive_order.hpp"

#include <ranges>

#include "base/paths.hpp"
#include "engine/campaign/readers.hpp"

namespace stint {
namespace {

using graph::Place;

// Those of its date and member, and those that all members share.
std::vector<JobId> jobs_of_member(const graph::Graph& graph, const Place& own) {
  std::vector<JobId> jobs;
  for (std::size_t section = 0; section < graph.workflow().sections.size(); ++section) {
    const auto key_of = [&](const Place& place, const Place& other) {
      return std::pair(other.date == Place::kNone ? Place::kNone : place.date,
                       other.member == Place::kNone ? Place::kNone : place.member);
    };
    const auto is_before = [&](JobId job) {
      const auto place = graph.place(job);
      return key_of(place, own) < key_of(own, place);
    };
    const auto is_not_after = [&](JobId job) {
      const auto place = graph.place(job);
      return key_of(place, own) <= key_of(own, place);
    };
    const auto ids = std::views::iota(graph.section_begin(section), graph.section_end(section));
    const auto first = std::ranges::partition_point(ids, is_before);
    jobs.insert(jobs.end(), first, std::ranges::partition_point(ids, is_not_after));
  }
  return jobs;
}

// The job whose seal makes this one's restarts old: the next in its lane, or the first chunk after an initial state.
std::optional<JobId> successor_of(const Campaign& campaign, JobId job) {
  const auto& graph = campaign.graph;
  if (campaign.lanes().next(job) || graph.place(job).chunk != Place::kNone) return campaign.lanes().next(job);
  for (const auto& child : graph.children(job)) {
    if (campaign.declares(child.job).restarts && graph.place(child.job).chunk != Place::kNone) return child.job;
  }
  return std::nullopt;
}

// Also those that have finished, since they may be run again before the purge.
Strings jobs_before_purge(const Campaign& campaign, const plan::State& state, JobId job,
                          const std::vector<JobId>& of_member) {
  const auto& graph = campaign.graph;
  // The descendants of a whole member's archive job cannot expect the files to stay. Those of a chunk's archive job
  // can.
  auto later = graph.place(job).chunk == Place::kNone ? graph.with_descendants({job}) : std::vector{job};
  std::ranges::sort(later);
  Strings names;
  for (const JobId other : of_member) {
    const bool is_earlier_archive = other < job && graph.section_of(other) == graph.section_of(job);
    const bool has_no_seal_here = state.of(other) == plan::JobState::skipped ||
                                  (state.is_done(other) && campaign.site_of(other) != campaign.site_of(job));
    if (!has_no_seal_here && !is_earlier_archive && !std::ranges::binary_search(later, other))
      names.push_back(graph.name(other));
  }
  return names;
}

// The jobs whose files are this one's to take.
std::vector<JobId> archived_jobs(const Campaign& campaign, JobId job, const workflow::Archive& archive) {
  const auto& graph = campaign.graph;
  auto jobs = recent_ancestors(graph, job);
  std::erase_if(jobs, [&](JobId each) {
    return archive.sealed.empty() ? !campaign.declares(each).files()
                                  : std::ranges::count(archive.sealed, graph.section_of(each)) == 0;
  });
  return jobs;
}

// One member's job knows nothing of what the others still write or read, or have archived.
void check_folders_apart(const Campaign& campaign, std::size_t section, workflow::Diagnostics& diagnostics) {
  constexpr std::size_t kMostCompared = 2000;
  const auto& graph = campaign.graph;
  std::multimap<std::filesystem::path, JobId> folders;
  std::map<std::filesystem::path, std::filesystem::path> sources;
  workflow::Archive archive;
  for (JobId job = graph.section_begin(section); job < graph.section_end(section) && folders.size() < kMostCompared;
       ++job) {
    if (job > graph.section_begin(section) && is_same_member(graph.place(job), graph.place(job - 1))) continue;
    archive = campaign.files(job).archive.value_or(workflow::Archive{});
    folders.emplace(archive.from, job);
    if (sources.emplace(archive.to, archive.from).first->second == archive.from) continue;
    diagnostics.warn(campaign.workflow.sections[section].keys->get("ARCHIVE.TO")->where,
                     "several members' folders go into one TO, where files of the same name replace each other. Put "
                     "%SDATE% and %MEMBER% in it.");
  }
  if (!archive.purge || !archive.sealed.empty()) return;
  const auto pair = std::ranges::adjacent_find(
      folders, [](const auto& outer, const auto& inner) { return path_below(inner.first, outer.first).has_value(); });
  if (pair == folders.end()) return;
  diagnostics.error(campaign.workflow.sections[section].keys->get("ARCHIVE.FROM")->where,
                    "{} would purge {}, which holds the files of {} too. Give each date and member a folder of its "
                    "own, or use SEALED.",
                    graph.name(pair->second), pair->first.string(), graph.name(std::next(pair)->second));
}

// Pushes do not wait for the jobs that read the ones before.
void check_pushes_apart(const Campaign& campaign, std::size_t section, workflow::Diagnostics& diagnostics) {
  constexpr JobId kMostCompared = 2000;
  const auto& graph = campaign.graph;
  const JobId begin = graph.section_begin(section);
  const JobId end = graph.section_end(section);
  std::map<std::filesystem::path, std::filesystem::path> sources;
  for (JobId job = begin; job < end; job += job < begin + 2 ? 1 : (end - begin) / kMostCompared + 1) {
    const auto push = campaign.files(job).archive.value_or(workflow::Archive{});
    if (const auto& other = sources.emplace(push.to, push.from).first->second; other != push.from)
      return diagnostics.error(campaign.workflow.sections[section].keys->get("ARCHIVE.TO")->where,
                               "both {} and {} would go into {}, so a job could read another's input. Give TO the "
                               "placeholders that FROM has.",
                               other.string(), push.from.string(), push.to.string());
  }
}

struct Role {
  bool is_awaited = false;
  bool only_renews = false;
};

// The jobs whose seals it goes by: those whose files it takes, and those that may have sealed one of them anew.
std::map<plan::State::Rank, Role> sources_of(const Campaign& campaign, const plan::State& state, JobId job,
                                             const workflow::Archive& archive, const std::vector<JobId>& of_member) {
  const auto& graph = campaign.graph;
  std::map<plan::State::Rank, Role> sources;
  const auto add = [&](const std::vector<JobId>& jobs, Role role) {
    for (const JobId each : jobs) {
      if (each == job || (campaign.declares(each).only_archives && !campaign.declares(each).files())) continue;
      // A job without a SEAL seals only those of its ancestors' files that it changes.
      if (!campaign.declares(each).files()) {
        sources.try_emplace(state.rank(each), Role{.only_renews = true});
        continue;
      }
      // The seals of another machine's jobs are there only for a STAGE that fetches their files.
      const bool has_seal_here = campaign.site_of(each) == campaign.site_of(job) || archive.is_pull;
      const bool will_have_seal =
          state.of(each) == plan::JobState::completed || (role.is_awaited && state.of(each) <= plan::JobState::queued);
      sources.try_emplace(state.rank(each), Role{has_seal_here && will_have_seal, role.only_renews});
    }
  };
  const auto taken = archived_jobs(campaign, job, archive);
  add(taken, {.is_awaited = true});
  add(of_member, {});
  add(recent_ancestors(graph, job), {.only_renews = true});
  for (const JobId each : of_member.empty() ? taken : std::vector<JobId>{}) {
    auto beside = near_readers_of(campaign, each, graph.section_of(job));
    std::erase_if(beside, [&](JobId other) { return graph.place(other).chunk != graph.place(each).chunk; });
    add(beside, {.only_renews = true});
  }
  return sources;
}

}  // namespace

void check_purges(const Campaign& campaign, workflow::Diagnostics& diagnostics) {
  const auto& graph = campaign.graph;
  const auto& sections = campaign.workflow.sections;
  for (std::size_t section = 0; section < sections.size(); ++section) {
    JobId last = graph.section_begin(section);
    if (last == graph.section_end(section) || !campaign.declares(last).purges) continue;
    while (last + 1 < graph.section_end(section) && is_same_member(graph.place(last), graph.place(last + 1))) ++last;
    // A file that the member's last archive job cannot purge is never purged.
    std::set<std::size_t> seen;
    for (const JobId source :
         archived_jobs(campaign, last, campaign.files(last).archive.value_or(workflow::Archive{}))) {
      if (!seen.insert(graph.section_of(source)).second) continue;
      std::set<std::size_t> reading;
      for (const JobId reader : readers_of(campaign, source, section)) {
        const bool ends_first =
            are_in_order(graph, reader, last, Edges::after_end) && graph.depth(reader) < graph.depth(last);
        if (ends_first || !reading.insert(graph.section_of(reader)).second) continue;
        const auto& name = sections[graph.section_of(reader)].name;
        const bool is_after = are_in_order(graph, reader, last, Edges::after_end);
        diagnostics.warn(
            sections[section].keys->get("ARCHIVE.PURGE")->key_where,
            "{0} may read the files of {1}, so {2} {3}. {4} set SEAL.READS: false in {0} if it reads none.", name,
            sections[graph.section_of(source)].name, sections[section].name,
            is_after ? "never purges them" : "leaves them in place if it ends first",
            is_after ? fmt::format("Let {} come first, or", name)
                     : fmt::format("Add {} to its DEPENDENCIES, or", name));
      }
    }
  }
}

void check_archive(const Campaign& campaign, std::size_t section, workflow::Diagnostics& diagnostics) {
  const auto& graph = campaign.graph;
  const auto archive = campaign.files(graph.section_begin(section)).archive.value_or(workflow::Archive{});
  if (archive.staged && !archive.is_pull) return check_pushes_apart(campaign, section, diagnostics);
  check_folders_apart(campaign, section, diagnostics);
  if (archive.sealed.empty()) return;
  std::set<std::size_t> reached;
  for (const JobId job : {graph.section_begin(section), graph.section_end(section) - 1}) {
    for (const JobId source : archived_jobs(campaign, job, archive)) reached.insert(graph.section_of(source));
  }
  const auto& sections = campaign.workflow.sections;
  for (const auto named : archive.sealed) {
    if (reached.contains(named)) continue;
    diagnostics.error(sections[section].keys->get("ARCHIVE.SEALED")->where,
                      "{} does not wait for {}, so it would find none of its files. Add it to DEPENDENCIES.",
                      sections[section].name, sections[named].name);
  }
}

journal::ArchiveOrder make_archive_order(const Campaign& campaign, const plan::State& state, JobId job,
                                         const workflow::Archive& archive) {
  const auto& graph = campaign.graph;
  const auto own = graph.place(job);
  journal::ArchiveOrder order{.from = archive.from,
                              .to = archive.to,
                              .purge = archive.purge,
                              .bandwidth = archive.bandwidth,
                              .exclude = archive.exclude,
                              .streams = archive.streams,
                              .bundle_bytes = archive.bundle_bytes,
                              .ssh_config = archive.ssh_config,
                              .only_master = archive.only_master,
                              .mounted = archive.mounted,
                              .only_sealed = !archive.sealed.empty(),
                              .purges_newest_restarts = archive.purges_restarts,
                              .group = campaign.workflow.job_name({own.section, own.date, own.member})};
  order.is_stage = archive.staged.has_value();
  order.via = archive.via;
  if (!order.via.empty()) order.via.lists = campaign.sites[campaign.site_of(job)].layout.stores();
  if (const auto colon = end_of_host(order.from); archive.staged && colon)
    order.far_folder = order.from.substr(*colon + 1);
  // Only a member's last archive job purges files that seem to have no seal, so it must know every seal.
  const bool is_last = job + 1 == graph.section_end(own.section) || !is_same_member(own, graph.place(job + 1));
  order.has_more_unfinished = !is_last;
  const auto of_member = is_last && !order.only_sealed ? jobs_of_member(graph, own) : std::vector<JobId>{};
  if (order.purge) order.unfinished = jobs_before_purge(campaign, state, job, of_member);
  for (const auto& [rank, role] : sources_of(campaign, state, job, archive, of_member)) {
    const JobId source = rank.second;
    const auto successor = successor_of(campaign, source);
    order.sources.push_back(
        {graph.name(source), successor ? graph.name(*successor) : "",
         order.purge ? names_to_await(campaign, state, job, readers_of(campaign, source, own.section)) : Strings{},
         role.is_awaited, role.only_renews});
  }
  return order;
}

}  // namespace stint
