#include "engine/runner/attempt/job_environment.hpp"

#include <fmt/core.h>

#include "host/nfs.hpp"
#include "slurm_adapter/node_scripts.hpp"

namespace stint::runner {
namespace {

constexpr int kSetupFailed = 78;
constexpr std::string_view kSetupMark = "stint: the job cannot start: ";

// A login shell defines `module`, and sbatch passes it on, unless the daemon was started by cron or the like.
constexpr std::string_view kFindModule = R"sh(
for stint_init in "${MODULESHOME:-/none}/init/bash" /etc/profile.d/{modules,lmod,z00_lmod}.sh /usr/share/lmod/lmod/init/bash; do
  if ! type module &>/dev/null && [[ -r $stint_init ]]; then source "$stint_init"; fi
done
type module &>/dev/null || stint_fail 'there is no module command on its node. Remove MODULES, or set MODULESHOME.'
module purge
)sh";

// perf exits 0 if a signal ends its command, so the status comes by another way.
constexpr std::string_view kUnderPerf = R"sh(#!/bin/bash
out=$1 && shift
if ! perf stat -o /dev/null true 2>/dev/null; then
  echo "stint: perf does not work on this node, so there is no profile" >&2
  exec "$@"
fi
trap : USR1
status=$(mktemp) || exit
perf stat --append -o "$out" bash -c 'trap : USR1; "$@"; echo $? >"$0"' "$status" "$@"
read -r code <"$status"
rm -f "$status"
exit "${code:-137}"
)sh";

// Arguments: the folder, the tar, `all` nodes or `own`, and `remove` or `keep`. A part that a node cannot renew stays
// as an earlier call left it.
constexpr std::string_view kSaveScratch = R"sh(
folder=$1 tar=$2 parts=$2.parts
mkdir -p "$parts" || exit
on_nodes "$3" '[[ -d $0 ]] || exit 0
  node=${SLURMD_NODENAME:-$HOSTNAME}
  tar -C "$0" --transform "s,^[.],$node,S" --warning=no-file-changed -cf "$1/.$node.$$" .
  (($? < 2)) && mv "$1/.$node.$$" "$1/$node.tar"' "$folder" "$parts" || exit
