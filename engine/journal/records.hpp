#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "spec/backoff.hpp"
#include "spec/file_rules.hpp"
#include "spec/job_setup.hpp"
#include "spec/trial.hpp"
#include "spec/via.hpp"

// What the daemon and the runners tell each other through files. docs/formats.md describes the files.
namespace stint::journal {

// Ranks live on for Slurm's KillWait, which is 30 s by default and a few minutes at some sites.
inline constexpr Time kLongestDying = 300 * kSecond;

// A record's text makes no sense, and reading it again would not help.
class Unreadable : public Failure {
 public:
  using Failure::Failure;
};

enum class Outcome {
  running,
  completed,
  failed,
  invalid_output,
  continued,  // A leg, which has called stint_continue.
  timeout,
  stalled,
  node_fail,
  out_of_memory,
  preempted,
  cancelled,
  lost
};
inline constexpr std::string_view kOutcomeNames[] = {"running",       "completed", "failed",    "invalid_output",
                                                     "continued",     "timeout",   "stalled",   "node_fail",
                                                     "out_of_memory", "preempted", "cancelled", "lost"};

// How often, how soon and for how long a job may be tried.
struct Budget {
  int retrials = 0;
  int delay_seconds = 0;
  Backoff backoff = Backoff::fixed;
  int timeouts = 3;
  bool can_roll_back = false;
  std::int64_t seconds = 0;
  std::int64_t max_seconds = 0;  // 0 for no limit.
  double growth = 1;
  int heartbeat_seconds = 10;
};

// Which of another job's sealed files must be intact.
struct Guard {
  std::string job;
  bool outputs = false;
  bool restarts = false;
  bool by_stamp = false;     // Its outputs are hashed only if their size, time or inode has changed.
  bool is_previous = false;  // The previous job of the lane, whose outputs this job may append to.
};

// A job that may run beside this one, with a glob that can match the same files.
struct Rival {
  std::string job;
  std::string glob;          // A whole path.
  bool is_narrower = false;  // It lies within one of this job's globs, so its files are the rival's.
};

// A file to write for each attempt. The number of failed attempts goes between the pieces.
struct Text {
  std::string path;
  Strings pieces;
};

// A job whose sealed files an archive holds against that seal.
struct SealedSource {
  std::string job;
  std::string next;          // The job after it in its lane, which may overwrite its restarts.
  Strings readers;           // Its files are purged only once each of these has a seal.
  bool is_awaited = false;   // It ends before the archive starts, so it must have a seal by then.
  bool only_renews = false;  // SEALED does not name it, but it may have sealed another source's file anew.
};

struct ArchiveOrder {
  std::string from;
  std::string to;
  bool purge = false;
  std::string bandwidth;
  Strings exclude;
  int streams = 0;
  std::int64_t bundle_bytes = 0;
  std::string ssh_config;
  bool only_master = false;
  std::string mounted;
  bool only_sealed = false;
  std::string far_folder;  // For a STAGE that pulls: `from` without its host.
  bool purges_newest_restarts = false;
  std::vector<SealedSource> sources;  // Oldest first: a path is held against the last seal that lists it.
  Strings unfinished;                 // The member's other jobs. Files without a seal are purged once these have one.
  bool has_more_unfinished = false;   // A later archive job is among them.
  std::string group;                  // Jobs of one group purge what the earlier ones had to leave.
  bool is_stage = false;              // STAGE: an emptied target is normal, and no sign of a lost mount.
  Via via;
};

// A sealed file's name in an archived folder, also where links lead to either.
std::optional<std::string> name_below(const std::string& path, const std::string& folder);

// Sealed files that an archive job has proven, and deletes.
struct Purged {
  std::string from;
  std::string to;
  std::string ssh_config;
  std::string digest;  // Of the seal that lists them.
  Strings names;       // Below `from`, and sorted.
  Strings copied;      // The same for those that are archived, and were left in place.
  Via via;

  // The name of a sealed file, if it is one of them.
  [[nodiscard]] std::optional<std::string> name_of(const std::string& path) const;
};

// Files that no job had sealed, and that an archive job has purged.
struct PurgedUnsealed {
  std::string from;
  std::string to;
  std::string ssh_config;
  std::vector<std::pair<std::string, std::string>> files;  // Names below `from`, with their hashes.
  Via via;
};

// A job, and the digest of one of its seals.
struct SealRef {
  std::string job;
  std::string digest;
  bool operator==(const SealRef&) const = default;
};

// An earlier job of the lane, whose restarts SEAL.RETAIN frees once each of its readers has a seal.
struct Outdated {
  std::string job;
  Strings readers;
};

// Sealed files that another job moves or deletes.
struct Consumed {
  std::string by;
  int attempt = 0;  // The one that sealed them.
  Strings paths;    // Sorted.

