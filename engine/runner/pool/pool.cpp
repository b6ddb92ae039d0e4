#include "engine/runner/pool/pool.hpp"

#include <deque>
#include <list>

#include "engine/runner/pool/task_judge.hpp"
#include "engine/runner/slot/slot_fate.hpp"
#include "slurm_adapter/client.hpp"

namespace stint::runner {
namespace {

using Standing = Task::Standing;

// A node works through the batches that it has open. With cores to spare, it sweeps over all batches for one that has a
// ready job: first for one whose turn it can take, and then for one that another node has, or had when it died. Jobs of
// the second kind are claimed in their folders, which is slower.
class PoolRun {
 public:
  PoolRun(Machine& machine, journal::Ledger& ledger, Workers& workers, const Slot& slot, const PoolNode& node)
      : machine_(machine),
        ledger_(ledger),
        workers_(workers),
        slot_(slot),
        node_(node),
        judge_(machine, ledger, slot, node.pool),
        free_cpus_(node.cpus),
        free_gpus_(node.gpus),
        last_work_(machine.now()) {}

  PoolEnd run() {
    for (;;) {
      try {
        if (!is_ending()) start_what_can_run();
        if (running_.empty() && (is_ending() || is_out_of_work())) break;
      } catch (const std::runtime_error& error) {
        fail(error);
        if (running_.empty()) break;
      }
      const bool sweeps = !sweep_.empty() && wants_work() && !is_ending();
      for (auto news = workers_.wait(sweeps ? 0 : kPause); news; news = workers_.wait(0)) take(*news);
    }
    try {
      while (!open_.empty()) close(open_.begin());
    } catch (const Failure& error) {
      fail(error);
    }
    if (has_worked_) end_.why_idle.clear();
    return end_;
  }

 private:
  static constexpr Time kPause = 200;

  struct OpenBatch {
    journal::Turn turn;  // Its number is 0 if the turn is another's.
    std::list<Task> tasks;
    int running = 0;
    bool is_all_done = true;  // Of those that have left `tasks`.
  };
  using Batch = std::list<OpenBatch>::iterator;
  struct Running {
    Task task;
    Batch batch;
    Time started = 0;
    bool has_cores = true;
  };
  struct SweepStep {
    int batch = 0;
    bool may_share = false;
  };

  void fail(const std::exception& error) {
    std::tie(end_.why_idle, end_.is_excused, has_failed_) = std::tuple(error.what(), false, true);
  }

  bool is_ending() { return has_failed_ || is_slot_ending_ || machine_.is_stopping() || judge_.is_stopped(); }

  // Workers that only seal wait for the disk, and must not pile up if that is slow.
  [[nodiscard]] bool has_room() const {
    return free_cpus_ + cpus_ahead() > 0 && std::ssize(running_) < 2 * node_.cpus + 4;
  }
  // How far to oversubscribe. After many short jobs in a row, a few are prepared early and wait for their cores.
  [[nodiscard]] std::int64_t cpus_ahead() const { return short_in_a_row_ >= 4 * node_.cpus ? node_.cpus / 8 + 2 : 0; }
  [[nodiscard]] bool wants_work() const { return has_room() && !has_waiting_task_; }

  [[nodiscard]] int charged_cores(const journal::Share& share) const {
    return static_cast<int>(std::max<std::int64_t>(slot_.claim.cores * share.cores / node_.job_cpus, 1));
  }

  void judge(Task& task) {
    if (running_.contains(task.job) || declined_.contains(task.job)) {
      task.standing = Standing::out_of_reach;
      judge_.signs.has_unfinished = true;
      return;
    }
    judge_.judge(task);
    task.share.cores = std::max<std::int64_t>(task.share.cores, 1);
    if (task.standing != Standing::ready || (task.share.cores <= node_.cpus && task.share.gpus <= node_.gpus)) return;
    task.standing = Standing::out_of_reach;
    judge_.signs.why_not = fmt::format("{} needs more than the {} and {} that the pool has on a node", task.job,
                                       count_of(node_.cpus, "CPU"), count_of(node_.gpus, "GPU"));
    judge_.signs.is_excused = false;
  }

  void start(Task task, Batch batch) {
    auto inner = slot_;
    inner.first_job = task.job;
    inner.turn = batch->turn.number > 0 ? batch->turn : journal::Turn{};
    inner.claim.is_packed = true;
    inner.claim.cores = charged_cores(task.share);
    inner.seconds = judge_.seconds_left();
    if (has_worked_) inner.claim.queued = machine_.now();
    workers_.start(inner, task.share);
    free_cpus_ -= task.share.cores;
    free_gpus_ -= task.share.gpus;
    ++batch->running;
    running_[inner.first_job] = {std::move(task), batch, machine_.now()};
  }

