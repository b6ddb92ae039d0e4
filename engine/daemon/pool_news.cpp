#include "engine/daemon/pool_news.hpp"

#include <algorithm>

namespace stint::daemon {

void PoolNews::add(int batch, const std::string& pool, std::vector<JobId> jobs) {
  is_listed_.resize(table_.graph.size());
  for (const JobId job : jobs) {
    is_listed_[job] = true;
    if (!table_.is_untouched(job)) closed_.insert(job);
  }
  batches_[batch] = {pool, std::move(jobs)};
}

void PoolNews::load() {
  const auto& graph = table_.graph;
  auto& batches = table_.ledger.batches;
  std::vector<JobId> current;
  for (const int number : batches.numbers()) {
    const auto head = batches.head(number);
    if (!head) continue;
    std::vector<JobId> jobs;
    for (const auto& name : head->jobs) {
      if (const auto job = graph.find(name)) jobs.push_back(*job);
    }
    if (head->epoch == table_.campaign.workflow.source.revision &&
        batches.state_of(number) != journal::Batches::State::finished)
      current.insert(current.end(), jobs.begin(), jobs.end());
    const bool is_whole = jobs.size() == head->jobs.size();
    add(number, head->pool, std::move(jobs));
    batches_[number].has_unknown_jobs = !is_whole;
  }
  table_.ledger.may_be_pooled = [this](const std::string& name) {
    const auto job = batches_.empty() ? std::nullopt : table_.graph.find(name);
    return !batches_.empty() && (!job || is_listed_[*job]);
  };
  read_all();
  for (const auto& [number, batch] : batches_) {
    for (const JobId job : batch.jobs) {
      if (table_.state.is_done(job)) continue;
      table_.note_orders({&job, 1});
      table_.outdate_order(job);
    }
  }
  // Trust an earlier daemon's orders of this revision, since to make them all again would delay a command by seconds. A
  // wrong one is renewed once a pool has found nothing to run.
  for (const JobId job : current) {
    if (table_.state.of(job) != JobState::waiting || !is_only_in_batch(job) || !table_.is_untouched(job) ||
        table_.campaign.wrapper_of(job) == nullptr)
      continue;
    table_.note_orders({&job, 1});
    inherited_[table_.campaign.wrapper_of(job)->name].push_back(job);
  }
}

void PoolNews::read(int number, Batch& batch) {
  std::set<plan::State::Rank> changed;
  const bool is_first_look = batch.cursor.turn == 0;
  for (const auto& name : table_.ledger.batches.news(number, batch.cursor)) {
    const auto job = table_.graph.find(name);
    if (job && !(is_first_look && table_.state.of(*job) == JobState::completed))
      changed.insert(table_.state.rank(*job));
  }
  for (const auto& [depth, job] : changed) table_.refresh(job);
}

bool PoolNews::is_any_at_work() const {
  return std::ranges::any_of(table_.state.slots, [](const auto& slot) {
    return slot.second.is_pool && slot.second.phase == plan::Slot::Phase::running;
  });
}

void PoolNews::read_if_due() {
  constexpr Time kPerBatch = 2;
  if (batches_.empty() || table_.ports.now() < next_reading_ || !is_any_at_work()) return;
  Time pause = kSecond / 10;
  for (auto& [number, batch] : batches_) {
    if (batch.cursor.is_finished) continue;
    read(number, batch);
    pause += kPerBatch;
  }
  next_reading_ = table_.ports.now() + pause;
}

void PoolNews::read_all() {
  for (auto& [number, batch] : batches_) {
    read(number, batch);
    for (const auto& name : table_.ledger.batches.closed_jobs(number)) {
      const auto job = table_.graph.find(name);
      if (job) closed_.insert(*job);
      if (job && table_.state.of(*job) != JobState::completed) table_.refresh(*job);
    }
    // closed_jobs() lists only fenced jobs. One that had a journal before it joined the batch has no fence.
    for (const JobId job : batch.jobs) {
      if (!table_.state.is_done(job) && !table_.is_untouched(job)) table_.refresh(job);
    }
  }
}

bool PoolNews::has_open_batch(int batch, const std::string& pool) const {
  const auto found = batches_.find(batch);
  return found != batches_.end() && found->second.pool == pool && !found->second.cursor.is_finished;
}

void PoolNews::forget_lists(const std::string& pool) {
  for (auto& [number, batch] : batches_) {
    if (batch.pool == pool) batch.pool.clear();
  }
}

void PoolNews::remove_finished() {
  const bool has_pools = std::ranges::any_of(table_.state.slots, [](const auto& slot) {
    return slot.second.is_pool && slot.second.phase != plan::Slot::Phase::ending;
  });
  std::erase_if(batches_, [&](const auto& each) {
    const auto& [number, batch] = each;
    if (batch.has_unknown_jobs || (has_pools && !batch.cursor.is_given_back) ||
        !std::ranges::all_of(batch.jobs, [&](JobId job) { return table_.state.is_done(job); }) ||
        !std::ranges::all_of(batch.jobs, [&](JobId job) { return table_.keeper.is_packed(job); }))
      return false;
    table_.ports.confirm_lease();
    table_.ledger.batches.remove(number);
    return true;
  });
}

}  // namespace stint::daemon
