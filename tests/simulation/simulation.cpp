#include "tests/simulation/simulation.hpp"

#include "engine/journal/lease.hpp"
#include "tests/unit/workflows.hpp"

namespace stint::simulation {
namespace {

constexpr int kAgreeToAll = 1000;
constexpr Time kLongest = 3600 * kSecond;

}  // namespace

Simulation::Simulation(std::uint64_t seed, Broken broken, bool is_traced, std::optional<Design> design)
    : world(seed, broken, is_traced),
      model(world, design ? *design : Design::random(world.timeline)),
      cluster(world, model),
      is_scripted_(design.has_value()) {
  if (is_scripted_) world.forbid_faults();
  model.learn(campaign()->graph);
  world.write(model.layout.id(), "c0ffee\n");
  world.write(model.layout.frozen(), "0");
  lose_database();
}

std::shared_ptr<const Campaign> Simulation::campaign() {
  if (campaign_ && campaign_->workflow.source.revision == model.revision()) return campaign_;
  workflow::Diagnostics diagnostics;
  const auto text = model.design.workflow(model.revision());
  auto source = test::source_of(text, model.layout.root, diagnostics);
  source.revision = model.revision();
  campaign_ = std::make_shared<const Campaign>(std::move(source), diagnostics);
  if (!diagnostics.all().empty()) throw Failure("the simulated workflow is wrong: {}", diagnostics.all()[0].message);
  world.trace(text);
  return campaign_;
}

void Simulation::lose_database() {
  store_ = std::make_shared<store::Store>(":memory:", store::Store::Access::write);
  cluster.lose_track();
}

void Simulation::start_daemon() {
  if (lease_ > 0 && world.strikes(Fault::database_lost, 2)) lose_database();
  end.reset();
  daemon_ = world.timeline.start([this, lease = ++lease_, store = store_] { serve(lease, *store); });
}

void Simulation::kill_daemon() { world.timeline.kill(std::exchange(daemon_, nullptr)); }

void Simulation::serve(int lease, store::Store& store) {
  SimulatedHost host(world);
  while (!end && lease == lease_) {
    try {
      store.roll_back();
      drive(lease, store, host);
    } catch (const daemon::Restart&) {
      world.trace("daemon: starts a new engine");
    } catch (const journal::LeaseLost&) {
      return world.trace("daemon: has lost its lease");
    } catch (const Failure& failure) {
      world.trace(failure.what());
      if (world.timeline.now() > world.disk_full_until) world.violate(failure.what());
      world.timeline.sleep(5 * kSecond);
    } catch (const std::exception& error) {
      return world.violate(fmt::format("the daemon crashes: {}", error.what()));
    }
  }
}

void Simulation::drive(int lease, store::Store& store, host::Host& host) {
  // A daemon freezes in the middle of a step, and learns only here that another has taken over.
  const auto confirm_lease = [this, lease] {
    world.pause();
    if (const Time left = frozen_until_[lease] - world.timeline.now(); left > 0) world.timeline.sleep(left);
    if (lease != lease_) throw journal::LeaseLost("lost");
    // Each commit comes here first, and a real database is on the same disk.
    if (world.timeline.now() < world.disk_full_until) throw Failure("the database's disk is full");
  };
  const auto trace = [this](const store::Event& event, const plan::Counts& /*counts*/) {
    world.trace(fmt::format("daemon: {} {}", event.job, event.text));
  };
  const host::Path second_copy = has_second_copy ? kSecondCopy : "";
  confirm_lease();
  journal::Journal journal(host, model.layout);
  journal::SecondCopy(host, journal, second_copy).restore_files();
  const auto own_campaign = campaign();
  daemon::Engine engine(*own_campaign, "c0ffee",
                        {.host = host,
                         .store = store,
                         .now = [this] { return world.timeline.now(); },
                         .confirm_lease = confirm_lease,
                         .on_event = trace,
                         .is_lasting = world.timeline.one_in(2),
                         .prompt_slots = 0,
                         .second_copy = second_copy,
                         .jobs_per_segment = model.design.jobs_per_segment},
                        kAgreeToAll);
  const bool resumes = user.wants_to_resume;
  if (resumes) engine.resume();
  auto standing = engine.step();
  if (resumes) user.wants_to_resume = false;
  const auto goes_on = [&] {
    return standing == daemon::Standing::running || user.is_busy() ||
           (standing == daemon::Standing::held && !is_scripted_ &&
            (user.rerun_lost_jobs(store) || user.restore_inputs()));
  };
  for (; goes_on(); standing = engine.step()) {
    world.timeline.sleep(engine.has_more() ? 1 : 700);
    // A daemon that is stopped ends, and passes of other commands follow now and then.
    if (standing == daemon::Standing::stopped) return world.timeline.sleep(world.timeline.between(0, 20 * kSecond));
    // As the real loop does, it makes a new engine once a purge has begun.
    if (user.wants_to_resume || world.find(model.layout.id()) == nullptr ||
        world.find(model.layout.control()) == nullptr)
      return;
  }
  confirm_lease();
  if (user.is_busy() || (world.find(model.layout.id()) == nullptr && has_second_copy)) return;
  if (standing != daemon::Standing::completed && !is_scripted_) world.violate("the campaign ends without completing");
  end = standing;
}

void Simulation::purge_scratch(Time age) {
  std::erase_if(world.files, [&](const auto& file) {
    const auto is_below = [&](const char* folder) { return file.first.starts_with(std::string("/run/") + folder); };
    const bool is_record = is_below("") && !is_below("work/") && !is_below("kept/") && !is_below("quarantine/");
    return is_record && file.second.modified_ns / 1'000'000 < world.timeline.now() - age;
  });
}

void Simulation::disturb() {
  auto& timeline = world.timeline;
  if (end) return;
  if (daemon_ && world.strikes(Fault::daemon_killed, 12)) {
    kill_daemon();
    timeline.after(timeline.between(0, timeline.one_in(3) ? 90'000 : 2000), [this] { start_daemon(); });
  }
  // Its successor takes the lease after three heartbeats. The two cannot share a database that is in memory.
  if (daemon_ && world.strikes(Fault::lease_taken, 100)) {
    daemon_ = nullptr;
    frozen_until_[lease_] = timeline.now() + timeline.between(20, 60) * kSecond;
    timeline.after(12 * kSecond, [this] {
      lose_database();
      start_daemon();
    });
  }
  user.maybe_act();
  // A purge comes when there is a second copy, and no command is under way.
  if (!user.is_busy() && world.find(kSecondCopy / journal::Layout().id()) != nullptr &&
      world.strikes(Fault::scratch_purge, 40)) {
    purge_scratch(timeline.between(10, 40) * kSecond);
    if (!daemon_) lose_database();  // It is older than all that has happened since.
  }
  if (world.strikes(Fault::unsynced_writes_lost, 40)) world.lose_unsynced_writes();
  if (world.strikes(Fault::disk_full, 80)) world.disk_full_until = timeline.now() + timeline.between(1, 30) * kSecond;
  timeline.after(timeline.between(1, kSecond), [this] { disturb(); });
}

bool Simulation::run_until(const std::function<bool()>& condition) {
  const auto deadline = world.timeline.now() + kLongest;
  while (world.violation.empty() && !condition() && world.timeline.now() <= deadline && world.timeline.advance())
    continue;
  return world.violation.empty() && condition();
}

void Simulation::run() {
  world.strikes(Fault::nfs_caches, 1);  // It lasts for the whole run.
  if (!daemon_ || end) start_daemon();
  disturb();
  run_until([this] { return has_ended(); }) ? model.check_results() : world.violate("the campaign does not end");
}

}  // namespace stint::simulation
