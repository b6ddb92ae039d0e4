#include "component.hpp"

#include <mpi.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <thread>

#include "calendar.hpp"
#include "coupler.hpp"

namespace ebm {
namespace {

std::atomic<bool> asked_to_stop = false;

void integrate(Component component, const RunOptions& options) {
  const bool is_atmosphere = component == Component::atmosphere;
  const World world(component, !options.out_coupler.empty());
  const Band band(is_atmosphere ? kAtmosphereGrid : kOceanGrid, world.own());
  const std::string temperature = is_atmosphere ? "tas" : "tos";
  auto state = read_dataset(options.restart);
  auto coupler = read_dataset(options.coupler);
  const int end = parse_month(options.until);
  if (state.grid != band.grid || coupler.grid != band.grid || state.records(temperature).size() != 1 ||
      state.records("received").size() != 1) {
    throw std::runtime_error("the restart or the coupler's file is not this component's");
  }
  if (end <= coupler.first_month || end > coupler.first_month + coupler.months()) {
    throw std::runtime_error(
        fmt::format("a chunk takes 1 to {} months from {}", coupler.months(), year_and_month(coupler.first_month)));
  }
  auto history = state.first_month > coupler.first_month
                     ? read_dataset(options.history)
                     : Dataset{band.grid, coupler.first_month, true, state.attributes};
  history.is_monthly_mean = true;
  if (history.first_month + history.months() != state.first_month)
    throw std::runtime_error("the history does not end where the restart starts");
  if (!world.agrees_on(coupler.first_month) || !world.agrees_on(state.first_month) || !world.agrees_on(end))
    throw std::runtime_error("the atmosphere and the ocean must start and stop at the same dates");

  for (bool goes_on = state.first_month < end; goes_on;
       goes_on = !world.any(asked_to_stop) && state.first_month < end) {
    if (is_atmosphere) {
      step_atmosphere(band, state, coupler, history, options.steps_per_day);
    } else {
      step_ocean(band, state, coupler, history);
    }
    if (band.rank == 0)
      fmt::print("{} mean {} {:.4f} K\n", year_and_month(state.first_month - 1), temperature,
                 band.grid.mean(history.records(temperature).back()));
    std::fflush(stdout);
    std::this_thread::sleep_for(std::chrono::duration<double>(options.pace));
  }
  for (auto& [name, records] : state.variables) band.gather(records[0]);
  if (band.rank != 0) return;
  if (!options.out_coupler.empty()) {
    advance_side(coupler, world.trade(history));
    write_dataset(options.out_coupler, coupler);
  }
  write_dataset(options.history, history);
  write_dataset(options.out, state, options.hang_in_restart);
}

}  // namespace

void run_component(Component component, const RunOptions& options) {
  std::signal(SIGUSR1, [](int /*signal*/) { asked_to_stop = true; });
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  try {
    integrate(component, options);
  } catch (const std::exception& error) {
    fmt::print(stderr, "ebm: {}\n", error.what());
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  // MPI waits by spinning, so the other ranks sleep while rank 0 writes.
  MPI_Request written = MPI_REQUEST_NULL;
  MPI_Ibarrier(MPI_COMM_WORLD, &written);
  for (int done = 0; MPI_Test(&written, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && done == 0;)
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  MPI_Finalize();
}

}  // namespace ebm