for part in "$parts"/*.tar; do
  if [[ -e $part ]]; then tar -Af "$parts/.all.$$" "$part" || exit; fi
done
if [[ -e $parts/.all.$$ ]]; then sync "$parts/.all.$$" && mv "$parts/.all.$$" "$tar" || exit; fi
if [[ $is_partial ]]; then echo "not all nodes' parts were saved" >&2 && exit 1; fi
if [[ $4 == remove ]]; then on_nodes "$3" 'rm -rf "$0"' "$folder"; rm -rf "$parts"; fi
)sh";

Strings after_prelude(const std::string& prelude, Strings argv) {
  if (prelude.empty()) return argv;
  // The modules' own scripts may use the arguments.
  argv.insert(argv.begin(),
              {"/bin/bash", "-c", "stint_argv=(\"$@\"); set --\n" + prelude + "exec \"${stint_argv[@]}\"", "stint"});
  return argv;
}

}  // namespace

JobEnvironment::JobEnvironment(const AttemptFiles& attempt_files, std::string slot_token, bool is_in_slurm)
    : attempt_files_(attempt_files),
      setup_(attempt_files.order.setup),
      token_(std::move(slot_token)),
      is_in_slurm_(is_in_slurm) {
  if (!setup_.has_local_scratch) return;
  const auto base = host::environment_value("TMPDIR");
  scratch_ =
      fmt::format("{}/stint-{}-{}", base.empty() ? "/tmp" : base, token_, attempt_files.machine.host().random_hex(8));
}

std::string JobEnvironment::file(std::string_view kind) const {
  return attempt_files_.ledger.layout.helper(attempt_files_.order.job, attempt_files_.attempt, kind);
}

std::string JobEnvironment::extra(std::string_view name) const {
  return attempt_files_.ledger.layout.extras(attempt_files_.order.job, attempt_files_.attempt) / name;
}

// Slurm runs it before each rank, with the rank's binding, and takes `export` lines from its output.
std::string JobEnvironment::task_prolog() const {
  auto text = more_prolog_;
  if (setup_.sets_threads_by_rank) text += slurm::kThreadsByRank;
  if (!scratch_.empty()) text += fmt::format("mkdir -p -m 700 {}\n", shell_quote(scratch_));
  if (setup_.records_binding) {
    text +=
        fmt::format(R"sh(while read -r key cpus; do [[ $key != Cpus_allowed_list: ]] || break; done </proc/self/status
echo "step $SLURM_STEP_ID rank $SLURM_PROCID node $SLURMD_NODENAME cpus $cpus" >>{}
)sh",
                    shell_quote(extra("binding")));
  }
  if (setup_.profiler == "darshan")
    text += fmt::format("echo \"export DARSHAN_LOGFILE=\"{}\"$SLURM_STEP_ID.darshan\"\n", shell_quote(extra("step")));
  return text.empty() || !is_in_slurm_ ? "" : "#!/bin/bash\n" + text + "exit 0\n";
}

void JobEnvironment::prepare() const {
  const auto write_program = [&](std::string_view kind, std::string_view text) {
    attempt_files_.machine.host().write_file(file(kind), text, host::Durability::cached);
    std::filesystem::permissions(file(kind), std::filesystem::perms::owner_exec, std::filesystem::perm_options::add);
  };
  set_stripes();
  if (setup_.records_binding || !setup_.profiler.empty() || !scratch_.empty())
    attempt_files_.machine.host().make_folder(extra(""));
  if (const auto prolog = task_prolog(); !prolog.empty()) write_program("prolog", prolog);
  if (setup_.profiler == "perf") {
    write_program("perf-stat", kUnderPerf);
    write_program("perf-rank", fmt::format("#!/bin/bash\nexec {} {}\"${{SLURM_PROCID:-0}}.perf\" \"$@\"\n",
                                           shell_quote(file("perf-stat")), shell_quote(extra("rank"))));
  }
  if (scratch_.empty()) return;
  attempt_files_.machine.host().make_folder(scratch_);
  std::filesystem::permissions(scratch_, std::filesystem::perms::owner_all);
}

// Opening a folder makes an NFS client ask whether it has changed. The list is too long for a command line.
void JobEnvironment::renew_other_nodes() const {
  constexpr std::string_view kOnAll =
      R"sh(on_nodes all 'while IFS= read -rd "" folder; do true <"$folder"; done 2>/dev/null; true'
[[ -z $is_partial ]])sh";
  const auto folders = is_in_slurm_ ? host::nfs_folders_looked_into() : Strings{};
  if (folders.empty()) return;
  const std::string end(1, '\0');
  const auto result = attempt_files_.machine.host().run_command(
      {.argv = {"/bin/bash", "-c", std::string(slurm::kOnNodes) + std::string(kOnAll)},
       .input = join(folders, end) + end});
  if (!result.ok()) attempt_files_.machine.sleep(60 * kSecond);  // The longest that a client keeps a name by default.
}

void JobEnvironment::set_stripes() const {
  auto& host = attempt_files_.machine.host();
  // On a path that is missing, lfs would make a file.
  for (const auto& stripe : setup_.stripes) host.make_folder(stripe.folder);
  for (const auto& stripe : setup_.stripes) {
    const auto result = host.run_command({.argv = setstripe_command(stripe)});
    if (result.ok()) continue;
    const bool is_off_lustre = result.status == 127 || contains(lower(result.err), "not on a lustre") ||
                               contains(result.err, "Inappropriate ioctl");
    if (!is_off_lustre)
      attempt_files_.say(fmt::format("lfs setstripe failed on {}: {}", stripe.folder, trim(result.err)));
    attempt_files_.ledger.post(
        {.slot = token_,
         .notice = is_off_lustre ? "STRIPE is skipped, since its folders are not on Lustre."
                                 : "STRIPE is skipped where lfs setstripe fails. The jobs' logs say why."});
    if (result.status == 127) return;
  }
}

std::string JobEnvironment::prelude() const {
  std::string text;
  const auto or_fail = [&](const std::string& command, const std::string& why) {
    text += fmt::format("{} || stint_fail {}\n", command, shell_quote(why));
  };
  if (!setup_.modules.empty()) text += kFindModule;
  for (const auto& name : setup_.modules)
    or_fail("module load " + shell_quote(name),
            fmt::format("the module {} cannot be loaded. Correct MODULES; `module avail` lists them.", name));
  if (!setup_.spack.empty()) {
    or_fail(
        fmt::format(
            R"sh(stint_spack=$(PATH=$PATH${{SPACK_ROOT:+:$SPACK_ROOT/bin}} command spack env activate --sh {}) && eval "$stint_spack")sh",
            shell_quote(setup_.spack)),
        fmt::format("the Spack environment {} cannot be activated. Correct SPACK, and see that spack is on PATH.",
                    setup_.spack));
  }
  auto variables = setup_.variables;
  if (!scratch_.empty()) variables.push_back("STINT_SCRATCH=" + scratch_);
  for (const auto& variable : variables) text += fmt::format("export {}\n", shell_quote(variable));
  return text;
}

std::string JobEnvironment::profiling() const {
  if (setup_.profiler == "perf") return fmt::format("export STINT_PROFILE={}\n", shell_quote(file("perf-rank")));
  if (setup_.profiler != "darshan") return {};
  return fmt::format(R"sh(if [[ -z $(LD_PRELOAD=libdarshan.so /bin/true 2>&1) ]]; then
  unset DARSHAN_DISABLE
  export LD_PRELOAD=libdarshan.so${{LD_PRELOAD:+:$LD_PRELOAD}} DARSHAN_LOGFILE={}
else
  echo "stint: libdarshan.so is not found, so there is no profile. Add Darshan to MODULES." >&2
fi
)sh",
                     shell_quote(extra("darshan")));
}

Strings JobEnvironment::in_environment(Strings argv) const {
  const auto text = prelude();
  return after_prelude(
      text.empty() ? ""
                   : fmt::format("stint_fail() {{ echo \"{}$1\" >&2; exit {}; }}\n{}", kSetupMark, kSetupFailed, text),
      std::move(argv));
}

Strings JobEnvironment::for_script(Strings argv) const {
  if (setup_.profiler == "perf") argv.insert(argv.begin(), {file("perf-stat"), extra("perf")});
  auto text = profiling();
  if (!task_prolog().empty()) text += fmt::format("export SLURM_TASK_PROLOG={}\n", shell_quote(file("prolog")));
  return in_environment(after_prelude(text, std::move(argv)));
}

std::optional<std::string> JobEnvironment::problem(int status) const {
  const auto line = status == kSetupFailed
                        ? attempt_files_.machine.host().read_tail(
                              attempt_files_.ledger.layout.log(attempt_files_.order.job, attempt_files_.attempt), 1)
                        : "";
  if (!line.starts_with(kSetupMark)) return std::nullopt;
  return line.substr(kSetupMark.size());
}

Strings JobEnvironment::scratch_command(std::string_view reach, std::string_view afterwards) const {
  return {"/bin/bash",
          "-c",
          std::string(slurm::kOnNodes) + std::string(kSaveScratch),
          "stint",
          scratch_,
          extra("scratch.tar"),
          std::string(reach),
          std::string(afterwards)};
}

std::string JobEnvironment::with_variables(const std::string& glob) const {
  constexpr std::string_view kInName = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";
  auto pieces = split(glob, '$');
  for (auto& piece : std::span(pieces).subspan(1)) {
    const std::size_t brace = piece.starts_with('{') ? 1 : 0;
    const auto name = piece.substr(brace, piece.find_first_not_of(kInName, brace) - brace);
    const auto value = name == "STINT_SCRATCH" ? scratch_ : host::environment_value(name.c_str());
    piece.replace(0, name.size() + 2 * brace, value.empty() && name == "TMPDIR" ? "/tmp" : host::escape_glob(value));
  }
  return join(pieces, "");
}

Strings JobEnvironment::save_scratch() const { return scratch_.empty() ? Strings{} : scratch_command("all", "keep"); }

void JobEnvironment::bring_scratch_back(bool is_ending) const {
  if (scratch_.empty() || !std::filesystem::exists(scratch_)) return;
  const auto result = attempt_files_.machine.host().run_command(
      {.argv = scratch_command(is_ending ? "own" : "all", "remove"), .deadline = std::nullopt});
  if (!result.ok())
    attempt_files_.say(
        fmt::format("{} could not be brought back, and stays on its node: {}", scratch_, trim(result.err)));
}

}  // namespace stint::runner
