// The commands that show a campaign in a browser.
#include "engine/cli/commands.hpp"
#include "engine/cli/run_arguments.hpp"
#include "engine/cli/terminal.hpp"
#include "engine/web/site.hpp"
#include "host/machine.hpp"

namespace stint::cli {
namespace {

struct UiArguments {
  std::string run;
  std::optional<int> port;
  std::string output;
};

class ShownRun : public web::Campaign {
 public:
  explicit ShownRun(const std::string& folder) : run_(folder) {}

  void refresh() override { run_.refresh(); }
  const journal::Layout& layout() override { return run_.layout; }
  store::Store& store() override { return run_.store(); }
  const graph::Graph& graph() override { return run_.graph(); }
  const report::Progress& progress() override { return run_.progress(); }
  report::Status status() override { return run_.status(); }
  report::Why why(graph::JobId job) override { return run_.why(job, false); }

 private:
  OpenRun run_;
};

int ui(const UiArguments& arguments) {
  constexpr int kHighestPort = 65535;
  if (arguments.port > kHighestPort)
    throw UserError("--port goes up to {}. Leave it out for any free port.", kHighestPort);
  ShownRun run(arguments.run);
  web::Site site(run);
  const auto announce = [&](int port) {
    print_now(fmt::format("http://127.0.0.1:{0}/?token={1}\nssh -N -L {0}:127.0.0.1:{0} {2}\n", port, site.token,
                          shell_quote(host::user_name() + "@" + host::host_name())));
    fmt::print(stderr,
               "stint: open that address; on another computer, run the ssh line there first. Ctrl-C ends it.\n");
  };
  web::serve(arguments.port.value_or(0), announce, [&](const web::Request& request) { return site.answer(request); });
  return kDone;
}

int write_report(const UiArguments& arguments) {
  ShownRun run(arguments.run);
  if (arguments.output == "-") {
    print_now(report_html(run));
    return kDone;
  }
  const auto file =
      std::filesystem::absolute(arguments.output.empty() ? run.status().name + "-report.html" : arguments.output);
  if (std::filesystem::exists(file) && !std::filesystem::is_regular_file(file))
    throw UserError("{} is no plain file. Give --output a file's name, or - for standard output.", file.string());
  host::write_private_file(file, report_html(run));  // Its logs may show secrets.
  print_now(file.string() + '\n');
  return kDone;
}

}  // namespace

void add_ui_commands(Command& stint) {
  auto command = stint.add("ui", "Serve a live page of a campaign, and its metrics for Prometheus",
                           "It listens on 127.0.0.1 only, and prints an address with a token that every request "
                           "needs.\nExample: stint ui decadal-run");
  auto& serving = command.does<UiArguments>(ui);
  command.argument("RUN", serving.run, "The run directory")
      .number("--port", serving.port, 0, "The port to listen on (default: any free one)");

  command =
      stint.add("report", "Write the page of `stint ui` as one HTML file",
                "The file holds the ends of jobs' logs.\nExample: stint report decadal-run --output week-12.html");
  auto& writing = command.does<UiArguments>(write_report);
  command.argument("RUN", writing.run, "The run directory")
      .option("--output", "FILE", writing.output, "The file, or - for standard output (default: EXPID-report.html)");
}

}  // namespace stint::cli
