#include "engine/graph/linker.hpp"

#include <algorithm>
#include <map>

#include "engine/graph/selector.hpp"
#include "engine/workflow/limits.hpp"

namespace stint::graph {
namespace {

// More parents than this from one entry stand behind a barrier, which all jobs with the same ones share.
constexpr std::int64_t kMostDirect = 64;

// Of several edges from one parent, a condition beats none, and the later beats the earlier.
void keep_one_per_parent(std::vector<Link>& links, std::size_t first) {
  const auto begin = links.begin() + static_cast<std::ptrdiff_t>(first);
  if (std::adjacent_find(begin, links.end(), [](Link a, Link b) { return a.job >= b.job; }) == links.end()) return;
  std::stable_sort(begin, links.end(), [](Link a, Link b) { return a.job < b.job; });
  auto last = begin;
  for (auto link = begin + 1; link != links.end(); ++link) {
    if (link->job != last->job) *++last = *link;
    if (link->condition != 0) last->condition = link->condition;
  }
  links.erase(last + 1, links.end());
}

class Linker {
 public:
  Linker(const workflow::Workflow& workflow, const std::vector<SectionLayout>& layouts,
         std::vector<workflow::Condition>& conditions, workflow::Diagnostics& diagnostics)
      : layouts_(layouts),
        conditions_(conditions),
        selectors_(layouts.size()),
        jobs_(layouts.empty() ? 0 : layouts.back().end()) {
    AxisIndex index(workflow.experiment);
    for (std::size_t s = 0; s < layouts.size(); ++s) {
      const auto& section = workflow.sections[s];
      for (const auto& entry : section.dependencies)
        selectors_[s].emplace_back(workflow, section, entry, layouts[entry.section], index, diagnostics);
    }
  }

  Adjacency link() {
    // A graph that grows this dense is counted first, so that an oversized one is refused before it takes the memory.
    const auto usual = std::int64_t{jobs_} * 3 + 1'000'000;
    if (!link_all(usual)) {
      is_counting_ = true;
      if (!link_all(workflow::limits::kEdges))
        throw workflow::Fatal(
            last_entry_->where(),
            "with this entry, the graph has more than the limit of {} edges. Put one job between the two sections.",
            workflow::limits::kEdges);
      is_counting_ = false;
      link_all(count_);
    }
    for (const auto& barrier : barriers_) {
      const auto first = parents_.links.size();
      expand(barrier);
      keep_one_per_parent(parents_.links, first);
      parents_.start.push_back(static_cast<std::uint32_t>(parents_.links.size()));
    }
    return std::move(parents_);
  }

 private:
  struct Selected {
    std::vector<IdRange> ranges;  // Sorted and apart.
    std::uint32_t condition = 0;

    [[nodiscard]] bool has(JobId job) const {
      const auto after = std::ranges::upper_bound(ranges, job, {}, &IdRange::begin);
      return after != ranges.begin() && job < std::prev(after)->end;
    }
  };

  // False once there are more than `most` links.
  bool link_all(std::int64_t most) {
    parents_ = {};
    barriers_.clear();
    known_.clear();
    overlaps_.clear();
    last_barriers_.clear();
    count_ = 0;
    // Reserve the upper bound: pages that are never written take no memory.
    if (!is_counting_) parents_.links.reserve(static_cast<std::size_t>(most));
    parents_.start.reserve(jobs_ + 1);
    parents_.start.push_back(0);
    bool fits = true;
    for (std::size_t s = 0; fits && s < layouts_.size(); ++s) {
      layouts_[s].for_each_place([&](JobId job, const Place& place) {
        fits = fits && link_job(job, place, selectors_[s], most);
        if (fits) parents_.start.push_back(static_cast<std::uint32_t>(parents_.links.size()));
      });
    }
    return fits;
  }

  bool link_job(JobId job, const Place& place, std::vector<Selector>& selectors, std::int64_t most) {
    auto& links = parents_.links;
    for (auto& selector : selectors) {
      last_entry_ = &selector;
      if (const auto cell = selector.plain_cell(place); cell && cell->end - cell->begin <= kMostDirect) {
        count_ += cell->end - cell->begin;
        if (count_ > most) return false;
        for (JobId parent = cell->begin; parent < cell->end && !is_counting_; ++parent) links.push_back({parent, 0});
        continue;
      }
      const auto condition = selector.aim(place);
      if (!condition) continue;
      selected_.condition = number_of(*condition);
      if (const auto barrier = selector.width() > kMostDirect ? barrier_for(selector, place, job) : std::nullopt) {
        if (++count_ > most) return false;
        if (!is_counting_) links.push_back({jobs_ + *barrier, selected_.condition});
        continue;
      }
      select(selector, place, job);
      if (count_ > most) return false;
      expand(selected_);
    }
    if (is_counting_) return true;
    if (selectors.size() > 1 && !barriers_.empty()) open_overlapping_barriers();
    keep_one_per_parent(links, parents_.start.back());
    return true;
  }

  void select(Selector& selector, const Place& place, JobId job) {
    selected_.ranges.clear();
    selector.select(place, job, selected_.ranges);
    for (const auto range : selected_.ranges) count_ += range.end - range.begin;
  }