  [[nodiscard]] bool lists(const std::string& path) const { return std::ranges::binary_search(paths, path); }
};

// What a job takes of a pack's allocation.
struct Share {
  std::int64_t cores = 0;
  std::int64_t nodes = 0;  // 0 if it counts in tasks.
  std::int64_t tasks = 1;
  std::int64_t tasks_per_node = 0;
  std::int64_t threads = 1;
  bool is_step = false;   // METHOD: srun.
  std::int64_t gpus = 0;  // Only in a pool.
};

// What changes for a job's next attempts after one has failed with a log that matches.
struct Remedy {
  std::string match;  // An extended regular expression.
  int tries = 1;
  std::string command;
  Strings values;  // KEY=VALUE. `script` and `additional_files` are filled with these.
  Strings script;
  std::vector<Text> additional_files;
};

// A job of another campaign, whose sealed restarts a job starts from.
struct Branch {
  std::string run;
  std::string job;
  std::string campaign_id;  // These two are known once the files have come.
  std::string digest;
  // Where that job has worked, and where the next one keeps copies of the restarts that it overwrites.
  std::string work_dir;
  std::string kept_dir;
};

// What was decided for a job, or by it. Its seal keeps this.
struct Decided {
  std::string until;  // The criterion that it has met, which ends its chain after `chunk`.
  int chunk = 0;
  std::string remedy;  // The pattern of the remedy that it ran under, and then what that has changed.
  Strings remedy_changes;
  Strings left_out;  // The parents that a QUORUM went on without.
  Strings settings;  // A sentence for each `stint set`.
  std::optional<Branch> branch;

  [[nodiscard]] bool empty() const {
    return until.empty() && remedy.empty() && left_out.empty() && settings.empty() && !branch;
  }
};

// All that a runner needs to know of a job.
struct Order {
  std::string job;
  std::string next;  // The job after it in its lane.
  std::string lane;  // The first job of its lane.
  bool starts_chain = false;
  bool is_per_chunk = false;
  Strings parents;                   // Each must have a seal.
  std::vector<SealRef> far_parents;  // Those on other machines, by the daemon's word.
  std::vector<Guard> guards;         // Oldest first: a path is held against the last seal that lists it.
  std::vector<Rival> rivals;
  Budget budget;
  Strings interpreter;
  Strings script;  // In pieces, as a Text's. None for a job that only archives.
  std::vector<Text> additional_files;
  std::optional<ArchiveOrder> archive;
  std::string root_dir;
  std::string work_dir;
  std::string aside_dir;
  std::string name;             // For SLURM_JOB_NAME.
  std::string autosubmit_stem;  // In that dialect: the path that the names of its files in the log dir start with.
  std::string step_prefix;      // With a number, the file that as_checkpoint makes.
  FileRules files;
  JobSetup setup;
  Share share;
  int chunk = 0;
  Strings makers;  // The jobs whose sealed files it may consume.
  std::vector<Outdated> outdated;
  Strings retained;     // Recent jobs of the lane whose restarts SEAL.RETAIN keeps.
  std::string expired;  // The job whose kept copies are no longer needed once this one is sealed.
  std::int64_t stall_seconds = 0;
  std::int64_t grace_seconds = 0;
  std::int64_t warn_seconds = 0;
  int concurrent = 0;  // If set, at most so many slots may run whose tokens start with `peers_token`.
  std::string peers_token;
  int epoch = 0;          // The revision of the workflow that it was made from.
  Strings retired_slots;  // Tokens of slots with the resources from before a reload.
  Trial trial = Trial::none;
  std::string pool;
  std::string until;
  bool outlives_until = false;  // A parent has met a criterion that a reload has changed since.
  bool may_resubmit = false;    // With no daemon, a leg submits the next one itself.
  std::vector<Remedy> remedies;
  Decided decided;
};

struct Claim {
  std::string slot;
  std::string slurm_id;  // Empty without a scheduler.
  std::string nodes;
  Time started = 0;
  Time queued = 0;  // Since when it had a slot, and nothing to wait for but Slurm.
  int cores = 0;
  std::string user;
  std::string account;
  std::string partition;
  bool is_packed = false;  // Its Slurm job runs other jobs too, and may outlive it.
};

struct FileRecord {
  std::string path;
  std::int64_t size = 0;
  std::int64_t modified_ns = 0;
  std::uint64_t inode = 0;
  bool is_restart = false;
  std::string sha256;        // Empty until it is hashed.
  bool is_state = false;     // A restart that stays in place from chunk to chunk.
  bool is_retained = false;  // RETAIN spares it: it is an output too, or the job did not write it.
  // The text of a symbolic link. The fields above then describe the file that it leads to. If it leads to none, the
  // size is -1 and the hash is the text's.
  std::string link;
  bool has_grown = false;   // Its job has added to it, as to a trajectory.
  bool is_auto = false;     // No glob names it, so it may be a restart, an output or neither.
  std::string fingerprint;  // The hash of what SEAL.FINGERPRINT prints, if anything.

