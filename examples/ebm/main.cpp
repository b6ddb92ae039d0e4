#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "calendar.hpp"
#include "cmorize.hpp"
#include "component.hpp"
#include "coupler.hpp"
#include "physics.hpp"

// Open MPI leaves memory behind, from libraries that it has unloaded by then.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): AddressSanitizer looks for this name.
extern "C" const char* __asan_default_options() { return "detect_leaks=0"; }

namespace ebm {
namespace {

class CommandLine {
 public:
  CommandLine() {
    app_.require_subcommand(1);
    add("init", "Write a member's initial atmosphere", {"--start", "--member", "--out"}, [this] {
      write_dataset(values_["--out"], initial_atmosphere(parse_month(values_["--start"]), values_["--member"]));
    });
    add("remap", "Make the initial ocean and coupling from an atmosphere",
        {"--atmosphere", "--out", "--out-sst", "--out-flux"}, [this] {
          const auto ocean = initial_ocean(input("--atmosphere"));
          write_dataset(values_["--out"], ocean);
          write_coupling(initial_coupling(ocean));
        });
    add_component("atmosphere", Component::atmosphere);
    add_component("ocean", Component::ocean);
    add("couple", "Hand each component what the other did",
        {"--sst", "--flux", "--atmosphere", "--ocean", "--out-sst", "--out-flux"}, [this] {
          Coupling coupling{input("--sst"), input("--flux")};
          advance(coupling, input("--atmosphere"), input("--ocean"));
          write_coupling(coupling);
        });
    add("cmorize", "Split a history into CMIP-style files", {"--history", "--out"},
        [this] { cmorize(input("--history"), values_["--out"]); });
    add("date", "Print a restart's date", {"--restart"},
        [this] { fmt::print("{}01\n", year_and_month(input("--restart").first_month)); });
    add("budget", "Print the energy stored and the energy received, in J m-2", {"--atmosphere", "--ocean", "--flux"},
        [this] {
          const auto budget = energy_budget(input("--atmosphere"), input("--ocean"), input("--flux"));
          fmt::print("stored {}\nreceived {}\n", budget.stored, budget.received_from_space);
        });
  }

  int run(int argc, char** argv) {
    CLI11_PARSE(app_, argc, argv);
    return 0;
  }

 private:
  CLI::App* add(const std::string& name, const std::string& summary, const std::vector<std::string>& options,
                std::function<void()> action) {
    auto* command = app_.add_subcommand(name, summary)->callback(std::move(action));
    for (const auto& option : options) command->add_option(option, values_[option])->required();
    return command;
  }

  void add_component(const std::string& name, Component component) {
    auto* command =
        add(name, "Run the " + name + " under MPI", {}, [this, component] { run_component(component, run_); });
    command->add_option("--restart", run_.restart, "The state to start from")->required();
    command->add_option("--coupler", run_.coupler, "The boundary values")->required();
    command->add_option("--until", run_.until, "The date to stop at, YYYYMM01")->required();
    command->add_option("--out", run_.out, "The restart to write")->required();
    command->add_option("--history", run_.history, "The monthly means to write")->required();
    command->add_option("--out-coupler", run_.out_coupler,
                        "Couple with the other component in this MPI world, and write the next boundary values");
    if (component == Component::atmosphere) {
      command->add_option("--steps-per-day", run_.steps_per_day, "More steps make more work, for a scaling study")
          ->check(CLI::Range(kAtmosphereStepsPerDay, 86400));
    }
    command->add_option("--pace", run_.pace, "Seconds to idle each month, as a large model would take");
    command->add_flag("--hang-in-restart", run_.hang_in_restart, "Hang halfway through writing the restart");
  }

  Dataset input(const std::string& option) { return read_dataset(values_[option]); }

  void write_coupling(const Coupling& coupling) {
    write_dataset(values_["--out-sst"], coupling.for_atmosphere);
    write_dataset(values_["--out-flux"], coupling.for_ocean);
  }

  CLI::App app_{"A small coupled climate model: an energy-balance atmosphere over a diffusive ocean.", "ebm"};
  std::map<std::string, std::string> values_;
  RunOptions run_;
};

}  // namespace
}  // namespace ebm

int main(int argc, char** argv) {
  try {
    return ebm::CommandLine().run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "ebm: %s\n", error.what());
    return 1;
  }
}
