#include "engine/daemon/pool_feeder.hpp"

#include "engine/remote/cluster.hpp"

namespace stint::daemon {

bool PoolFeeder::may_order(JobId job) const {
  const auto& rules = table_.campaign.rules;
  return table_.state.of(job) <= JobState::queued && !table_.is_ordered(job) &&
         table_.decisions().of(job) == Decision::none && (rules.left_out.empty() || !rules.left_out[job]) &&
         (!rules.sections[table_.graph.section_of(job)].is_gated || table_.state.let_through.contains(job));
}

// A child can be ordered ahead if all its unfinished parents are ordered in the same pool. It then starts without the
// daemon.
void PoolFeeder::add_children(JobId job, Jobs& due) const {
  constexpr std::uint32_t kMostAwaited = 64;
  const auto& campaign = table_.campaign;
  const auto* pool = campaign.wrapper_of(job);
  const auto is_at_hand = [&](const graph::Link& parent) {
    return parent.condition == 0 && !table_.state.is_met(parent) && campaign.wrapper_of(parent.job) == pool &&
           table_.state.of(parent.job) <= JobState::running && table_.is_ordered(parent.job);
  };
  for (const auto& child : table_.graph.direct_children(job)) {
    const auto unmet = table_.state.unmet(child.job);
    if (campaign.wrapper_of(child.job) == pool && unmet <= kMostAwaited && may_order(child.job) &&
        campaign.rules.sections[table_.graph.section_of(child.job)].may_queue_ahead &&
        std::ranges::count_if(table_.graph.direct_parents(child.job), is_at_hand) == unmet)
      due.insert(table_.state.rank(child.job));
  }
}

void PoolFeeder::find_due(const workflow::Wrapper& pool, Jobs& due) {
  for (const auto section : pool.sections) {
    for (const auto& rank : table_.state.ready(section)) {
      if (may_order(rank.second)) due.insert(due.end(), rank);
    }
  }
}

std::pair<host::Host*, journal::Layout> PoolFeeder::records_of(const workflow::Wrapper& pool) const {
  const JobId first = table_.graph.section_begin(pool.sections[0]);
  return {&table_.sites.host_of(first), table_.campaign.sites[table_.campaign.site_of(first)].layout};
}

// If the daemon can take a turn at the job's batch, the order goes into the batch's file, and the job needs no folder.
bool PoolFeeder::renew_order(JobId job, journal::Order order, std::map<int, std::optional<journal::Turn>>& turns) {
  auto& ledger = table_.ledger;
  const auto batch = ledger.open_batch_of(order.job);
  const bool is_listed = batch && news_.has_open_batch(*batch, order.pool);
  if (is_listed && !turns.contains(*batch)) {
    table_.ports.confirm_lease();
    turns[*batch] = ledger.batches.take(*batch, "the daemon");
  }
  ledger.write_in_turn(order.job, is_listed ? turns[*batch].value_or(journal::Turn{}) : journal::Turn{});
  table_.put_orders({&job, 1}, {std::move(order)});
  ledger.write_in_turn({}, {});
  return !is_listed;
}

void PoolFeeder::write_batch(const workflow::Wrapper& pool, Jobs& due, std::size_t size) {
  journal::BatchHead head{pool.name, table_.campaign.workflow.source.revision};
  std::vector<journal::Block> first_entries;
  std::vector<JobId> listed;
  std::map<int, std::optional<journal::Turn>> turns;
  auto* cluster = table_.sites.cluster_of(due.begin()->second);
  for (std::size_t count = 0; count < size && !due.empty(); ++count) {
    const JobId job = due.extract(due.begin()).value().second;
    auto order = may_order(job) ? dispatcher_.order_for(job) : std::nullopt;
    if (!order) continue;
    const auto name = order->job;
    const bool is_new = table_.ledger.read(name).entries == 0 && cluster == nullptr && table_.is_untouched(job);
    if (is_new) {
      first_entries.push_back({name, {table_.ledger.text_of(journal::Ordered{std::move(*order), true})}});
      table_.note_orders({&job, 1});
    }
    if (is_new || renew_order(job, std::move(*order), turns)) {
      head.jobs.push_back(name);
      listed.push_back(job);
    }
    add_children(job, due);
  }
  for (const auto& [batch, turn] : turns) {
    if (turn) table_.ledger.batches.give_back(*turn, false);
  }
  if (listed.empty()) return;
  table_.ports.confirm_lease();
  if (cluster != nullptr) {
    journal::Batches(*cluster, cluster->layout).add(head, {});
  } else {
    news_.add(table_.ledger.batches.add(head, std::move(first_entries)), pool.name, std::move(listed));
  }
}

void PoolFeeder::tell_of_more(const workflow::Wrapper& pool, bool has_more) {
  if (has_more_.contains(&pool) && has_more_[&pool] == has_more) return;
  const auto [host, layout] = records_of(pool);
  has_more ? host->write_file(layout.more_for(pool.name), "", host::Durability::cached)
           : host->remove_file(layout.more_for(pool.name));
  has_more_[&pool] = has_more;
}

void PoolFeeder::weigh(const workflow::Wrapper& pool) {
  const auto& campaign = table_.campaign;
  const auto& graph = table_.graph;
  const auto& state = table_.state;
  if (!largest_.contains(&pool)) {
    auto& largest = largest_[&pool];
    for (const JobId job : campaign.typical_jobs(pool))
      largest = {.job_cores = std::max(largest.job_cores, campaign.cores(job)),
                 .job_seconds = std::max(largest.job_seconds, campaign.budget(job).seconds)};
  }
  auto work = largest_[&pool];
  std::map<std::size_t, std::int64_t> at_hand;
  for (const auto section : pool.sections) {
    const auto& ready = state.ready(section);
    const auto is_let_through = [&](const plan::State::Rank& rank) { return state.let_through.contains(rank.second); };
    at_hand[section] =
        (campaign.rules.sections[section].is_gated ? std::ranges::count_if(ready, is_let_through) : std::ssize(ready)) +
        std::distance(state.running().lower_bound(graph.section_begin(section)),
                      state.running().lower_bound(graph.section_end(section)));
  }
  for (const auto& [job, demand] : state.demands) {
    if (campaign.wrapper_of(job) != &pool || !state.is_ready(job)) continue;
    work.job_seconds = std::max(work.job_seconds, demand.seconds);
    if (demand.not_before <= table_.ports.now()) continue;
    --at_hand[graph.section_of(job)];
    wake_at(demand.not_before);
  }
  bool has_more = false;
  for (const auto section : pool.sections) {
    const JobId first = graph.section_begin(section);
    std::int64_t unfinished = 0;
    for (JobId job = first; job < graph.section_end(section); ++job) {
      if (state.of(job) > JobState::running) continue;
      ++unfinished;
      has_more = has_more || (state.unmet(job) > 0 && !table_.is_ordered(job));
    }
    const auto times = table_.attempts.times_of(section);
    const Time each = times.completed.count > 0 ? static_cast<Time>(times.completed.mean()) + 1
                                                : campaign.budget(first).seconds * kSecond;
    work.cores += std::max<std::int64_t>(at_hand[section], 0) * campaign.cores(first);
    work.core_seconds += unfinished * campaign.cores(first) * each / kSecond + 1;
  }
  table_.conditions.pool_work[&pool] = work;
  if (table_.sites.can_reach(graph.section_begin(pool.sections[0])))
    tell_of_more(pool, has_more || !due_[&pool].empty());
}

void PoolFeeder::feed() {
  // A step stays short, and the first pool can be submitted while the rest is written.
  constexpr std::size_t kMostAtOnce = 1024;
  constexpr std::size_t kLargestBatch = 256;
  constexpr std::size_t kJobsSearchedInMillisecond = 100;
  wake_.reset();
  const Time now = table_.ports.now();
  std::size_t searched = 0;
  for (const auto& pool : table_.campaign.wrappers) {
    if (!pool.is_pool()) continue;
    auto& due = due_[&pool];
    if (table_.state.mode == plan::State::Mode::running &&
        table_.sites.can_reach(table_.graph.section_begin(pool.sections[0]))) {
      for (const JobId job : news_.take_inherited(pool)) add_children(job, due);
      if (due.empty() && now >= next_search_) {
        find_due(pool, due);
        for (const auto section : pool.sections) searched += table_.state.ready(section).size();
      } else if (due.empty()) {
        wake_at(next_search_);
      }
      // The batch size: small enough that each of many nodes gets a batch, and large enough to cost few files.
      std::size_t jobs = 0;
      for (const auto section : pool.sections)
        jobs += table_.graph.section_end(section) - table_.graph.section_begin(section);
      const auto size = std::clamp<std::size_t>(jobs / 32, 2, kLargestBatch);
      for (std::size_t count = 0; count < kMostAtOnce && !due.empty(); count += size) write_batch(pool, due, size);
      if (!due.empty()) wake_at(now);
    }
    weigh(pool);
  }
  if (searched > 0) next_search_ = now + static_cast<Time>(searched / kJobsSearchedInMillisecond);
}

}  // namespace stint::daemon