  [[nodiscard]] bool has_content() const { return size >= 0; }
};

// Whether the two have the same size, time, inode and link.
bool has_same_stamp(const FileRecord& a, const FileRecord& b);
// Null if the list, which is sorted by path, lacks it.
const FileRecord* find_file(const std::vector<FileRecord>& sorted, const std::string& path);

struct BadInput {
  // With its attempt, the one that sealed the file. If no job did, the one that kept a copy before its script.
  std::string job;
  int attempt = 0;
  FileRecord found;  // Only its path, if it is missing. Its size is -1 if it is on another machine.
};

struct Ending {
  Outcome outcome = Outcome::lost;
  Time ended = 0;
  std::optional<int> exit_code;
  std::string detail;
  bool by_runner = false;    // Its own runner wrote this. Otherwise the script may still be alive.
  bool is_free = false;      // The job is not to blame, and spends no budget.
  bool is_hopeless = false;  // No retry could end otherwise.
  bool disk_full = false;
  bool stopped_cleanly = false;  // The script exited 0 after the warning.
  bool is_quiet = false;         // All of its processes ended by themselves, so no rank writes later.
  bool is_question = false;      // The job is held until the user has seen to what `detail` says.
  std::vector<BadInput> bad_inputs;
  int billed = 0;            // What the site charges for each of its hours, if that goes by weights.
  std::string unsealed_job;  // The question is about this job's lost seal, and is settled if that comes back.
  std::string remedy;        // The pattern of the remedy that the next attempt gets.
};

// Files at one point of an attempt, and the seals that the attempt ran on.
struct Snapshot {
  std::vector<FileRecord> files;
  std::vector<SealRef> parents;
  Strings globs;                   // Before the script: what the attempt declared, which a reload may change.
  Strings empty_folders;           // Before the script: those that the globs matched.
  std::vector<FileRecord> inputs;  // Before it, the unsealed files that it may consume; after it, those of SEAL.INPUTS.
  Strings removed;                 // After the script: the sealed inputs that have gone meanwhile, sorted.
  Strings resumed;                 // Before the script: what it takes over from earlier attempts, sorted.
  // Before the script, if the library is preloaded: the real path of the aside folder, as a URL. Unlike other paths, it
  // stays as it was if the run directory moves, as those in the library's logs do.
  std::string tracked_from;
  bool is_in_sight = false;  // The tracker is preloaded, and saw every write of the lane's previous job.
};

// What a lane's jobs have done with large files of one kind. A later value takes the place of an earlier one.
enum class Habit { written, read, grown, overwritten };

// What the preloaded library has seen an attempt do. The lists are sorted.
struct Writes {
  Strings paths;  // The files and links in the campaign's folders that it alone has made or changed.
  // The older ones that it has changed or removed, as they were. One that has only grown needs no copy. Any other has a
  // kept copy if it has a hash. A finished job lists only those that it would need to run again.
  std::vector<FileRecord> originals;
  Strings made_folders;
  Strings removed_folders;
  Strings elsewhere;
  Strings shared;                       // Somebody else has written these too.
  Strings young;                        // Somebody has made these while it ran, and it has written them.
  std::string blind;                    // A program or step that the tracker could not see, if any.
  std::map<std::string, Habit> habits;  // Keyed by kind_of_file(): a path without its digits.
  bool is_final = false;                // It was taken for a rollback, when nothing could write any more.

