#include "slurm_adapter/replies.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/slurm_time.hpp"

namespace stint::slurm {
namespace {

constexpr std::pair<std::string_view, Phase> kPhases[] = {
    {"PENDING", Phase::pending},       {"REQUEUED", Phase::pending},
    {"REQUEUE_HOLD", Phase::pending},  {"REQUEUE_FED", Phase::pending},
    {"RESV_DEL_HOLD", Phase::pending}, {"SPECIAL_EXIT", Phase::pending},
    {"COMPLETING", Phase::completing}, {"COMPLETED", Phase::completed},
    {"FAILED", Phase::failed},         {"TIMEOUT", Phase::timeout},
    {"DEADLINE", Phase::cancelled},    {"CANCELLED", Phase::cancelled},
    {"NODE_FAIL", Phase::node_fail},   {"BOOT_FAIL", Phase::node_fail},
    {"PREEMPTED", Phase::preempted},   {"OUT_OF_MEMORY", Phase::out_of_memory}};

struct KnownError {
  std::string_view text;
  Answer answer;
  std::string_view remedy;
};

// The first match wins. A full queue and an impossible request share the "violates accounting/QOS policy" text,
// and only the limit's name on the line before it tells them apart.
constexpr KnownError kErrors[] = {
    {"Socket timed out", Answer::unclear},
    {"Zero Bytes were transmitted", Answer::unclear},
    {"Unexpected message received", Answer::unclear},
    {"Unable to contact slurm controller (connect failure)", Answer::try_later},
    {"Unable to contact slurm controller", Answer::unclear},
    {"missing socket error", Answer::unclear},
    {"Connection timed out", Answer::unclear},
    {"Communication connection failure", Answer::unclear},
    {"Message send failure", Answer::unclear},
    {"Message receive failure", Answer::unclear},
    {"Rate limit exceeded", Answer::try_later},
    {"MaxJobCount limit reached", Answer::try_later},
    {"job queue full", Answer::try_later},
    {"Partition in DOWN state", Answer::try_later},
    {"configuration not available now", Answer::try_later},
    {"backup controller in standby", Answer::try_later},
    {"Controller is in standby", Answer::try_later},
    {"SubmitJob", Answer::try_later},
    {"Resource temporarily unavailable", Answer::try_later},
    {"temporarily unable to accept job", Answer::try_later},
    {"Required partition not available", Answer::try_later},
    {"Required node not available", Answer::try_later},
    {"Requested nodes are busy", Answer::try_later},
    {"System submissions disabled", Answer::try_later},
    {"I/O error writing script", Answer::try_later},
    {"Job dependency problem", Answer::try_later},
    {"Protocol authentication error", Answer::try_later},
    {"Invalid partition name", Answer::refused, "Set PARTITION to one that `sinfo -s` lists."},
    {"Invalid account", Answer::refused, "Set the platform's PROJECT to an account that may use this partition."},
    {"Invalid qos", Answer::refused, "QUEUE names a QOS, not a partition. Set it to one of yours, or use PARTITION."},
    {"MaxWall", Answer::refused, "Lower WALLCLOCK, or choose a QUEUE with a longer limit."},
    {"time limit is invalid", Answer::refused, "Lower WALLCLOCK, or choose a PARTITION with a longer limit."},
    {"node configuration is not available", Answer::refused,
     "Ask for no more nodes, cores, memory or devices than the partition has (`sinfo -Nl`). Slurm also says this "
     "of an allocation that is spent (`sshare -l`)."},
    {"More processors requested", Answer::refused, "Lower PROCESSORS or THREADS, or choose a larger PARTITION."},
    {"Node count specification invalid", Answer::refused, "Lower NODES, or choose a larger PARTITION."},
    {"configuration source", Answer::refused,
     "Slurm is not set up here. Run on a login node, or start a private Slurm: eval \"$(stint sandbox up)\""},
    {"Unable to process configuration file", Answer::refused, "Point SLURM_CONF at a running Slurm, or unset it."},
    {"option '--x11", Answer::refused, "Only a site's plug-in gives sbatch that option. Remove X11."},
    {"invalid entry for --cluster", Answer::refused, "Set CLUSTER to one that `sacctmgr show clusters` lists."},
    {"No cluster '", Answer::refused, "Set CLUSTER to one that `sacctmgr show clusters` lists."},
    {"Invalid generic resource", Answer::refused, "Set GPUS and GRES to what `sinfo -o '%P %G'` lists."},
    {"Invalid feature", Answer::refused, "Set CONSTRAINT to what `sinfo -o '%P %f'` lists."},
    {"EXPORT failed", Answer::refused, "Correct the EXPORT command."},
    {"cannot run sbatch", Answer::refused, "Put Slurm's commands on PATH."}};

// "1234" or "1234;cluster", or the sentence that a site's wrapper may print in spite of --parsable.
std::string find_job_id(std::string_view output) {
  constexpr std::string_view kSentence = "Submitted batch job ";
  std::string id;
  for (std::string_view line : words(output, "\n")) {
    if (line.starts_with(kSentence))
      line = line.substr(kSentence.size(), line.find(' ', kSentence.size()) - kSentence.size());
    if (line = line.substr(0, line.find(';')); is_digits(line)) id = line;
  }
  return id;
}

}  // namespace

Phase phase_of(std::string_view state) {
  const auto word = state.substr(0, state.find(' '));  // sacct prints "CANCELLED by 1234".
  for (const auto& [name, phase] : kPhases) {
    if (name == word) return phase;
  }
  return Phase::running;
}

bool is_job_id(std::string_view text) {
  const auto cut = text.find('_');
  return is_digits(text.substr(0, cut)) && (cut == std::string_view::npos || is_digits(text.substr(cut + 1)));
}

std::vector<QueueEntry> parse_queue(std::string_view text) {
  std::vector<QueueEntry> entries;
  constexpr std::size_t kShortLine = 48;
  entries.reserve(text.size() / kShortLine);
  const auto take_until = [](std::string_view& rest, char separator) {
    const auto field = rest.substr(0, rest.find(separator));
    rest.remove_prefix(std::min(field.size() + 1, rest.size()));
    return field;
  };
  while (!text.empty()) {
    auto line = trim(take_until(text, '\n'));
    // A heterogeneous job shows as "49+0", "49+1"; its first component stands for it.
    auto component = take_until(line, '|');
    const auto id = take_until(component, '+');
    if ((!component.empty() && component != "0") || !is_job_id(id)) continue;
    const auto state = take_until(line, '|');
    // A federation leaves this where a sibling cluster has taken the job.
    if (state == "REVOKED" || line.find('|') == std::string_view::npos) continue;
    const auto reason = take_until(line, '|');
    const auto task = id.substr(std::min(id.find('_'), id.size()));
    entries.push_back({std::string(id), phase_of(state), std::string(reason), std::string(line).append(task)});
  }
  return entries;
}

Phase cause_of(const QueueEntry& entry, std::string_view log) {
  constexpr std::pair<std::string_view, Phase> kSigns[] = {
      {"TimeLimit", Phase::timeout},           {"DUE TO TIME LIMIT", Phase::timeout},
      {"NodeDown", Phase::node_fail},          {"DUE TO NODE FAILURE", Phase::node_fail},
      {"DUE TO PREEMPTION", Phase::preempted}, {"DUE TO JOB REQUEUE", Phase::preempted}};
  if (entry.phase == Phase::pending) return Phase::preempted;  // It ran, so it has been requeued.
  if ((entry.phase == Phase::completing || entry.phase == Phase::failed) && shows_out_of_memory(log))
    return Phase::out_of_memory;
  if (entry.phase != Phase::completing) return entry.phase;
  for (const auto& [sign, cause] : kSigns) {
    if (entry.reason == sign || contains(log, sign)) return cause;
  }
  return Phase::cancelled;
}

std::string_view name_of(Phase phase) {
  constexpr std::string_view kNames[] = {"pending", "running",   "completing", "completed", "failed",
                                         "timeout", "cancelled", "node_fail",  "preempted", "out_of_memory"};
  return kNames[static_cast<std::size_t>(phase)];
}

bool shows_out_of_memory(std::string_view log) {
  return contains(log, "oom-kill event") || contains(log, "oom_kill event") || contains(log, ": Out Of Memory") ||
         contains(log, "Exceeded job memory limit");
}

bool shows_cancelled_step(std::string_view output, const std::string& job_number) {
  const auto line_at = [&](std::size_t at) { return output.substr(at, output.find('\n', at) - at); };
  const auto report = output.rfind("*** STEP " + job_number);
  if (report == std::string_view::npos || !contains(line_at(report), " CANCELLED AT ")) return false;
  const auto error = output.rfind("srun: error: ");
  return error == std::string_view::npos || error < report;
}

bool never_starts(std::string_view reason) {
  if (awaits_turn(reason)) return false;  // Nearly all of a long queue.
  constexpr std::string_view kParts[] = {"PartitionTimeLimit",
                                         "PartitionNodeLimit",
                                         "PartitionConfig",
                                         "BadConstraints",
                                         "MaxWall",
                                         "PerJob",
                                         "PerNode",
                                         "QOSMin",
                                         "MaxMemPerLimit",
                                         "ReservationDeleted",
                                         "ReservationInvalid",
                                         "InvalidAccount",
                                         "InvalidQOS",
                                         "NotAllowed",
                                         "NeverSatisfied"};
  return std::ranges::any_of(kParts, [&](std::string_view part) { return contains(reason, part); });
}

std::string_view remedy_for_wait(std::string_view reason) {
  if (awaits_turn(reason)) return {};
  if (never_starts(reason)) return "Have the limit raised, or ask for less and `stint reload`.";
  if (contains(reason, "RunMinutes")) return {};
  if (contains(reason, "Grp") && (contains(reason, "Minutes") || contains(reason, "Wall")))
    return "Ask the site for more, or set another PROJECT or a shorter WALLCLOCK and `stint reload`.";
  if (reason == "PartitionDown" || reason == "PartitionInactive")
    return "Ask the site when it is back, or set another PARTITION and `stint reload`.";
  if (reason == "JobHeldAdmin") return "Ask the site why.";
  return contains(reason, "requeued held") || reason == "JobHeldUser" ? "`squeue --me` has its id." : "";
}

bool awaits_turn(std::string_view reason) { return reason == "Dependency" || reason == "None"; }

std::string explain_reason(std::string_view reason) {
  // The first whose text is part of the reason wins.
  constexpr std::pair<std::string_view, std::string_view> kMeanings[] = {
      {"NeverSatisfied", "it depends on a job that can no longer end as it should"},
      {"Dependency", "the slots ahead of it have not ended"},
      {"Priority", "other jobs are ahead of it in the queue"},
      {"Resources", "it is next, and waits for enough nodes to come free"},
      {"JobHeldUser", "you have held it in Slurm; `scontrol release` frees it"},
      {"JobHeldAdmin", "an administrator has held it"},
      {"BeginTime", "its start has been put off"},
      {"Reservation", "its reservation has not begun, or the nodes are reserved for others"},
      {"Reserved for maintenance", "it would not end before a maintenance"},
      {"ReqNodeNotAvail", "nodes that it needs are down, drained or reserved"},
      {"DOWN, DRAINED", "nodes that it needs are down, drained or reserved"},
      {"NodeDown", "a node that it needs is down"},
      {"PartitionDown", "its partition is down"},
      {"PartitionInactive", "its partition starts no jobs"},
      {"PartitionTimeLimit", "its wall time is longer than its partition allows"},
      {"MaxWall", "its wall time is longer than its QOS or account allows"},
      {"PartitionNodeLimit", "its partition does not allow that many nodes, or that few"},
      {"PartitionConfig", "its partition has no such nodes"},
      {"BadConstraints", "no node meets its constraints"},
      {"RunMinutes", "running jobs use all that a limit of your account or QOS allows"},
      {"PerJob", "it asks for more than one job may have"},
      {"GrpWall", "the allocation of its account or QOS has too few hours left"},
      {"Minutes", "the allocation of its account or QOS has too few hours left"},
      {"JobsLimit", "as many jobs are running as the site allows"},
      {"MaxJobsPer", "as many jobs are running as the site allows"},
      {"InvalidAccount", "its account is not valid"},
      {"InvalidQOS", "its QOS is not valid"},
      {"NotAllowed", "its account or QOS may not use this partition"},
      {"Licenses", "the licences that it needs are in use"},
      {"Limit", "running jobs use all that a limit of your account or QOS allows"},
      {"None", "the scheduler has not looked at it yet"}};
  for (const auto& [part, meaning] : kMeanings) {
    if (contains(reason, part)) return fmt::format("{} ({})", meaning, reason);
  }
  return fmt::format("Slurm gives the reason {}", reason);
}

std::vector<int> cpus_by_node(std::string_view list) {
  constexpr std::int64_t kMostNodes = 1'000'000;
  std::vector<int> cpus;
  for (const auto& group : words(list, ",")) {
    const auto numbers = words(group + "(x1)", "(x)");
    const auto nodes = parse_integer(numbers.at(std::min<std::size_t>(1, numbers.size() - 1))).value_or(1);
    cpus.insert(cpus.end(), static_cast<std::size_t>(std::clamp<std::int64_t>(nodes, 0, kMostNodes)),
                static_cast<int>(parse_integer(numbers.front()).value_or(0)));
  }
  return cpus;
}

int allocated_cpus(const Strings& environment) {
  constexpr std::string_view kName = "SLURM_JOB_CPUS_PER_NODE";
  std::int64_t of_first = 0;
  std::int64_t of_components = 0;
  for (const std::string_view variable : environment) {
    if (!variable.starts_with(kName)) continue;
    for (const int cpus : cpus_by_node(variable.substr(variable.find('=') + 1)))
      (variable.substr(kName.size()).starts_with('=') ? of_first : of_components) += cpus;
  }
  return static_cast<int>(std::max(of_first, of_components));
}

std::int64_t weighted_billing(std::string_view resources) {
  const auto count_of_kind = [pieces = words(resources, "|,=_")](const char* kind) {
    const auto found = std::ranges::find(pieces, kind);
    return std::distance(found, pieces.end()) > 1 ? parse_integer(found[1]).value_or(0) : 0;
  };
  return count_of_kind("billing") != count_of_kind("cpu") ? count_of_kind("billing") : 0;
}

bool SubmitReply::is_at_own_limit() const {
  return contains(message, "MaxSubmitJob") && !contains(message, "PerAccount");
}
bool SubmitReply::needs_person() const {
  return contains(message, "Partition in DOWN state") || contains(message, "Required partition not available") ||
         contains(message, "submissions disabled") || contains(message, "nodes that are up") ||
         contains(message, "account is spent");
}
bool SubmitReply::has_missed_controller() const { return contains(message, "Unable to contact"); }
bool SubmitReply::has_bad_dependency() const { return contains(message, "dependency problem"); }

std::string_view SubmitReply::key_to_blame() const {
  constexpr std::pair<std::string_view, std::string_view> kKeys[] = {
      {"EXPORT", "EXPORT"},          {"Wall", "WALLCLOCK"},   {"time limit is", "WALLCLOCK"},
      {"nvalid account", "PROJECT"}, {"nvalid qos", "QUEUE"}, {"nvalid partition", "PARTITION"},
      {"cluster", "CLUSTER"}};
  for (const auto& [words, key] : kKeys) {
    if (contains(message, words)) return key;
  }
  return {};
}

SubmitReply read_submit_reply(const host::CommandResult& result) {
  SubmitReply reply{.message = join(words(replace_all(result.err, "sbatch: error: ", ""), "\n"), "; ")};
  if (result.ok()) {
    reply.id = find_job_id(result.out);
    if (!reply.id.empty()) reply.answer = Answer::accepted;
    if (reply.id.empty()) reply.message = "sbatch printed no job id";
    return reply;
  }
  if (result.timed_out || (result.status > 128 && result.status != 255)) {
    reply.message = "sbatch was stopped before it answered";
    return reply;
  }
  const auto* known = std::ranges::find_if(kErrors, [&](const auto& row) { return contains(result.err, row.text); });
  reply.is_known = known != std::end(kErrors);
  reply.answer = reply.is_known ? known->answer : Answer::refused;
  reply.remedy =
      reply.is_known ? known->remedy : "Correct the job's resources; `stint inspect` shows its #SBATCH lines.";
  return reply;
}

std::vector<Partition> parse_partitions(std::string_view text) {
  std::vector<Partition> partitions;
  for (const auto& line : words(text, "\n")) {
    const auto fields = split(line, '|');
    if (fields.size() != 6) continue;
    const auto number = [&](std::size_t at) {
      return std::max<std::int64_t>(parse_integer(trim(fields[at], "+")).value_or(1), 1);
    };
    Partition found{std::string(trim(fields[0], "*")),
                    fields[0].ends_with('*'),
                    parse_slurm_time(fields[1]),
                    fields[2] == "up",
                    number(3),
                    std::max<std::int64_t>(number(3) / (number(4) * number(5)), 1)};
    const auto known = std::ranges::find(partitions, found.name, &Partition::name);
    if (known == partitions.end()) {
      partitions.push_back(std::move(found));
    } else {
      known->node_cpus = std::max(known->node_cpus, found.node_cpus);
    }
  }
  return partitions;
}

}  // namespace stint::slurm