  // Starts the batch's ready jobs that fit. False if none is ready or running, so that the batch can be closed.
  bool start_from(Batch batch) {
    bool has_ready = false;
    for (auto task = batch->tasks.begin(); task != batch->tasks.end();) {
      if (!has_room()) return true;
      if (task->standing == Standing::unseen) judge(*task);
      const bool is_ready = task->standing == Standing::ready;
      if (is_ready && (task->share.cores > free_cpus_ + cpus_ahead() || task->share.gpus > free_gpus_)) {
        has_ready = has_waiting_task_ = true;
      } else if (task->standing != Standing::later) {
        batch->is_all_done = batch->is_all_done && task->standing != Standing::out_of_reach;
        if (is_ready) start(std::move(*task), batch);
        task = batch->tasks.erase(task);
        continue;
      }
      ++task;
    }
    return has_ready || batch->running > 0;
  }

  Batch close(Batch batch) {
    if (batch->turn.number > 0) ledger_.batches.give_back(batch->turn, batch->is_all_done && batch->tasks.empty());
    return open_.erase(batch);
  }

  void start_from_open_batches() {
    has_waiting_task_ = false;
    for (auto batch = open_.begin(); batch != open_.end();) batch = start_from(batch) ? std::next(batch) : close(batch);
  }

  // Has the tasks that wait for `sealed` judged again; all waiting tasks if it is empty.
  void look_again(const std::string& sealed = {}) {
    judge_.look_afresh();
    for (auto& batch : open_) {
      for (auto& task : batch.tasks) {
        if (task.standing == Standing::later && (sealed.empty() || task.awaited == sealed))
          task.standing = Standing::unseen;
      }
    }
  }

  void begin_sweep() {
    judge_.signs = {};
    look_again();
    has_swept_in_vain_ = false;
    is_sweep_fresh_ = true;
    sweep_started_ = machine_.now();
    expects_more_ = machine_.host().stamp_of(ledger_.layout.more_for(node_.pool)).has_value();
    auto batches = ledger_.batches.numbers();
    std::erase_if(batches, [&](int batch) { return skipped_batches_.contains(batch); });
    for (const int batch : batches) sweep_.push_back({batch, false});
    // Nodes that run out of work together should not all turn to the same batch.
    const auto first = batches.empty() ? 0 : std::stoul(machine_.host().random_hex(6), nullptr, 16) % batches.size();
    for (std::size_t i = 0; i < batches.size(); ++i) sweep_.push_back({batches[(first + i) % batches.size()], true});
    sweep_.push_back({});
  }

  // Opens the batch if it has a ready job, and says whether it did.
  bool visit(const SweepStep& stop) {
    auto& batches = ledger_.batches;
    const auto is_it = [&](const OpenBatch& each) { return each.turn.batch == stop.batch; };
    if (skipped_batches_.contains(stop.batch) || std::ranges::any_of(open_, is_it)) return false;
    const auto state = batches.state_of(stop.batch);
    if (stop.may_share ? seen_in_sweep_.contains(stop.batch) : state == journal::Batches::State::taken) return false;
    const auto head = state == journal::Batches::State::finished ? std::nullopt : batches.head(stop.batch);
    if (!head || head->pool != node_.pool) {
      skipped_batches_.insert(stop.batch);
      return false;
    }
    seen_in_sweep_.insert(stop.batch);

    OpenBatch batch{{stop.batch}};
    for (const auto& job : head->jobs) batch.tasks.push_back({job});
    if (state == journal::Batches::State::taken) batch.tasks.reverse();  // Its holder starts at the front.
    const bool has_ready = std::ranges::any_of(batch.tasks, [&](Task& task) {
      judge(task);
      return task.standing == Standing::ready;
    });
    if (std::ranges::all_of(batch.tasks, [](const Task& task) { return task.standing == Standing::done; }))
      skipped_batches_.insert(stop.batch);
    if (!has_ready) return false;
    const auto turn = state == journal::Batches::State::free ? batches.take(stop.batch, slot_.token) : std::nullopt;
    if (!turn && !stop.may_share) {
      seen_in_sweep_.erase(stop.batch);
      return false;
    }
    batch.turn = turn.value_or(batch.turn);
    open_.push_back(std::move(batch));
    return true;
  }

