#include "tests/simulation/scenario.hpp"

#include "engine/daemon/engine.hpp"
#include "tests/simulation/cluster.hpp"
#include "tests/simulation/user.hpp"
#include "tests/unit/workflows.hpp"

namespace stint::simulation {
namespace {

constexpr int kAgreeToAll = 1000;
constexpr Time kLongest = 3600 * kSecond;

class Scenario {
 public:
  Scenario(std::uint64_t seed, Broken broken, bool is_traced)
      : world_(seed, broken, is_traced), model_(world_), cluster_(world_, model_) {
    model_.learn(campaign().graph);
  }
  Scenario(const Scenario&) = delete;
  Scenario& operator=(const Scenario&) = delete;
  ~Scenario() { world_.timeline.kill_all(); }

  Result run() {
    auto& timeline = world_.timeline;
    start_daemon();
    disturb();
    const auto deadline = timeline.now() + kLongest;
    while (world_.violation.empty() && !(has_ended_ && cluster_.is_idle()) && timeline.advance()) {
      if (timeline.now() > deadline) world_.violate("the campaign does not end");
    }
    if (world_.violation.empty()) model_.check_results();
    return {world_.violation, world_.faults};
  }

 private:
  const daemon::Campaign& campaign() {
    if (campaign_ && campaign_->workflow.source.revision == model_.revision()) return *campaign_;
    workflow::Diagnostics diagnostics;
    auto source = test::source_of(model_.workflow(), model_.layout.root, diagnostics);
    source.revision = model_.revision();
    campaign_.emplace(std::move(source), diagnostics);
    if (!diagnostics.all().empty()) throw Failure("the simulated workflow is wrong: {}", diagnostics.all()[0].message);
    world_.trace(model_.workflow());
    return *campaign_;
  }

  void start_daemon() {
    if (!store_ || world_.strikes(Fault::database_lost, 2)) store_.emplace(":memory:", store::Store::Access::write);
    daemon_ = world_.timeline.start([this] {
      while (!has_ended_) {
        try {
          store_->roll_back();
          drive();
        } catch (const daemon::Reloaded&) {
          world_.trace("daemon: reloaded");
        } catch (const Failure& failure) {
          world_.trace(failure.what());
          if (world_.timeline.now() > world_.disk_full_until) world_.violate(failure.what());
          world_.timeline.sleep(5 * kSecond);
        } catch (const std::exception& error) {
          return world_.violate(fmt::format("the daemon crashes: {}", error.what()));
        }
      }
    });
  }

  void drive() {
    const auto confirm_lease = [this] { world_.pause(); };
    const auto trace = [this](const store::Event& event, const plan::Counts& /*counts*/) {
      world_.trace(fmt::format("daemon: {} {}", event.job, event.text));
    };
    world_.engine_started = world_.timeline.now();
    daemon::Engine engine(campaign(), "c0ffee",
                          {host_,
                           *store_,
                           [this] { return world_.timeline.now(); },
                           confirm_lease,
                           trace,
                           {},
                           world_.timeline.one_in(2),
                           0},
                          kAgreeToAll);
    const bool resumes = user_.wants_to_resume;
    if (resumes) engine.resume();
    auto standing = engine.step();
    if (resumes) user_.wants_to_resume = false;
    for (; standing == daemon::Standing::running || user_.is_busy(); standing = engine.step()) {
      world_.timeline.sleep(engine.has_more() ? 1 : 700);
      // A daemon that is stopped ends, and passes of other commands follow now and then.
      if (standing == daemon::Standing::stopped) return world_.timeline.sleep(world_.timeline.between(0, 20 * kSecond));
      if (user_.wants_to_resume) return;
    }
    // Only the database knows that a stop whose request outlived a crash was applied, so the user has to run again.
    user_.wants_to_resume = standing == daemon::Standing::stopped && world_.has_had(Fault::database_lost);
    if (user_.wants_to_resume) return;
    if (standing != daemon::Standing::completed) world_.violate("the campaign ends without completing");
    has_ended_ = true;
  }

  void disturb() {
    auto& timeline = world_.timeline;
    if (has_ended_) return;
    if (daemon_ && world_.strikes(Fault::daemon_killed, 12)) {
      timeline.kill(std::exchange(daemon_, nullptr));
      timeline.after(timeline.between(0, timeline.one_in(3) ? 90'000 : 2000), [this] { start_daemon(); });
    }
    user_.maybe_act();
    if (world_.strikes(Fault::disk_full, 80))
      world_.disk_full_until = timeline.now() + timeline.between(1, 30) * kSecond;
    timeline.after(timeline.between(1, kSecond), [this] { disturb(); });
  }

  World world_;
  Model model_;
  std::optional<daemon::Campaign> campaign_;
  Cluster cluster_;
  User user_{world_, model_};
  SimulatedHost host_{world_};
  std::optional<store::Store> store_;
  Timeline::Handle daemon_;
  bool has_ended_ = false;
};

}  // namespace

Result run_scenario(std::uint64_t seed, Broken broken, bool is_traced) {
  return Scenario(seed, broken, is_traced).run();
}

}  // namespace stint::simulation
