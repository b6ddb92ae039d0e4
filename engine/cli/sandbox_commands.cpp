#include "engine/cli/commands.hpp"
#include "engine/report/table.hpp"
#include "slurm_adapter/sandbox/sandbox.hpp"
#include "support/error.hpp"

namespace stint::cli {
namespace {

sandbox::Sandbox sandbox_in(const std::string& folder) {
  return sandbox::Sandbox(folder.empty() ? sandbox::Sandbox::default_folder() : host::Path(folder));
}

}  // namespace

int sandbox_up(const std::string& folder, const Strings& settings) {
  const auto sandbox = sandbox_in(folder);
  if (sandbox.is_up() && !settings.empty())
    throw UserError("the sandbox is up already. For new settings, run `stint sandbox down` first.");
  if (!sandbox.is_up()) sandbox.up(settings);
  fmt::print(stderr, "stint: Slurm is up in {}, with the partitions compute and dtn.\n", sandbox.folder().string());
  fmt::print("{}", sandbox.shell_environment());
  return kDone;
}

int sandbox_down(const std::string& folder) {
  sandbox_in(folder).down();
  return kDone;
}

int sandbox_status(const std::string& folder) {
  const auto sandbox = sandbox_in(folder);
  std::vector<Strings> rows;
  for (const auto& daemon : sandbox.daemons())
    rows.push_back({daemon.name, daemon.pid ? fmt::format("running as process {}", *daemon.pid) : "not running"});
  fmt::print("The sandbox in {} is {}.\n{}", sandbox.folder().string(), sandbox.is_up() ? "up" : "down",
             report::format_table(rows, "  "));
  return sandbox.is_up() ? kDone : kWorkFailed;
}

int sandbox_env(const std::string& folder) {
  const auto sandbox = sandbox_in(folder);
  if (!sandbox.is_up())
    throw Failure("the sandbox in {} is down. Start it with `stint sandbox up`.", sandbox.folder().string());
  fmt::print("{}", sandbox.shell_environment());
  return kDone;
}

}  // namespace stint::cli
