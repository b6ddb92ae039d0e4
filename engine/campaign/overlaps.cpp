#include "engine/campaign/overlaps.hpp"

#include <ranges>

#include "engine/campaign/readers.hpp"

namespace stint {
namespace {

using graph::Place;

// Twelve of each, so that fc1* meets fc10*.
std::vector<JobId> sample_of(const graph::Graph& graph, std::size_t section) {
  constexpr JobId kMany = 12;
  const JobId end = graph.section_end(section);
  std::vector<JobId> jobs;
  const auto past = [&](JobId job, const auto& is_alike) {
    const auto ids = std::views::iota(job, end);
    const auto own = graph.place(job);
    return job + static_cast<JobId>(
                     std::ranges::partition_point(ids, [&](JobId other) { return is_alike(own, graph.place(other)); }) -
                     ids.begin());
  };
  JobId job = graph.section_begin(section);
  for (JobId members = 0; job < end && members < kMany; ++members) {
    const JobId next = past(job, is_same_member);
    std::ranges::copy(std::views::iota(job, std::min(next, job + (members == 0 ? kMany : 2))),
                      std::back_inserter(jobs));
    job = next;
  }
  if (job < end) job = past(job, [](const Place& a, const Place& b) { return a.date == b.date; });
  if (job < end) jobs.push_back(job);
  return jobs;
}

}  // namespace

Overlaps::Overlaps(const Campaign& campaign) : campaign_(campaign) {
  const auto& graph = campaign.graph;
  GlobIndex<JobId> sample;
  for (std::size_t section = 0; section < campaign.workflow.sections.size(); ++section) {
    for (const JobId job : sample_of(graph, section)) {
      for (const auto& glob : campaign.declares(job).files() ? campaign.sealed_globs(job) : Strings{}) {
        for (const auto* other : sample.meeting(glob)) {
          const auto pair = std::pair(graph.section_of(other->owner), section);
          if (clashes_.contains(pair) || !may_share(job, glob, *other) ||
              are_in_order(graph, job, other->owner, Edges::plain))
            continue;
          sections_.insert({pair.first, pair.second});
          if (are_in_order(graph, job, other->owner, Edges::after_end)) continue;
          if (glob_covers(other->glob, glob)) clashes_.try_emplace(pair, Clash{other->owner, job, other->glob, glob});
          if (glob_covers(glob, other->glob)) clashes_.try_emplace(pair, Clash{job, other->owner, glob, other->glob});
        }
        sample.add(glob, job);
      }
    }
  }
}

// Globs such as *_atm_* and *_oce_* meet only in theory. Across members, that would make each job every other's rival.
bool Overlaps::may_share(JobId job, const std::string& glob, const GlobIndex<JobId>::Entry& other) const {
  const auto& lanes = campaign_.lanes();
  return lanes.lane_of(job) != lanes.lane_of(other.owner) && campaign_.site_of(job) == campaign_.site_of(other.owner) &&
         (share_member(campaign_.graph.place(job), campaign_.graph.place(other.owner)) ||
          glob_covers(glob, other.glob) || glob_covers(other.glob, glob));
}

void Overlaps::check(workflow::Diagnostics& diagnostics) const {
  const auto& graph = campaign_.graph;
  for (const auto& [sections, clash] : clashes_) {
    const auto section = graph.section_of(clash.wide);
    const auto* seal = campaign_.workflow.sections[section].keys->get("SEAL");
    const auto folder = host::escape_glob(campaign_.files(clash.wide).work_dir.string()) + "/";
    const auto shown = [&](const std::string& glob) {
      return glob.starts_with(folder) && glob != folder ? glob.substr(folder.size()) : glob;
    };
    const auto jobs = fmt::format("{} and {} may run at once", graph.name(clash.wide), graph.name(clash.narrow));
    if (!glob_covers(clash.narrow_glob, clash.wide_glob)) {
      diagnostics.warn(seal->key_where,
                       "{}, and {} also matches the second's {}. stint leaves those files to the second. Narrow the "
                       "first glob.",
                       jobs, shown(clash.wide_glob), shown(clash.narrow_glob));
      continue;
    }
    const auto& rules = campaign_.rules.sections[section];
    const bool take_turns = has_wildcard(clash.wide_glob) && sections.first == sections.second &&
                            (rules.concurrency == 1 || rules.limits.total == 1);
    if (take_turns) continue;
    diagnostics.error(
        seal->key_where,
        "{}, and both seal {}, so each would take the other's files. Put %MEMBER%, %CHUNK% or the like in "
        "it or in WORKDIR, or have one wait for the other.",
        jobs, shown(clash.wide_glob));
  }
}

std::vector<journal::Rival> Overlaps::rivals_of(JobId job, const plan::State& state) const {
  constexpr std::size_t kMostRivals = 256;
  const auto& graph = campaign_.graph;
  if (!sections_.contains(graph.section_of(job))) return {};
  if (!all_globs_) {
    all_globs_.emplace();
    for (const auto section : sections_) {
      for (JobId each = graph.section_begin(section); each < graph.section_end(section); ++each) {
        for (const auto& glob : campaign_.sealed_globs(each)) all_globs_->add(glob, each);
      }
    }
  }
  std::vector<std::pair<const GlobIndex<JobId>::Entry*, bool>> found;
  for (const auto& glob : campaign_.sealed_globs(job)) {
    for (const auto* other : all_globs_->meeting(glob)) {
      const bool is_wider = glob_covers(other->glob, glob);
      const bool is_narrower = glob_covers(glob, other->glob);
      if (may_share(job, glob, *other) && (is_narrower || !is_wider))
        found.emplace_back(other, !is_wider && is_narrower);
    }
  }
  // Those most likely to run beside it come first.
  std::ranges::stable_sort(found, {}, [&](const auto& rival) {
    const JobId other = rival.first->owner;
    const auto apart = std::int64_t{graph.depth(other)} - graph.depth(job);
    return std::tuple(state.is_done(other), apart > 1, std::abs(apart));
  });
  std::vector<journal::Rival> rivals;
  for (const auto& [other, is_narrower] : std::span(found).first(std::min(found.size(), kMostRivals))) {
    if (!are_in_order(graph, job, other->owner, Edges::plain))
      rivals.push_back({graph.name(other->owner), other->glob, is_narrower});
  }
  return rivals;
}

}  // namespace stint
