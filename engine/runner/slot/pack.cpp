#include "engine/runner/slot/pack.hpp"

#include <algorithm>
#include <map>

#include "engine/runner/slot/slot_fate.hpp"
#include "slurm_adapter/client.hpp"

namespace stint::runner {
namespace {

class PackRun {
 public:
  PackRun(Machine& machine, journal::Ledger& ledger, Children& children, const Slot& slot, std::int64_t cores,
          const std::vector<Stretch>& stretches)
      : machine_(machine), ledger_(ledger), children_(children), slot_(slot), cores_(cores), free_cores_(cores) {
    for (const auto& stretch : stretches) lanes_.push_back({stretch.first, stretch.last});
  }

  void run() {
    journal::Note note{.slot = slot_.token, .job = lanes_.at(0).job, .has_ended = true};
    for (;; collect()) {
      try {
        start_what_can_run();
      } catch (const std::runtime_error& error) {
        why_idle_ = error.what();
        is_excused_ = false;
        is_ending_ = true;
      }
      if (running_.empty()) break;
    }
    // The jobs behind one that was declined wait for it, which is no fault of theirs.
    if (!declined_.empty()) why_idle_ = declined_ + " may not be tried now, or not in the time that is left";
    if (!has_worked_) note.why_empty = why_idle_;
    for (const auto& lane : lanes_) {
      if (!has_worked_ && note.awaited.empty()) note.awaited = lane.awaited;
    }
    note.is_excused = is_excused_ || !declined_.empty();
    note.idle_core_ms =
        std::max<std::int64_t>((machine_.now() - slot_.claim.started) * slot_.claim.cores - busy_core_ms_, 0);
    if (lanes_.size() == 1 && !declined_.empty()) SlotFate(machine_, ledger_, slot_).cancel_slots_behind(declined_);
    ledger_.post(note);
  }

 private:
  struct Lane {
    std::string job;
    std::string last;
    std::shared_ptr<const journal::Order> order;
    std::string awaited;  // A parent without a seal.
    bool is_closed = false;
  };
  struct Inner {
    Lane* lane;
    std::int64_t cores;
    int charged_cores;
    Time started;
  };

  void start_what_can_run() {
    for (auto& lane : lanes_) try_lane(lane);
    if (!running_.empty()) return;
    // Before it gives the nodes back, it looks for what the daemon or other slots have done meanwhile.
    for (auto& lane : lanes_) {
      lane.awaited.clear();
      lane.order.reset();
      try_lane(lane);
    }
  }

  // Moves on to its first job without a seal. False if that has no orders, or there is none.
  bool find_job(Lane& lane) {
    while (!lane.order) {
      const auto record = ledger_.read(lane.job);
      lane.order = record.order;
      if (!lane.order) {
        why_idle_ = (lane.awaited = lane.job) + " has no orders yet";
        return false;
      }
      if (record.seal) pass(lane);
      if (lane.is_closed) return false;
    }
    return true;
  }

  static void pass(Lane& lane) {
    const auto next = lane.order ? lane.order->next : "";
    lane.is_closed = lane.job == lane.last || next.empty();
    lane.job = next;
    lane.order.reset();
  }

  void try_lane(Lane& lane) {
    if (is_ending_ || machine_.is_stopping() || free_cores_ == 0 || lane.is_closed || !lane.awaited.empty() ||
        running_.contains(lane.job) || !find_job(lane) || !lane.order)
      return;
    const auto& order = *lane.order;
    const auto cores = std::clamp<std::int64_t>(order.share.cores, 1, cores_);
    if (cores > free_cores_) return;
    for (const auto& parent : order.parents) {
      if (!running_.contains(parent) && ledger_.seal(parent)) continue;
      why_idle_ = lane.job + " waits for " + (lane.awaited = parent);
      is_excused_ = false;
      return;
    }
    auto inner = slot_;
    inner.first_job = lane.job;
    inner.claim.is_packed = true;
    inner.claim.cores = static_cast<int>(slot_.claim.cores * cores / cores_);
    // Those that start with the pack have all of its time, as they would have in a slot of their own.
    if (has_worked_)
      inner.seconds = (slot_.ends.value_or(slot_.claim.started + slot_.seconds * kSecond) + machine_.time_suspended() -
                       machine_.now()) /
                      kSecond;
    if (has_worked_) inner.claim.queued = machine_.now();
    children_.start(inner, order.share);
    free_cores_ -= cores;
    running_[lane.job] = {&lane, cores, inner.claim.cores, machine_.now()};
  }

  void collect() {
    const auto [job, result] = children_.wait();
    const auto inner = running_.extract(job).mapped();
    free_cores_ += inner.cores;
    has_worked_ = has_worked_ || result != Children::Result::declined;
    busy_core_ms_ += result == Children::Result::declined ? 0 : (machine_.now() - inner.started) * inner.charged_cores;
    if (result == Children::Result::declined) {
      declined_ = job;
      inner.lane->is_closed = true;
    } else if (result == Children::Result::sealed) {
      pass(*inner.lane);
      for (auto& lane : lanes_) {
        if (lane.awaited == job) lane.awaited.clear();
      }
    } else if (!is_ending_ && !machine_.is_stopping()) {
      // Slurm signals the scripts first, so their runners may be done before this one hears of it.
      const auto own = slurm::Client(machine_.host()).look_up_self(slot_.claim.slurm_id, slot_.slurm_number);
      is_ending_ = own && (own->is_forgotten || own->phase != slurm::Phase::running);
    }
  }

  Machine& machine_;
  journal::Ledger& ledger_;
  Children& children_;
  const Slot& slot_;
  std::int64_t cores_;
  std::int64_t free_cores_;
  std::vector<Lane> lanes_;
  std::map<std::string, Inner> running_;
  std::string declined_;
  std::string why_idle_ = "its jobs have ended";
  std::int64_t busy_core_ms_ = 0;
  bool is_excused_ = true;
  bool has_worked_ = false;
  bool is_ending_ = false;
};

}  // namespace

Children::Result result_of(const journal::Note& note, journal::Ledger& ledger) {
  if (!note.why_empty.empty()) return Children::Result::declined;
  if (ledger.recall(note.job).seal) return Children::Result::sealed;
  // An attempt that costs no budget could be repeated without end.
  const auto attempts = ledger.read(note.job).attempts;
  const auto ending = attempts.empty() ? std::nullopt : attempts.back().ending;
  const bool was_free =
      attempts.empty() || (ending && ending->is_free && ending->outcome != journal::Outcome::continued);
  return was_free ? Children::Result::declined : Children::Result::unsealed;
}

void run_pack(Machine& machine, journal::Ledger& ledger, Children& children, const Slot& slot, std::int64_t cores,
              const std::vector<Stretch>& stretches) {
  PackRun(machine, ledger, children, slot, cores, stretches).run();
}

}  // namespace stint::runner
