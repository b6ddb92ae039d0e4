#include "engine/plan/packing.hpp"

#include <algorithm>

namespace stint::plan {
namespace {

// A pack grows by rounds. In each, every chain gains a job; or, in a horizontal-vertical pack, one group follows.
class Packer {
 public:
  Packer(const graph::Graph& graph, const workflow::Wrapper& wrapper, const PackingRules& rules)
      : graph_(graph),
        wrapper_(wrapper),
        rules_(rules),
        has_chains_(wrapper.type != workflow::Wrapper::Type::horizontal_vertical) {}

  Packing make(const std::vector<JobId>& starters) {
    for (const JobId job : starters) {
      if (std::ssize(chains_) == wrapper_.width.most) break;
      chains_.emplace_back();
      if (!add(job, chains_.size() - 1)) chains_.pop_back();
    }
    packing_.width = static_cast<int>(chains_.size());
    packing_.length = 1;
    if (!has_chains_) merge_chains();
    while (packing_.length < wrapper_.length.most && (has_chains_ ? lengthen_chains() : add_group())) ++packing_.length;
    return std::move(packing_);
  }

 private:
  struct Chain {
    std::int64_t seconds = 0;
    std::int64_t cores = 0;
    std::set<JobId> jobs;
    std::set<State::Rank> children;
  };

  // Takes the job if the pack then still is within its bounds.
  bool admit(JobId job, std::int64_t seconds, std::int64_t cores) {
    const auto longest = std::max(longest_, rules_.seconds(job));
    const auto total = std::max(busy_, seconds) + wrapper_.spare_steps * longest;
    cores = std::max(cores, packing_.cores);
    if (std::ssize(packing_.jobs) >= wrapper_.jobs.most || total > wrapper_.max_seconds ||
        cores > wrapper_.max_cores.value_or(cores) || !taken_.insert(job).second)
      return false;
    longest_ = longest;
    busy_ = std::max(busy_, seconds);
    packing_.jobs.push_back(job);
    packing_.seconds = total;
    packing_.cores = cores;
    return true;
  }

  void note(JobId job, Chain& chain) const {
    chain.jobs.insert(job);
    for (const auto& child : graph_.direct_children(job)) chain.children.emplace(graph_.depth(child.job), child.job);
  }

  bool add(JobId job, std::size_t index) {
    auto& chain = chains_[index];
    const auto seconds = chain.seconds + rules_.seconds(job);
    const auto cores = std::max(chain.cores, rules_.cores(job));
    if (!admit(job, seconds, packing_.cores - chain.cores + cores)) return false;
    chain.seconds = seconds;
    chain.cores = cores;
    note(job, chain);
    return true;
  }

  // A child that cannot follow yet comes back when its next parent is added.
  std::optional<JobId> take_child(Chain& chain) const {
    while (!chain.children.empty()) {
      const JobId job = chain.children.extract(chain.children.begin()).value().second;
      if (!taken_.contains(job) && rules_.can_follow(job, [&](JobId parent) { return chain.jobs.contains(parent); }))
        return job;
    }
    return std::nullopt;
  }

  bool lengthen_chains() {
    const auto before = packing_.jobs.size();
    for (std::size_t index = 0; index < chains_.size(); ++index) {
      if (const auto job = take_child(chains_[index])) add(*job, index);
    }
    return packing_.jobs.size() > before;
  }

  void merge_chains() {
    for (auto& chain : chains_) {
      groups_.jobs.merge(chain.jobs);
      groups_.children.merge(chain.children);
    }
  }

  bool add_group() {
    const auto start = busy_;
    std::int64_t cores = 0;
    std::vector<JobId> group;
    while (const auto job = std::ssize(group) < wrapper_.width.most ? take_child(groups_) : std::nullopt) {
      if (!admit(*job, start + rules_.seconds(*job), cores + rules_.cores(*job))) continue;
      cores += rules_.cores(*job);
      group.push_back(*job);
    }
    for (const JobId job : group) note(job, groups_);
    packing_.width = std::max(packing_.width, static_cast<int>(group.size()));
    return !group.empty();
  }

  const graph::Graph& graph_;
  const workflow::Wrapper& wrapper_;
  const PackingRules& rules_;
  bool has_chains_;
  Packing packing_;
  std::vector<Chain> chains_;
  Chain groups_;
  std::set<JobId> taken_;
  std::int64_t busy_ = 0;
  std::int64_t longest_ = 0;
};

}  // namespace

Packing pack(const graph::Graph& graph, const workflow::Wrapper& wrapper, const std::vector<JobId>& starters,
             const PackingRules& rules) {
  return Packer(graph, wrapper, rules).make(starters);
}

}  // namespace stint::plan
