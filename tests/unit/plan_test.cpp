
#include "tests/unit/catch.hpp"
#include "tests/unit/workflows.hpp"

namespace stint::test {
namespace {

using plan::JobState;

constexpr const char* kDiamond = R"(
EXPERIMENT: {NUMCHUNKS: 9}
JOBS:
  ATM: {SCRIPT: x, RUNNING: chunk, DEPENDENCIES: SYNC-1}
  OCE: {SCRIPT: x, RUNNING: chunk, DEPENDENCIES: SYNC-1}
  SYNC: {SCRIPT: x, RUNNING: chunk, DEPENDENCIES: ATM OCE}
)";

// The real planner, with a Slurm that takes every order.
class Scene {
 public:
  explicit Scene(const std::string& yaml) : campaign_(campaign_of(yaml)), state_(campaign_->graph) { state_.start(); }

  // Makes a plan, carries it out, and says what it held.
  Strings plan() {
    const auto plan = make_plan(campaign_->graph, campaign_->lanes(), campaign_->rules, state_, 0);
    Strings actions;
    for (const auto& [action, job, slot, wanted] : plan.placements) {
      if (action == plan::Placement::Action::keep) continue;
      auto& text = actions.emplace_back(fmt::format("{} {} for {}",
                                                    action == plan::Placement::Action::retie ? "retie" : "submit", slot,
                                                    campaign_->graph.name(job)));
      for (const auto tie : wanted.after) text += fmt::format(" <{}", tie);
      if (wanted.is_pack()) text += fmt::format(" [{} s, {} cores]", wanted.seconds, wanted.cores);
      for (const auto& stretch : wanted.stretches) text += " .." + campaign_->graph.name(stretch.last);
      state_.slots.try_emplace(slot, wanted).first->second.after = wanted.after;
      state_.slots[slot].phase = plan::Slot::Phase::pending;
      state_.next_slot = std::max(state_.next_slot, slot + 1);
    }
    for (const auto slot : plan.cancels) {
      actions.push_back(fmt::format("cancel {}", slot));
      state_.slots.erase(slot);
    }
    return actions;
  }

  void starts(plan::SlotId slot, const std::string& job) {
    state_.slots.at(slot).phase = plan::Slot::Phase::running;
    state_.slots.at(slot).job = id(job);
    state_.set(id(job), JobState::running);
  }

  void ends(plan::SlotId slot, const std::string& job, JobState state) {
    state_.slots.erase(slot);
    state_.set(id(job), state);
  }

  void loses_ties(plan::SlotId slot) { state_.slots.at(slot).after = {plan::Slot::kUnknownTie}; }

  void has_spent(Time core_time) { state_.spent_core_ms = core_time; }

 private:
  [[nodiscard]] graph::JobId id(const std::string& job) const {
    return campaign_->graph.find(job).value_or(campaign_->graph.size());
  }

