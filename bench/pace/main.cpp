// Plays a whole campaign with the real engine and a real database, on a simulated Slurm and clock. At the start and
// after each tenth of the jobs, it prints the daemon's CPU seconds and the database's size so far.
#include "base/names.hpp"
#include "bench/pace/calm_slurm.hpp"
#include "engine/daemon/engine.hpp"
#include "tests/unit/workflows.hpp"

namespace stint::simulation {
namespace {

void play(const std::filesystem::path& file) {
  workflow::Diagnostics diagnostics;
  auto source =
      test::source_of(host::read_file(file).value_or(""), std::filesystem::absolute(file).parent_path(), diagnostics);
  const Campaign campaign(std::move(source), diagnostics);
  if (diagnostics.has_errors()) throw Failure("{}", diagnostics.all()[0].message);

  World world(1, Broken::nothing, false);
  world.forbid_faults();
  CalmSlurm slurm(world, campaign);
  SimulatedHost host(world);
  store::Store store(campaign.layout.database(), store::Store::Access::write);
  std::int64_t tenths = 0;
  const auto report = [&](const store::Event& /*event*/, const plan::Counts& counts) {
    const auto jobs = counts[index_of(plan::JobState::completed)];
    if (jobs * 10 < tenths * campaign.graph.size()) return;
    ++tenths;
    fmt::print("{{\"jobs\": {}, \"cpu\": {}, \"bytes\": {}}}\n", jobs, cpu_seconds() - slurm.own_cpu_seconds,
               file_size(campaign.layout.database()));
    std::fflush(stdout);
  };
  daemon::Engine engine(campaign, "c0ffee",
                        {host, store, [&] { return world.timeline.now(); }, [] {}, report, {}, true}, 0);
  auto standing = daemon::Standing::running;
  std::function<void()> step = [&] {
    standing = engine.step();
    world.timeline.after(engine.rest(), step);
  };
  for (step(); standing == daemon::Standing::running;) world.timeline.advance();
  if (standing != daemon::Standing::completed) throw Failure("the campaign has not completed");
}

}  // namespace
}  // namespace stint::simulation

int main(int argc, char** argv) {
  try {
    if (argc != 2) throw stint::Failure("usage: pace WORKFLOW.yml");
    stint::simulation::play(argv[1]);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "pace: %s\n", error.what());
    return 1;
  }
}