  void expand(const Selected& selected) {
    for (const auto range : is_counting_ ? std::span<const IdRange>() : selected.ranges) {
      for (JobId parent = range.begin; parent < range.end; ++parent)
        parents_.links.push_back({parent, selected.condition});
    }
  }

  std::optional<JobId> barrier_for(Selector& selector, const Place& place, JobId job) {
    const auto [last, is_first] = last_barriers_.try_emplace(&selector);
    if (is_first || !selector.keeps_key()) last->second = find_barrier(selector, place, job);
    return last->second;
  }

  std::optional<JobId> find_barrier(Selector& selector, const Place& place, JobId job) {
    auto key = selector.key(place, job);
    key.push_back(selected_.condition);
    const auto [known, is_new] = known_.try_emplace({&selector, std::move(key)});
    if (!is_new) return known->second;
    const auto before = count_;
    select(selector, place, job);
    if (count_ - before <= kMostDirect) {
      count_ = before;
      return std::nullopt;
    }
    std::erase_if(selected_.ranges, [](IdRange range) { return range.begin == range.end; });
    std::ranges::sort(selected_.ranges, {}, &IdRange::begin);
    std::vector<IdRange> apart;
    for (const auto range : selected_.ranges) {
      if (apart.empty() || range.begin > apart.back().end) apart.push_back(range);
      apart.back().end = std::max(apart.back().end, range.end);
    }
    barriers_.push_back({is_counting_ ? std::vector<IdRange>{} : std::move(apart), selected_.condition});
    return known->second = static_cast<JobId>(barriers_.size() - 1);
  }

  bool overlap(Link one, Link other) {
    if (one.job < jobs_) std::swap(one, other);
    if (one.job < jobs_) return false;
    const auto& barrier = barriers_[one.job - jobs_];
    if (other.job < jobs_) return barrier.has(other.job);
    const auto [known, is_new] = overlaps_.try_emplace({one.job, other.job});
    const auto& second = barriers_[other.job - jobs_];
    const auto starts_in = [](const Selected& a, const Selected& b) {
      return std::ranges::any_of(a.ranges, [&](IdRange range) { return b.has(range.begin); });
    };
    if (is_new) known->second = starts_in(barrier, second) || starts_in(second, barrier);
    return known->second;
  }

  // No parent may be reached twice. An edge that a barrier repeats is dropped. For any other overlap, the job's
  // barriers are replaced by direct edges.
  void open_overlapping_barriers() {
    auto& links = parents_.links;
    const auto own = std::span(links).subspan(parents_.start.back());
    const auto is_barrier = [&](Link link) { return link.job >= jobs_; };
    const auto is_overlapped = [&](const Link& link) {
      return std::ranges::any_of(own, [&](const Link& other) { return &other != &link && overlap(link, other); });
    };
    if (std::ranges::none_of(own, [&](const Link& link) { return is_barrier(link) && is_overlapped(link); })) return;
    const std::vector<Link> all(own.begin(), own.end());
    std::vector<Link> kept;
    bool must_open = false;
    for (const auto& link : all) {
      bool is_repeat = false;
      for (const auto& other : all) {
        if (&other == &link || !is_barrier(other) || !overlap(link, other)) continue;
        (!is_barrier(link) && link.condition == other.condition ? is_repeat : must_open) = true;
      }
      if (!is_repeat) kept.push_back(link);
    }
    links.resize(parents_.start.back());
    for (const auto& link : must_open ? all : kept) {
      must_open&& is_barrier(link) ? expand(barriers_[link.job - jobs_]) : links.push_back(link);
    }
    if (std::ssize(links) > workflow::limits::kEdges)
      throw workflow::Fatal(last_entry_->where(),
                            "these entries overlap, which gives more than the limit of {} edges. Join them into one.",
                            workflow::limits::kEdges);
  }

  std::uint32_t number_of(const workflow::Condition& condition) {
    const auto number = static_cast<std::size_t>(std::ranges::find(conditions_, condition) - conditions_.begin());
    if (number == conditions_.size()) conditions_.push_back(condition);
    return static_cast<std::uint32_t>(number);
  }

  const std::vector<SectionLayout>& layouts_;
  std::vector<workflow::Condition>& conditions_;
  std::vector<std::vector<Selector>> selectors_;
  JobId jobs_;
  Adjacency parents_;
  std::vector<Selected> barriers_;
  std::map<std::pair<const Selector*, std::vector<std::int64_t>>, std::optional<JobId>> known_;
  std::map<const Selector*, std::optional<JobId>> last_barriers_;
  std::map<std::pair<JobId, JobId>, bool> overlaps_;
  Selected selected_;  // Kept between jobs only so that a million of them allocate nothing.
  const Selector* last_entry_ = nullptr;
  std::int64_t count_ = 0;
  bool is_counting_ = false;
};

}  // namespace

Adjacency link_parents(const workflow::Workflow& workflow, const std::vector<SectionLayout>& layouts,
                       std::vector<workflow::Condition>& conditions, workflow::Diagnostics& diagnostics) {
  return Linker(workflow, layouts, conditions, diagnostics).link();
}

}  // namespace stint::graph
