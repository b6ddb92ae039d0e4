#include "base/error.hpp"
#include "engine/cli/commands.hpp"
#include "engine/report/table.hpp"
#include "host/machine.hpp"
#include "slurm_adapter/sandbox/sandbox.hpp"

namespace stint::cli {
namespace {

struct SandboxArguments {
  std::string folder = host::environment_value("STINT_SANDBOX_DIR");
  Strings settings;

  [[nodiscard]] sandbox::Sandbox sandbox() const {
    return sandbox::Sandbox(folder.empty() ? sandbox::Sandbox::default_folder() : host::Path(folder));
  }
};

int sandbox_up(const SandboxArguments& arguments) {
  const auto sandbox = arguments.sandbox();
  if (sandbox.is_up() && !arguments.settings.empty())
    throw UserError("the sandbox is up already. For new settings, run `stint sandbox down` first.");
  if (!sandbox.is_up()) sandbox.up(arguments.settings);
  fmt::print(stderr, "stint: Slurm is up in {}, with the partitions compute and dtn.\n", sandbox.folder().string());
  fmt::print("{}", sandbox.shell_environment());
  return kDone;
}

int sandbox_down(const SandboxArguments& arguments) {
  arguments.sandbox().down();
  return kDone;
}

int sandbox_status(const SandboxArguments& arguments) {
  const auto sandbox = arguments.sandbox();
  std::vector<Strings> rows;
  for (const auto& daemon : sandbox.daemons())
    rows.push_back({daemon.name, daemon.pid ? fmt::format("running as process {}", *daemon.pid) : "not running"});
  fmt::print("The sandbox in {} is {}.\n{}", sandbox.folder().string(), sandbox.is_up() ? "up" : "down",
             report::format_table(rows, "  "));
  return sandbox.is_up() ? kDone : kWorkFailed;
}

int sandbox_env(const SandboxArguments& arguments) {
  const auto sandbox = arguments.sandbox();
  if (!sandbox.is_up())
    throw Failure("the sandbox in {} is down. Start it with `stint sandbox up`.", sandbox.folder().string());
  fmt::print("{}", sandbox.shell_environment());
  return kDone;
}

}  // namespace

void add_sandbox_commands(Command& stint) {
  auto group = stint.add_group("sandbox", "Run a private, real Slurm on this machine, without root",
                               "It listens on 127.0.0.1 only, with four nodes in the partition compute and one in "
                               "dtn.\nExample: eval \"$(stint sandbox up)\"");
  auto verb = group;
  const auto add = [&](const char* name, const char* summary, auto work) -> SandboxArguments& {
    verb = group.add(name, summary, "");
    auto& arguments = verb.does<SandboxArguments>(work);
    verb.option("--dir", "DIR", arguments.folder,
                "Its folder (default: $STINT_SANDBOX_DIR, or /tmp/stint-sandbox-UID)");
    return arguments;
  };
  auto& starting = add("up", "Start it, and print the shell lines that select it", sandbox_up);
  verb.option("--set", "KEY=VALUE", starting.settings, "A line for slurm.conf; may be repeated");
  add("down", "Cancel its jobs and end its processes", sandbox_down);
  add("status", "Show its daemons; exit 1 unless all run", sandbox_status);
  add("env", "Print the shell lines that select it", sandbox_env);
}

}  // namespace stint::cli
