#include "engine/daemon/archive_order.hpp"

#include <ranges>

#include "engine/daemon/readers.hpp"
#include "support/paths.hpp"

namespace stint::daemon {
namespace {

using graph::Place;

constexpr std::size_t kMostUnfinished = 256;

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

void add_unfinished(const Campaign& campaign, const plan::State& state, JobId job, const std::vector<JobId>& of_member,
                    records::ArchiveOrder& order) {
  const auto& graph = campaign.graph;
  // What waits for a whole member's archive cannot expect its files. A later chunk can.
  auto later = graph.place(job).chunk == Place::kNone ? graph.with_descendants({job}) : std::vector{job};
  std::ranges::sort(later);
  for (const JobId other : of_member) {
    const bool is_earlier_archive = other < job && graph.section_of(other) == graph.section_of(job);
    if (state.is_done(other) || is_earlier_archive || std::ranges::binary_search(later, other)) continue;
    order.has_more_unfinished = order.unfinished.size() == kMostUnfinished;
    if (order.has_more_unfinished) return;
    order.unfinished.push_back(graph.name(other));
  }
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

bool is_same_member(const Place& one, const Place& other) {
  return one.date == other.date && one.member == other.member;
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

}  // namespace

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

records::ArchiveOrder make_archive_order(const Campaign& campaign, const plan::State& state, JobId job,
                                         const workflow::Archive& archive) {
  const auto& graph = campaign.graph;
  const auto own = graph.place(job);
  records::ArchiveOrder order{.from = archive.from,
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
  order.member_prefix = order.group.substr(0, order.group.size() - campaign.workflow.sections[own.section].name.size());
  if (const auto colon = end_of_host(order.from); archive.staged && colon)
    order.far_folder = order.from.substr(*colon + 1);
  auto sources = archived_jobs(campaign, job, archive);
  // Only a member's last archive job purges files that seem to have no seal, so it must know every seal.
  const bool is_last = job + 1 == graph.section_end(own.section) || !is_same_member(own, graph.place(job + 1));
  order.has_more_unfinished = !is_last;
  if (is_last && !order.only_sealed) {
    const auto of_member = jobs_of_member(graph, own);
    add_unfinished(campaign, state, job, of_member, order);
    std::ranges::copy_if(of_member, std::back_inserter(sources),
                         [&](JobId other) { return campaign.declares(other).files(); });
  }
  std::ranges::sort(sources, {}, [&](JobId source) { return state.rank(source); });
  sources.erase(std::ranges::unique(sources).begin(), sources.end());
  for (const JobId source : sources) {
    const auto successor = successor_of(campaign, source);
    const bool is_guarded =
        graph.place(source).chunk == own.chunk && std::ranges::count(graph.parents(job), source, &graph::Link::job) > 0;
    order.sources.push_back(
        {graph.name(source), successor ? graph.name(*successor) : "",
         order.purge ? names_to_await(campaign, state, job, readers_of(campaign, source, own.section)) : Strings{},
         order.only_sealed || is_guarded});
  }
  return order;
}

}  // namespace stint::daemon