  std::unique_ptr<Campaign> campaign_;
  plan::State state_;
};

TEST_CASE("each lane gets two slots beyond the job that can run now, tied to its parents' slots") {
  Scene scene(kDiamond);
  CHECK(scene.plan() == Strings{"submit 1 for 1_ATM", "submit 2 for 1_OCE", "submit 3 for 1_SYNC <1 <2",
                                "submit 4 for 2_ATM <3", "submit 5 for 2_OCE <3", "submit 6 for 2_SYNC <4 <5",
                                "submit 7 for 3_ATM <6", "submit 8 for 3_OCE <6"});
  CHECK(scene.plan().empty());
}

TEST_CASE("a job that two slots have claimed counts once among its child's parents") {
  Scene scene(kDiamond);
  scene.plan();
  scene.starts(1, "1_ATM");
  scene.starts(4, "1_ATM");
  scene.ends(2, "1_OCE", JobState::waiting);
  scene.ends(5, "2_OCE", JobState::waiting);
  scene.ends(8, "3_OCE", JobState::waiting);
  const auto actions = scene.plan();
  CHECK(actions.at(0) == "submit 9 for 1_OCE");
  CHECK(std::ranges::count(actions, "retie 3 for 1_SYNC <4 <9") == 0);
}

TEST_CASE("after a timeout the slot behind takes the job, and the others are re-tied so that none starts empty") {
  Scene scene(kDiamond);
  scene.plan();
  scene.starts(1, "1_ATM");
  scene.ends(2, "1_OCE", JobState::completed);
  scene.ends(1, "1_ATM", JobState::waiting);
  CHECK(scene.plan() == Strings{"retie 4 for 1_ATM", "retie 3 for 1_SYNC <4", "retie 7 for 2_ATM <3",
                                "retie 6 for 2_SYNC <5 <7", "submit 9 for 3_ATM <6"});
}

TEST_CASE("the slots behind a failed job are cancelled tail first") {
  Scene scene(kDiamond);
  scene.plan();
  scene.ends(1, "1_ATM", JobState::failed);
  CHECK(scene.plan() == Strings{"cancel 8", "cancel 7", "cancel 6", "cancel 5", "cancel 4", "cancel 3"});
}

TEST_CASE("under a limit, work that can run now takes the place of the look-ahead") {
  Scene scene(R"(
CONFIG: {MAXWAITINGJOBS: 1}
EXPERIMENT: {MEMBERS: a b, NUMCHUNKS: 2}
JOBS: {SIM: {SCRIPT: x, RUNNING: chunk, DEPENDENCIES: SIM-1}}
)");
  CHECK(scene.plan() == Strings{"submit 1 for a_1_SIM"});
  scene.starts(1, "a_1_SIM");
  CHECK(scene.plan() == Strings{"submit 2 for b_1_SIM"});
  scene.starts(2, "b_1_SIM");
  CHECK(scene.plan() == Strings{"submit 3 for a_2_SIM <1"});
  scene.ends(2, "b_1_SIM", JobState::completed);
  CHECK(scene.plan() == Strings{"submit 4 for b_2_SIM", "cancel 3"});
}

TEST_CASE("a section's own limit leaves other sections alone") {
  Scene scene(
      "EXPERIMENT: {MEMBERS: a b}\nJOBS: {A: {SCRIPT: x, RUNNING: member, TOTALJOBS: 1}, B: {SCRIPT: x, RUNNING: "
      "member}}");
  CHECK(scene.plan() == Strings{"submit 1 for a_A", "submit 2 for a_B", "submit 3 for b_B"});
}

TEST_CASE("a slot whose re-tie was cut short is tied again, even if it needs no tie") {
  Scene scene("JOBS: {A: {SCRIPT: x}}");
  CHECK(scene.plan() == Strings{"submit 1 for A"});
  scene.loses_ties(1);
  CHECK(scene.plan() == Strings{"retie 1 for A"});
  CHECK(scene.plan().empty());
}

TEST_CASE("a wide barrier and a conditioned edge wait at the daemon, not in Slurm") {
  Scene scene(R"(
EXPERIMENT: {MEMBERS: 'm[1-17]'}
JOBS: {A: {SCRIPT: x, RUNNING: member}, ALL: {SCRIPT: x, DEPENDENCIES: A}, WEAK: {SCRIPT: x, RUNNING: member, DEPENDENCIES: 'A?'}}
)");
  CHECK(scene.plan().size() == 17);
}

TEST_CASE("jobs that ask for different resources share no slot") {
  const auto lanes_of = [](const std::string& keys) {
    const auto campaign = campaign_of(
        "EXPERIMENT: {NUMCHUNKS: 2}\nJOBS: {A: {SCRIPT: x, RUNNING: chunk, DEPENDENCIES: A-1, " + keys + "}}");
    return campaign->lanes().lane_of(1) + 1;
  };
  CHECK(lanes_of("WALLCLOCK: '0%CHUNK%:00'") == 1);
  CHECK(lanes_of("NODES: '%CHUNK%'") == 2);
}

TEST_CASE("a budget must cover the whole wall time of every slot, and ready jobs come first") {
  Scene scene(R"(
CONFIG: {BUDGET: 25}
EXPERIMENT: {MEMBERS: a b, NUMCHUNKS: 9}
JOBS:
  SIM: {SCRIPT: x, RUNNING: chunk, DEPENDENCIES: SIM-1, PROCESSORS: 4, WALLCLOCK: "02:00"}
)");
  CHECK(scene.plan() == Strings{"submit 1 for a_1_SIM", "submit 2 for b_1_SIM", "submit 3 for a_2_SIM <1"});
  scene.starts(1, "a_1_SIM");
  CHECK(scene.plan().empty());
  scene.ends(1, "a_1_SIM", JobState::completed);
  scene.has_spent(2 * kHour);
  CHECK(scene.plan().empty());
  scene.has_spent(10 * kHour);
  CHECK(scene.plan() == Strings{"cancel 3"});
}

TEST_CASE("a vertical pack asks for what its jobs add up to, and the next waits behind it") {
  Scene scene(R"(
EXPERIMENT: {NUMCHUNKS: 5}
JOBS: {SIM: {SCRIPT: x, RUNNING: chunk, DEPENDENCIES: SIM-1, WALLCLOCK: "00:10", PROCESSORS: 4}}
WRAPPERS: {PACK: {TYPE: vertical, JOBS_IN_WRAPPER: SIM, MAX_WRAPPED: 3}}
)");
  CHECK(scene.plan() ==
        Strings{"submit 1 for 1_SIM [1800 s, 4 cores] ..3_SIM", "submit 2 for 4_SIM <1 [1200 s, 4 cores] ..5_SIM"});
  CHECK(scene.plan().empty());
}

TEST_CASE("a horizontal pack stays within its cores, and the job that is left goes singly") {
  Scene scene(R"(
EXPERIMENT: {MEMBERS: a b c}
JOBS: {SIM: {SCRIPT: x, RUNNING: member, WALLCLOCK: "00:10", PROCESSORS: 4}}
WRAPPERS: {PACK: {TYPE: horizontal, JOBS_IN_WRAPPER: SIM, MAX_PROCESSORS: 8}}
)");
  CHECK(scene.plan() == Strings{"submit 1 for a_SIM [600 s, 8 cores] ..a_SIM ..b_SIM", "submit 2 for c_SIM"});
}

TEST_CASE("jobs that take turns form so many chains, and a failure cancels none behind it") {
  Scene scene(R"(
EXPERIMENT: {MEMBERS: a b c d e}
JOBS: {CASE: {SCRIPT: x, RUNNING: member, CONCURRENT: 2}}
)");
  CHECK(scene.plan() == Strings{"submit 1 for a_CASE", "submit 2 for b_CASE", "submit 3 for c_CASE <1",
                                "submit 4 for d_CASE <2", "submit 5 for e_CASE <3"});
  scene.starts(2, "b_CASE");
  scene.ends(1, "a_CASE", JobState::failed);
  CHECK(scene.plan().empty());
}

TEST_CASE("a slot whose turn has come keeps it when an earlier job becomes ready") {
  Scene scene(R"(
EXPERIMENT: {MEMBERS: a b}
JOBS:
  SIM: {SCRIPT: x, RUNNING: member}
  POST: {SCRIPT: x, RUNNING: member, DEPENDENCIES: SIM, CONCURRENT: 1}
)");
  scene.plan();
  scene.starts(1, "a_SIM");
  scene.starts(2, "b_SIM");
  scene.ends(2, "b_SIM", JobState::completed);
  CHECK(scene.plan() == Strings{"retie 4 for b_POST", "retie 3 for a_POST <1 <4"});
  scene.ends(1, "a_SIM", JobState::completed);
  CHECK(scene.plan().empty());
}

}  // namespace
}  // namespace stint::test