  void sweep_on() {
    const Time now = machine_.now();
    if (sweep_.empty()) {
      // A long sweep that has found nothing is repeated seldom, unless the pool would end without it.
      const bool is_needed = running_.empty() && !is_sweep_fresh_;
      if (now < next_sweep_ && !is_needed) return;
      seen_in_sweep_.clear();
      begin_sweep();
    }
    while (!sweep_.empty() && machine_.now() - now < kPause) {
      const auto stop = sweep_.front();
      sweep_.pop_front();
      if (stop.batch == 0) {
        has_swept_in_vain_ = true;
        next_sweep_ = machine_.now() + std::max(kPause, std::min(4 * (machine_.now() - sweep_started_), 30 * kSecond));
      } else if (visit(stop)) {
        // Sharing is slow, so start the next sweep afresh: the daemon may have added a free batch by then.
        if (stop.may_share) sweep_.clear();
        is_sweep_fresh_ = false;
        return;
      }
    }
  }

  void start_what_can_run() {
    start_from_open_batches();
    if (!wants_work()) return;
    sweep_on();
    start_from_open_batches();
  }

  bool is_out_of_work() {
    constexpr Time kPatienceWithDaemon = 5 * kSecond;
    if (!has_swept_in_vain_ || !is_sweep_fresh_) return false;
    const auto& signs = judge_.signs;
    end_.why_idle = signs.why_not.empty() ? "its jobs have ended" : signs.why_not;
    end_.is_excused = signs.is_excused && declined_.empty() && signs.has_unfinished;
    end_.has_left_work = signs.has_unfinished || expects_more_;
    const bool awaits_daemon = expects_more_ && machine_.now() - last_work_ < kPatienceWithDaemon;
    return !awaits_daemon && !signs.has_near_retry &&
           !(signs.is_own_slot_busy && (signs.has_waiting_children || expects_more_));
  }

  void take(const Workers::News& news) {
    auto& running = running_.at(news.job);
    const auto& share = running.task.share;
    if (std::exchange(running.has_cores, false)) {
      free_cpus_ += share.cores;
      free_gpus_ += share.gpus;
      short_in_a_row_ = news.result ? 0 : short_in_a_row_ + 1;
      if (news.result != Children::Result::declined)
        end_.busy_core_ms += (machine_.now() - running.started) * charged_cores(share);
    }
    if (!news.result) return;

    auto [task, batch, started, has_cores] = std::move(running_.extract(news.job).mapped());
    --batch->running;
    is_sweep_fresh_ = false;
    if (news.result == Children::Result::declined) {
      declined_.insert(task.job);
      batch->is_all_done = false;
    } else if (news.result == Children::Result::sealed) {
      look_again(task.job);
    } else {
      // Slurm signals the scripts first, so their workers may be done before this process hears of it.
      is_slot_ending_ = is_slot_ending_ || SlotFate(machine_, ledger_, slot_).cause_in_log();
      batch->tasks.push_front({task.job});
    }
    if (news.result == Children::Result::declined) return;
    has_worked_ = true;
    last_work_ = machine_.now();
  }

  Machine& machine_;
  journal::Ledger& ledger_;
  Workers& workers_;
  const Slot& slot_;
  const PoolNode& node_;
  TaskJudge judge_;
  std::int64_t free_cpus_;
  std::int64_t free_gpus_;
  Time last_work_;
  std::int64_t short_in_a_row_ = 0;
  std::list<OpenBatch> open_;
  std::map<std::string, Running> running_;
  std::set<std::string> declined_;  // Their workers could not claim them, and would fail again.
  std::set<int> skipped_batches_;   // They are finished, or another pool's.
  std::set<int> seen_in_sweep_;
  std::deque<SweepStep> sweep_;
  Time sweep_started_ = 0;
  Time next_sweep_ = 0;
  bool has_swept_in_vain_ = false;
  bool is_sweep_fresh_ = false;  // Since the sweep began, no job has ended and no batch was opened.
  bool expects_more_ = false;
  bool has_waiting_task_ = false;  // A ready job needs more cores or GPUs than are free.
  bool has_worked_ = false;
  bool has_failed_ = false;
  bool is_slot_ending_ = false;
  PoolEnd end_{.why_idle = "it was ended before it could take a job"};
};

}  // namespace

PoolEnd run_pool_node(Machine& machine, journal::Ledger& ledger, Workers& workers, const Slot& slot,
                      const PoolNode& node) {
  return PoolRun(machine, ledger, workers, slot, node).run();
}

void end_pool(Machine& machine, journal::Ledger& ledger, const Slot& slot, const PoolEnd& end) {
  if (!end.has_left_work) SlotFate(machine, ledger, slot).cancel_pools_behind();
  ledger.post({.slot = slot.token,
               .has_ended = true,
               .why_empty = end.busy_core_ms > 0 ? "" : end.why_idle,
               .is_excused = end.is_excused,
               .idle_core_ms = std::max<std::int64_t>(
                   (machine.now() - slot.claim.started) * slot.claim.cores - end.busy_core_ms, 0)});
}

}  // namespace stint::runner
