#include "slurm_adapter/sandbox/sandbox.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <functional>
#include <thread>

#include "base/error.hpp"
#include "base/paths.hpp"
#include "host/machine.hpp"
#include "slurm_adapter/sandbox/configuration.hpp"
#include "slurm_adapter/sandbox/network.hpp"

namespace stint::sandbox {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr const char* kMarker = ".stint-sandbox";

bool wait_until(std::chrono::seconds patience, const std::function<bool()>& done) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!done()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(50ms);
  }
  return true;
}

std::string program(const std::string& name) {
  const auto path = host::find_program(name, {"/usr/sbin", "/sbin", "/usr/local/sbin"});
  if (!path) {
    throw UserError(
        "the sandbox needs {}, which is not installed. On Debian: apt-get install slurmctld slurmd slurm-client munge",
        name);
  }
  return *path;
}

void write_script(const host::Path& path, std::string_view text) {
  host::write_file(path, text);
  fs::permissions(path, fs::perms::owner_all);
}

}  // namespace

Sandbox::Sandbox(const host::Path& folder) : folder_(real_path(folder)) {
  // Unix sockets live below it, and slurm.conf has no quoting.
  constexpr std::size_t kLongest = 60;
  const auto text = folder_.string();
  if (text.size() > kLongest || shell_quote(text) != text || text.find_first_of(":,") != std::string::npos) {
    throw UserError("the sandbox cannot live in {}. Give --dir a path of at most {} letters, digits and _-./", text,
                    kLongest);
  }
  struct stat status {};
  if (::stat(text.c_str(), &status) == 0 && status.st_uid != ::getuid()) {
    throw UserError("{} belongs to another user. Give --dir a folder of your own.", text);
  }
}

host::Path Sandbox::default_folder() { return fmt::format("/tmp/stint-sandbox-{}", ::getuid()); }

void Sandbox::up(const Strings& settings) const {
  for (const char* name : {"munged", "slurmctld", "slurmd", "sbatch"}) program(name);
  claim_folder();
  down();  // Whatever is left of one that died in part.
  write_configuration(settings);
  try {
    start_daemons();
  } catch (const std::exception&) {
    down();
    throw;
  }
}

void Sandbox::claim_folder() const {
  if (fs::exists(folder_) && !fs::is_empty(folder_) && !fs::exists(folder_ / kMarker)) {
    throw UserError("{} holds files and is no sandbox. Give --dir a new or empty folder.", folder_.string());
  }
  host::make_folder(folder_);
  fs::permissions(folder_, fs::perms::owner_all);  // Whoever reaches munged's socket can run jobs as this user.
  host::write_file(folder_ / kMarker, "");
}

void Sandbox::write_configuration(const Strings& settings) const {
  for (const char* name : {"bin", "log", "run", "spool", "state", "tmp"}) {
    fs::remove_all(folder_ / name);
    host::make_folder(folder_ / name);
  }
  for (const auto node : kNodes) {
    host::make_folder(folder_ / "spool" / node);
    host::make_folder(folder_ / "tmp" / node);
  }
  const bool needs_resolver = !host_name_is_loopback();
  if (needs_resolver) install_resolver();
  Site site{.folder = folder_,
            .host = split(host::host_name(), '.').front(),
            .user = host::user_name(),
            .first_port = find_free_ports(kPortCount),
            .preload = needs_resolver ? resolver().string() : "",
            .settings = settings};
  host::write_file(folder_ / "slurm.conf", slurm_conf(site));
  host::write_file(folder_ / "plugstack.conf", "");
  // Without that plug-in, every srun would fail, and not only those of MPI programs.
  const auto plugins = host::run_command(command({"srun", "--mpi=list"}));
  site.has_pmix = contains(plugins.out + plugins.err, "pmix_v");
  if (!site.has_pmix) host::write_file(folder_ / "slurm.conf", slurm_conf(site));
  host::write_file(folder_ / "cgroup.conf", cgroup_conf(site, host::run_command(command({"slurmd", "-V"})).out));
  host::write_file(folder_ / "munge.key", host::random_hex(256));
  fs::permissions(folder_ / "munge.key", fs::perms::owner_read);
  write_script(folder_ / "task-prolog", fmt::format("{}echo export {}\n", task_prolog(site), mark()));
}

void Sandbox::install_resolver() const {
  host::copy_whole(host::own_executable().parent_path().parent_path() / "lib" / "libstint-loopback.so", resolver());
  for (const char* name :
       {"sacct", "sacctmgr", "salloc", "sbatch", "scancel", "scontrol", "sinfo", "squeue", "srun", "sshare"}) {
    write_script(folder_ / "bin" / name,
                 fmt::format("#!/bin/sh\nLD_PRELOAD=${{LD_PRELOAD:+$LD_PRELOAD:}}{} exec {} \"$@\"\n",
                             resolver().string(), shell_quote(program(name))));
  }
}