  [[nodiscard]] bool has(const std::string& path) const { return std::ranges::binary_search(paths, path); }
};

// One call of stint_declare.
struct Declaration {
  Strings globs;
  bool is_restart = false;
  std::vector<FileRecord> before;  // The files that are older than the attempt. Each has a kept copy.
};

struct Checkpoint {
  Snapshot snapshot;
  Strings resume;                    // The files of the newest call, as the script named them.
  Strings seen;                      // A short hash for each call so far, to tell progress from going over old ground.
  std::vector<FileRecord> earlier;   // Of a model's own checkpoint: files that it had finished by then, and that stay.
  std::string time;                  // What <TIME> stood for in the set's file names.
  Strings absent;                    // Files that the script had deleted by then.
  std::vector<FileRecord> unlisted;  // Files that no glob names, as they were then. Each stays if it is still so.
};

// A change to a sealed file that `stint accept` has taken into the seal.
struct Acceptance {
  std::string path;
  std::string sealed_sha256;
  std::string by;
  std::string why;
};

struct Seal {
  int attempt = 0;
  Time sealed = 0;
  Snapshot snapshot;
  std::string digest;  // Equal for two seals exactly when a job's descendants could not tell them apart.
  std::vector<Acceptance> accepted;
  Decided decided;
};

// A seal that is no longer in force.
struct Withdrawal {
  Seal seal;
  bool must_rerun = false;  // If not, the seal comes back when its parents' seals turn out the same.
  Time not_before = 0;
  bool is_cleared = false;  // The user asked for it, and its files are in quarantine.
  Strings stopped;          // Later jobs whose ranks may write this job's files until their slots have ended.
};

// The daemon's decision that a job ends without another attempt.
struct Verdict {
  bool is_skipped = false;  // If not, it has failed.
  std::string cause;
};

// A runner's word to the daemon that records have changed.
struct Note {
  std::string slot;
  std::string job;
  bool has_ended = false;
  std::string why_empty;          // If it ended without an attempt.
  bool is_excused = false;        // `why_empty` is transient, and no fault of the slot.
  bool has_request = false;       // It is from a user's command.
  std::string notice;             // For the user, once in a campaign.
  std::int64_t idle_core_ms = 0;  // What its slot has cost beyond its attempts.
  std::string awaited;            // The job whose seal or order the slot did not find.
  bool is_last = false;           // Its runner adds no more to the job's log.
  bool has_begun_pool = false;
};

// A list of jobs for a pool.
struct BatchHead {
  std::string pool;
  int epoch = 0;
  Strings jobs;  // Parents come first.
};

enum class Verb { retry, rerun, skip, hold, release, cancel, stop, reload, look, accept };
inline constexpr std::string_view kVerbNames[] = {"retry",  "rerun", "skip",   "hold", "release",
                                                  "cancel", "stop",  "reload", "look", "accept"};

// A user's command, for the holder of the lease to apply.
struct Request {
  Verb verb = Verb::look;
  Strings jobs;  // Of a reload: those that gain a parent.
  std::string by;
  bool ends_running = false;  // These two are of a stop.
  bool keeps_queued = false;
  std::string frozen;  // These are of a reload.
  int revision = 0;
  Strings removed;
  std::string staged;  // The folder in which the project's changed files wait until the reload is agreed.
  std::string project_dir;
  Strings project_files;
  std::vector<BadInput> files;  // These two are of an accept. A file that is gone has no hash.
  std::string why;
};

struct Answer {
  std::int64_t changed = 0;
  std::string refusal;
  bool is_final = false;  // Slurm's queue has been dealt with too.
  bool has_reached_slurm = false;
};

// What users have decided, and records of single jobs do not show.
struct Decisions {
  Strings held;
  Strings cancelled;
  Strings skipped;
};

enum class Mode {
  running,
  tending,  // No more is submitted, and the queued slots go on.
  stopped
};

// What holds for all jobs of a campaign. Each machine has one such record, which only the daemon writes.
struct Control {
  int epoch = 0;  // Orders of an earlier one are outdated.
  Mode mode = Mode::running;
  std::string last_request;  // The last one that was applied in full, and how many jobs it changed.
  std::int64_t last_changed = 0;
  std::string second_copy;  // Its folder, if this machine has one.

  bool operator==(const Control&) const = default;
};

}  // namespace stint::journal
