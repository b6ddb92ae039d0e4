// The commands that show whole campaigns.
#include <thread>

#include "base/paths.hpp"
#include "engine/campaign/run_directory.hpp"
#include "engine/cli/commands.hpp"
#include "engine/cli/run_arguments.hpp"
#include "engine/cli/terminal.hpp"
#include "engine/ops/registry.hpp"
#include "engine/report/table.hpp"
#include "engine/workflow/syntax/encoding.hpp"

namespace stint::cli {
namespace {

struct StatusArguments {
  std::string run;
  bool as_json = false;
  bool watches = false;
  std::optional<int> interval;
};

int watch(OpenRun& run, const StatusArguments& arguments) {
  for (std::optional<plan::Counts> shown;; run.refresh()) {
    const auto status = run.status();
    const auto screen = output_screen();
    const bool has_ended = status.state != "running" && status.state != "stopped" && !status.daemon;
    if (screen.rows && !arguments.as_json && host::environment_value("TERM") != "dumb") {
      print_now("\x1b[H" + replace_all(status_text(status, arguments.run, screen), "\n", "\x1b[K\n") + "\x1b[J");
    } else if (std::exchange(shown, status.counts) != status.counts || has_ended) {
      print_now(arguments.as_json ? dump_line(status_json(status, run.layout.root))
                                  : status_text(status, arguments.run, screen) + '\n');
    }
    if (has_ended) return kDone;
    std::this_thread::sleep_for(std::chrono::seconds(arguments.interval.value_or(2)));
  }
}

int status(const StatusArguments& arguments) {
  OpenRun run(arguments.run);
  if (arguments.watches) return watch(run, arguments);
  const auto found = run.status();
  print_now(arguments.as_json ? dump_output(status_json(found, run.layout.root))
                              : status_text(found, arguments.run, output_screen()));
  return kDone;
}

int list(const StatusArguments& arguments) {
  auto json = Json::array();
  std::vector<Strings> rows{{"NAME", "STATE", "DONE", "FAILED", "HELD", "LEFT", "RUN"}};
  for (const auto& folder : ops::registered_campaigns()) {
    try {
      if (!is_run_directory(folder) || real_path(folder) != folder) continue;  // It may have moved.
      const auto status = OpenRun(folder).status();
      const auto left = status.time_left();
      rows.push_back({status.name, status.state, fmt::format("{}/{}", status.done(), status.total()),
                      std::to_string(status.count(plan::JobState::failed)),
                      std::to_string(status.count(plan::JobState::held)),
                      left && status.daemon ? spoken_duration(*left) : "-", printable(workflow::shown_path(folder))});
      json.push_back(status_json(status, folder));
      json.back().erase("grid");
    } catch (const std::runtime_error& error) {
      fmt::print(stderr, "stint: warning: {} cannot be read: {}\n", folder, error.what());
    }
  }
  if (json.empty() && !arguments.as_json)
    fmt::print(stderr, "stint: you have no campaigns. `stint init ensemble DIR` writes one to start from.\n");
  print_now(arguments.as_json ? dump_output(json) : json.empty() ? "" : report::format_table(rows));
  return kDone;
}

}  // namespace

void add_status_commands(Command& stint) {
  auto command = stint.add("status", "Show how far a campaign is, what broke, when it will end and what it has cost",
                           "On a terminal the grid is merged to fit; in a pipe it has a row for each member.\nExample: "
                           "stint status decadal-run --watch");
  auto& showing = command.does<StatusArguments>(status);
  command.argument("RUN", showing.run, "The run directory")
      .json_flag(showing.as_json)
      .flag("--watch", showing.watches, "Follow it until it ends")
      .number("--interval", showing.interval, 1, "Seconds between looks (default: 2)");
  command = stint.add("list", "List your campaigns",
                      "It knows those that you have started, for as long as their folders exist.\nExample: stint list");
  command.json_flag(command.does<StatusArguments>(list).as_json);
}

}  // namespace stint::cli