host::Command Sandbox::command(Strings argv) const {
  argv[0] = program(argv[0]);
  Strings variables{"SLURM_CONF=" + (folder_ / "slurm.conf").string(), mark()};
  if (fs::exists(resolver())) variables.push_back("LD_PRELOAD=" + resolver().string());
  return {
      .argv = std::move(argv), .drop = {""}, .keep = {"PATH=", "LD_LIBRARY_PATH="}, .set = variables, .deadline = 15s};
}

void Sandbox::start(const std::string& name, Strings argv) const {
  const pid_t pid =
      host::start_command(command(std::move(argv)), folder_ / "log" / (name + ".out"), host::Session::own);
  const auto process = host::live_process(pid).value_or(host::Process{pid});
  host::write_file(folder_ / "run" / (name + ".process"), fmt::format("{} {}\n", process.pid, process.start_ticks));
}

void Sandbox::start_daemons() const {
  const auto await = [&](std::string_view what, const std::function<bool()>& done) {
    const auto has_died = [&](const DaemonStatus& daemon) {
      return !daemon.pid && fs::exists(folder_ / "run" / (daemon.name + ".process"));
    };
    const auto any_died = [&] { return std::ranges::any_of(daemons(), has_died); };
    if (!wait_until(60s, [&] { return any_died() || done(); }) || any_died()) {
      throw Failure("the sandbox's {} did not start. The reason is in {}/log.", what, folder_.string());
    }
  };
  const auto run = (folder_ / "run").string();
  start("munged",
        {"munged", "--foreground", "--force", "--key-file=" + (folder_ / "munge.key").string(),
         "--socket=" + run + "/munge.sock", "--pid-file=" + run + "/munged.pid", "--seed-file=" + run + "/munge.seed"});
  await("munged", [&] { return fs::exists(run + "/munge.sock"); });
  start("slurmctld", {"slurmctld", "-D"});
  await("controller", [&] {
    return host::run_command(command({"scontrol", "ping"})).out.find("is UP") != std::string::npos;
  });
  for (const auto node : kNodes) start(std::string(node), {"slurmd", "-D", "-N", std::string(node)});
  await("nodes", [&] {
    const auto states = words(host::run_command(command({"sinfo", "--noheader", "--Node", "--format=%t"})).out);
    return std::ranges::count(states, "idle") >= std::ssize(kNodes);
  });
}

std::vector<DaemonStatus> Sandbox::daemons() const {
  std::vector<DaemonStatus> all{{"munged"}, {"slurmctld"}};
  for (const auto node : kNodes) all.push_back({std::string(node)});
  for (auto& daemon : all) {
    const auto fields = words(host::read_file(folder_ / "run" / (daemon.name + ".process")).value_or(""));
    if (fields.size() != 2) continue;
    const host::Process process{static_cast<pid_t>(parse_integer(fields[0]).value_or(0)),
                                parse_integer(fields[1]).value_or(0)};
    if (host::is_alive(process)) daemon.pid = process.pid;
  }
  return all;
}

bool Sandbox::is_up() const {
  return std::ranges::all_of(daemons(), [](const DaemonStatus& daemon) { return daemon.pid.has_value(); });
}

// The daemons and, through the task prolog, the jobs carry a mark in their environment, which orphans keep too.
void Sandbox::down() const {
  if (!fs::exists(folder_ / kMarker)) return;
  // One that is on its way out may no longer show its environment, so each is remembered once seen.
  std::vector<host::Process> processes;
  const auto signal_all = [&](int signal) {
    std::ranges::copy(host::processes_marked(mark()), std::back_inserter(processes));
    std::erase_if(processes, [](const host::Process& process) { return !host::is_alive(process); });
    for (const auto& process : processes) host::send_signal(process, signal);
    return processes.empty();
  };
  if (signal_all(SIGCONT)) return;
  if (is_up() && host::run_command(command({"scancel", "--user=" + host::user_name()})).ok()) {
    wait_until(15s, [&] { return host::run_command(command({"squeue", "--noheader"})).out.empty(); });
  }
  signal_all(SIGTERM);
  if (wait_until(5s, [&] { return signal_all(0); })) return;
  if (!wait_until(10s, [&] { return signal_all(SIGKILL); })) {
    throw Failure("some processes of the sandbox in {} do not end.", folder_.string());
  }
}

std::string Sandbox::shell_environment() const {
  auto text = fmt::format("export SLURM_CONF={}/slurm.conf\n", folder_.string());
  if (fs::exists(resolver())) text += fmt::format("export PATH={}/bin:\"$PATH\"\n", folder_.string());
  return text;
}

}  // namespace stint::sandbox
