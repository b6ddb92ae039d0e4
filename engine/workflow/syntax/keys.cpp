#include "engine/workflow/syntax/keys.hpp"

#include <algorithm>

namespace stint::workflow {
namespace {

constexpr Key idle(std::string_view name, std::string_view instead) { return {name, instead, "", false}; }

constexpr Key kTop[] = {
    {"CONFIG", "Settings of the engine."},
    {"DEFAULT", "The experiment's name, default platform and further files."},
    {"EXPERIMENT", "Start dates, members and chunks."},
    {"JOBS", "The sections."},
    {"PLATFORMS", "Where jobs run."},
    {"PROJECT", "Where templates come from."},
    {"LOCAL", "A project in a folder."},
    {"GIT", "A project in a git repository."},
    {"SVN", "A project in a Subversion repository."},
    {"RERUN", "Run only some jobs."},
    {"WRAPPERS", "Packs of jobs that share an allocation."},
    {"MAIL", "Who gets mail."},
    {"NOTIFY", "A command that is told of events, and how often."},
    idle("STORAGE", "State is kept in SQLite, in the run directory."),
    idle("PROJECT_FILES", "Name further YAML files in DEFAULT.CUSTOM_CONFIG."),
    idle("ROCRATE", "`stint provenance` writes an RO-Crate."),
};

constexpr Key kConfig[] = {
    {"AUTOSUBMIT_VERSION", "If set, Autosubmit's defaults and leniency apply."},
    {"LOOKAHEAD", "Slots queued per lane beyond the job that can run now."},
    {"SAFETYSLEEPTIME", "Seconds between queries of Slurm."},
    {"HEARTBEAT", "Seconds between a running job's or daemon's signs of life."},
    {"MAX_REDO", "Most finished jobs in a row that are run again without asking."},
    {"BUDGET", "Core-hours that the campaign must not pass."},
    {"DISK_BUDGET", "The room, such as 40T, that sealed files must not pass. Chunks wait for it."},
    {"MIN_ARRAY", "Fewest jobs that go as one Slurm array, or 0 for no arrays."},
    {"SEAL", "With auto, each section that lists no files seals all that it writes.", "auto"},
    {"JOB_WALLCLOCK", "Wall time of jobs that name none."},
    {"SAFE_PLACEHOLDERS", "Names that templates keep as typed."},
    idle("OUTPUT", "`stint graph --format` chooses the format."),
    idle("ENABLE_WRAPPER_THREADS", "Runners report on the jobs of a pack."),
    idle("LOG_RECOVERY_TIMEOUT", "Logs are written straight into the run directory."),
};

constexpr Key kBudget[] = {
    {"RETRIALS", "Further attempts after a failure."},   {"DELAY_RETRY_TIME", "Seconds before a retry: N, +N or *N."},
    {"TOTALJOBS", "Most Slurm jobs queued or running."}, {"TOTAL_JOBS", "The same as TOTALJOBS."},
    {"MAXWAITINGJOBS", "Most Slurm jobs queued."},       {"MAX_WAITING_JOBS", "The same as MAXWAITINGJOBS."},
};

constexpr Key kDefault[] = {
    {"EXPID", "The experiment's name."},
    {"HPCARCH", "The platform of jobs that name none."},
    {"CUSTOM_CONFIG", "Further files to merge: paths, or PRE and POST."},
};

constexpr Key kExperiment[] = {
    {"DATELIST", "Start dates, or a range with FROM, TO and EVERY."},
    {"MEMBERS", "Member names."},
    {"MEMBERS_FROM", "A CSV file with a row for each member, and a column for each variable."},
    {"NUMCHUNKS", "The number of the last chunk."},
    {"CHUNKINI", "The number of the first chunk."},
    {"CHUNKSIZEUNIT", "What a chunk is counted in.", "hour day month year"},
    {"CHUNKSIZE", "Units in a chunk."},
    {"CALENDAR", "The model's calendar.",
     "standard noleap 360_day all_leap julian proleptic_gregorian gregorian 365_day 366_day"},
    {"RUN_ONLY_MEMBERS", "Only these members have jobs."},
};

constexpr Key kSplit[] = {
    {"SPLITSIZEUNIT", "What a split is counted in.", "hour day month year"},
    {"SPLITSIZE", "Units in a split."},
    {"SPLITPOLICY", "Whether the last split may be short.", "flexible strict"},
};

constexpr Key kProject[] = {
    {"PROJECT_TYPE", "How the project is fetched.", "none local git svn"},
    {"PROJECT_DESTINATION", "The project's folder under proj/."},
};

constexpr Key kLocal[] = {
    {"PROJECT_PATH", "The folder to copy."},
};

constexpr Key kGit[] = {
    {"PROJECT_ORIGIN", "The repository to clone."},
    {"PROJECT_BRANCH", "The branch or tag."},
    {"PROJECT_COMMIT", "The commit."},
    {"PROJECT_SUBMODULES", "The submodules to fetch, or false."},
    {"FETCH_SINGLE_BRANCH", "Fetch only that branch.", "true false"},
    idle("REMOTE_CLONE_ROOT", "The project is cloned into the run directory."),
    idle("PROJECT_SUBMODULES_DEPTH", "Submodules are cloned whole."),
};

constexpr Key kMail[] = {
    {"NOTIFICATIONS", "Send mail.", "true false"},
    {"TO", "One or more addresses."},
};

constexpr Key kNotify[] = {
    {"COMMAND", "A shell command that gets the events as JSON on its input."},
    {"DELAY", "How long to wait for more events before a message goes out."},
    {"EVERY", "The shortest time between two messages."},
};

constexpr Key kRerun[] = {
    {"RERUN", "Run only the jobs of RERUN_JOBLIST.", "true false"},
    {"RERUN_JOBLIST", "Job names & sections ; filters."},
};

constexpr Key kResource[] = {
    {"WALLCLOCK", "Wall time, as HH:MM."},
    {"WCHUNKINC", "Wall time added with each chunk."},
    {"MAX_WALLCLOCK", "The longest wall time allowed."},
    {"QUEUE", "Slurm's QOS."},
    {"PARTITION", "Slurm's partition."},
    {"SERIAL_QUEUE", "The QOS of one-processor jobs."},
    {"SERIAL_PARTITION", "The partition of one-processor jobs."},
    {"PROJ", "Slurm's account."},
    {"PROCESSORS", "Tasks in all. A list makes a heterogeneous job."},
    {"NODES", "Nodes. A list makes a heterogeneous job."},
    {"TASKS", "Tasks per node."},
    {"THREADS", "CPUs per task."},
    {"PROCESSORS_PER_NODE", "The most tasks that a node takes."},
    {"MEMORY", "Memory per node."},
    {"MEMORY_PER_TASK", "Memory per CPU."},
    {"EXCLUSIVE", "Share no node."},
    {"X11", "Forward X11."},
    {"RESERVATION", "Slurm's reservation."},
    {"CUSTOM_DIRECTIVES", "Whole #SBATCH lines."},
    {"EXPORT", "A shell command to run before sbatch."},
    {"EXECUTABLE", "The script's interpreter."},
    {"WORKDIR", "The folder that jobs start in."},
    idle("HYPERTHREADING", "It is only a variable; ask with CUSTOM_DIRECTIVES."),
    idle("SCRATCH_FREE_SPACE", "It is only a variable."),
    idle("SHAPE", "It is only a variable."),
    idle("X11_OPTIONS", "Ask with CUSTOM_DIRECTIVES."),
    {"MAX_WRAPPED", "Most jobs in a pack."},
    {"MAX_PROCESSORS", "Most cores of a job or a pack."},
    {"GPUS", "GPUs on each node."},
    {"GRES", "Other generic resources on each node, such as qpu:1."},
    {"CONSTRAINT", "Features that the nodes must have."},
    {"PLACEMENT", "How ranks and threads are bound: numa, none, or a mapping."},
    {"MODULES", "Modules to load, after a purge."},
    {"SPACK", "A Spack environment to activate."},
    {"PROFILE", "The profiler to run under.", "perf darshan none"},
    {"STRIPE", "Lustre's layout for the job's folders."},
    {"LOCAL_SCRATCH", "Give $STINT_SCRATCH on each node, and bring it back as a tar."},
};

constexpr Key kPlatform[] = {
    {"TYPE", "The scheduler.", "slurm ps"},
    {"HOST", "Its login hosts. localhost, or nothing, means this machine."},
    {"SSH_CONFIG", "A configuration file for ssh, in place of the user's own."},
    {"CLUSTER", "For --clusters, where one login node serves several."},
    {"SSH_MASTER", "Go through an open OpenSSH master connection.", "true false"},
    {"STINT_PATH", "The folder there that holds stint-runner."},
    {"ADD_PROJECT_TO_HOST", "Log in to HOST-PROJECT.", "true false"},
    {"USER", "The name to log in with, and the user's folder under SCRATCH_DIR."},
    {"PROJECT", "Slurm's account."},
    {"BUDGET", "The value of %CURRENT_BUDG%."},
    {"SCRATCH_DIR", "Where the root dir lies."},
    {"SCRATCH_PROJECT_DIR", "The project's folder under SCRATCH_DIR."},
    {"SERIAL_PLATFORM", "The platform of one-processor jobs."},
    idle("2FA", "A second factor is asked for whenever the host wants one."),
    idle("TEMP_DIR", "Experiments are not migrated."),
    idle("USER_TO", "Experiments are not migrated."),
    idle("TEST_SUITE", "There is no test suite to select."),
    idle("DISABLE_RECOVERY_THREADS", "Logs are written straight into the run directory."),
    idle("COMPRESS_REMOTE_LOGS", "Logs are kept as they are written."),
};

constexpr Key kJob[] = {
    {"FILE", "The template, and any additional files."},
    {"SCRIPT", "The template itself."},
    {"ADDITIONAL_FILES", "More templates, filled and put in the log dir."},
    {"TYPE", "The template's language.", "bash python python2 python3 r"},
    {"EXTENDED_HEADER_PATH", "A file to put before the template."},
    {"EXTENDED_TAILER_PATH", "A file to put after the template."},
    {"CHECK", "When the template is read.", "true false on_submission"},
    {"PLATFORM", "Where the jobs run."},
    {"RUNNING", "What there is one job for.", "once date member chunk"},
    {"DEPENDENCIES", "The sections to wait for."},
    {"FREQUENCY", "Keep every n-th job, and the last."},
    {"DELAY", "Leave out the chunks up to this one."},
    {"SYNCHRONIZE", "One job for all members, or all dates.", "member date"},
    {"SPLITS", "Jobs per chunk, or auto."},
    {"DELETE_WHEN_EDGELESS", "Remove jobs that end up with no edge.", "true false"},
    {"SKIPPABLE", "Skip a job that a later one has overtaken.", "true false"},
    {"CONCURRENT", "Most of its jobs that run at once. The others wait in Slurm."},
    {"FOR", "Make a copy of the section for each NAME."},
    {"SEAL", "The files that prove that a job ended well, or auto for all that it writes."},
    {"RECOVERY", "What happens at and before the wall time."},
    {"ARCHIVE", "A verified copy of a folder."},
    {"STAGE", "Folders to send to the platform before each job, and to fetch after it."},
    {"UNTIL", "A command to run after each chunk. Exit 0 ends the chain, and 1 goes on."},
    {"WAIT_FOR", "A file, a time or a command that the job waits for, without a slot."},
    {"BRANCH", "A job of another campaign, whose sealed restarts this one starts from."},
    {"NOTIFY_ON", "The states of its jobs that MAIL and NOTIFY tell of."},
    idle("RERUN_ONLY", "It has none in Autosubmit 4 either."),
    idle("CHECK_WARNINGS", "Unknown variables are always reported."),
};

constexpr Key kSeal[] = {
    {"AUTO", "Seal all that the job writes.", "true false"},
    {"IGNORE", "Globs of files that are neither sealed nor rolled back."},
    {"RESTARTS", "Globs of the files that the next chunk starts from."},
    {"OUTPUTS", "Globs of the other results."},
    {"STATE", "Globs of files and links that a job may change in place."},
    {"DECLARED", "The script names files with stint_declare.", "true false"},
    {"INPUTS", "Globs of files that must exist before a job is submitted."},
    {"CONSUMES", "Globs of other jobs' sealed files that this one moves or deletes."},
    {"READS", "With false, the job reads no other job's files, and holds back no purge.", "true false"},
    {"RETAIN", "Which restarts stay. The others are deleted."},
    {"FINGERPRINT", "A command that prints what matters of the file $1."},
    {"VERIFY", "A command that must exit 0 before the seal is written."},
    {"KEEP", "Copies kept of a restart that is overwritten in place."},
};

constexpr Key kRetain[] = {
    {"LAST", "So many of the newest jobs of a chain keep their restarts."},
    {"EVERY", "So do the chunks whose number is a multiple of this."},
};

constexpr Key kCheckpoints[] = {
    {"GLOB", "Globs of the files of a set, with <TIME> for its name."},
    {"COUNT", "The files in a complete set."},
    {"VERIFY", "A command that exits 0 if the set $1 is complete."},
    {"POINTERS", "Globs of files that name the newest set, and that the job writes anew when it resumes."},
};

constexpr Key kRecovery[] = {
    {"TRACK", "With false, no library is preloaded to see what the job writes.", "true false"},
    {"TIMEOUTS", "Timeouts in a row, without progress, that fail a job."},
    {"WALLCLOCK_GROWTH", "The factor by which each timeout lengthens the wall time."},
    {"STALL", "End a job that is silent for this long."},
    {"WARN", "Send USR1 this long before the wall time."},
    {"WARN_COMMAND", "A command that warns the model, in place of USR1."},
    {"WATCH", "Globs of further files whose growth shows that a job is alive."},
    {"GRACE", "How long a job may take to start before STALL counts."},
    {"CHECKPOINTS", "The checkpoints that the model writes by itself."},
    {"ROLLBACK", "A command to run after a rollback to the chunk $1."},
    {"REMEDIES", "A list of what to change when a failed attempt's log matches: MATCH, SET, RUN and TRIES."},
};

constexpr Key kWaitFor[] = {
    {"FILE", "A file that must be there and complete."},     {"STILL", "For how long the file must not have changed."},
    {"TIME", "A date in UTC, with an offset such as + 3h."}, {"COMMAND", "A command that must exit 0."},
    {"TIMEOUT", "How long to wait before the job fails."},
};

constexpr Key kBranch[] = {
    {"RUN", "The other campaign's run directory."},
    {"JOB", "The job in it."},
};

constexpr Key kVia[] = {
    {"PUT", "A command that stores the file $1 under the name $2."},
    {"GET", "A command that fetches the name $1 into the file $2."},
    {"SHA256", "A command that prints the store's own hash of the name $1."},
    {"TIMEOUT", "How long each command may take."},
};

constexpr Key kStage[] = {
    {"IN", "Folders to send before each job."},
    {"OUT", "Folders to fetch after each job."},
};

constexpr Key kArchive[] = {
    {"FROM", "The folder to archive."},
    {"TO", "The folder that receives its content."},
    {"PURGE", "Delete each file once its copy is proven.", "true false"},
    {"BWLIMIT", "Bytes per second, such as 500M."},
    {"EXCLUDE", "Patterns of files to leave alone."},
    {"SEALED", "Take only the sealed files of the parents in these sections."},
    {"PURGE_RESTARTS", "Also purge the newest restarts of each chain.", "true false"},
    {"STREAMS", "How many rsync processes send at once."},
    {"BUNDLE", "Pack small files into tar bundles of this size, such as 2G."},
    {"VIA", "The site's own commands, for tape or an object store."},
    {"MOUNTED", "A folder that must exist before anything is copied."},
    {"SSH_CONFIG", "A configuration file for ssh."},
};

constexpr Key kPlacement[] = {
    {"DISTRIBUTION", "Slurm's --distribution."},
    {"CPU_BIND", "srun's --cpu-bind."},
    {"OMP_PLACES", "The variable of that name."},
    {"OMP_PROC_BIND", "The variable of that name."},
    {"PIN_DOMAIN", "Intel MPI's I_MPI_PIN_DOMAIN."},
    {"RECORD", "Keep the CPUs that each rank got with the attempt.", "true false"},
};

constexpr Key kStripe[] = {
    {"LARGE", "Folders of large files, such as restarts."},
    {"SMALL", "Folders of small files, which get one stripe."},
    {"COUNT", "Stripes of a large file."},
    {"SIZE", "The size of each, such as 4M."},
};

constexpr Key kWrapper[] = {
    {"TYPE", "The shape of a pack.", "vertical horizontal vertical-horizontal horizontal-vertical pool none"},
    {"JOBS_IN_WRAPPER", "The sections to pack."},
    {"MIN_WRAPPED", "Fewest jobs in a pack."},
    {"MIN_WRAPPED_V", "Fewest jobs one after another."},
    {"MIN_WRAPPED_H", "Fewest jobs side by side."},
    {"MAX_WRAPPED", "Most jobs in a pack."},
    {"MAX_WRAPPED_V", "Most jobs one after another."},
    {"MAX_WRAPPED_H", "Most jobs side by side."},
    {"POLICY", "What happens to fewer jobs than a pack needs.", "flexible mixed strict"},
    {"METHOD", "Whether serial jobs run as processes or as job steps.", "asthread srun"},
    {"EXTEND_WALLCLOCK", "Spare time, in multiples of the longest job's."},
    {"RETRIALS", "Further attempts after a failure."},
    {"WALLCLOCK", "The longest pack."},
    {"MIN_WALLCLOCK", "The least time that Slurm may grant a pool or a vertical pack, to start it sooner."},
    {"MAX_PROCESSORS", "Most cores of a pack."},
};

constexpr KeyGroup kGroups[] = {
    {"", kTop},
    {"CONFIG", kConfig},
    {"CONFIG", kBudget},
    {"DEFAULT", kDefault},
    {"EXPERIMENT", kExperiment},
    {"EXPERIMENT", kSplit},
    {"PROJECT", kProject},
    {"LOCAL", kLocal},
    {"GIT", kGit},
    {"RERUN", kRerun},
    {"MAIL", kMail},
    {"NOTIFY", kNotify},
    {"PLATFORMS.*", kPlatform},
    {"PLATFORMS.*", kResource},
    {"PLATFORMS.*", kBudget},
    {"JOBS.*", kJob},
    {"JOBS.*", kResource},
    {"JOBS.*", kBudget},
    {"JOBS.*", kSplit},
    {"JOBS.*.SEAL", kSeal, true},
    {"JOBS.*.RECOVERY", kRecovery, true},
    {"JOBS.*.SEAL.RETAIN", kRetain, true},
    {"JOBS.*.RECOVERY.CHECKPOINTS", kCheckpoints, true},
    {"JOBS.*.WAIT_FOR", kWaitFor},
    {"JOBS.*.ARCHIVE", kArchive, true},
    {"JOBS.*.ARCHIVE.VIA", kVia, true},
    {"JOBS.*.BRANCH", kBranch},
    {"JOBS.*.STAGE", kStage, true},
    {"JOBS.*.PLACEMENT", kPlacement, true},
    {"JOBS.*.STRIPE", kStripe, true},
    {"PLATFORMS.*.PLACEMENT", kPlacement, true},
    {"PLATFORMS.*.STRIPE", kStripe, true},
    {"WRAPPERS.*", kWrapper},
};

}  // namespace

std::span<const KeyGroup> key_groups() { return kGroups; }

bool is_job_or_platform_key(std::string_view name) {
  return std::ranges::any_of(kGroups, [&](const KeyGroup& group) {
    return group.path.ends_with('*') && group.path != "WRAPPERS.*" &&
           std::ranges::find(group.keys, name, &Key::name) != group.keys.end();
  });
}

}  // namespace stint::workflow
