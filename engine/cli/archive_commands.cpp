// The verified transfer on its own, without a campaign.
#include <unistd.h>

#include <algorithm>

#include "base/json.hpp"
#include "base/slurm_time.hpp"
#include "engine/cli/commands.hpp"
#include "engine/cli/run_arguments.hpp"
#include "engine/ops/restore_jobs.hpp"
#include "slurm_adapter/client.hpp"
#include "transfer/archive.hpp"
#include "transfer/names.hpp"
#include "transfer/restore.hpp"
#include "transfer/verify.hpp"

namespace stint::cli {
namespace {

// At a terminal, one line that is rewritten. In a log, a line as soon as a phase has a rate, and then one a minute.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { clear(); }

  std::function<void(const transfer::Progress&)> printer() {
    return [this](const transfer::Progress& progress) { show(progress); };
  }

  void clear() const {
    if (at_terminal_) std::fputs("\r\33[K", stderr);
  }

 private:
  void show(const transfer::Progress& progress) {
    if (at_terminal_) return fmt::print(stderr, "\r\33[K{}", transfer::progress_text(progress));
    if (progress.bytes == 0 || (progress.phase == phase_ && host::now() - shown_ < 60 * kSecond)) return;
    phase_ = progress.phase;
    shown_ = host::now();
    fmt::print(stderr, "stint: {}\n", transfer::progress_text(progress));
  }

  bool at_terminal_ = ::isatty(STDERR_FILENO) != 0;
  std::string phase_;
  Time shown_ = 0;
};

void print_notices(const Strings& notices) {
  for (const auto& notice : notices) fmt::print(stderr, "stint: {}\n", notice);
}

// Prints each name after its word as it comes, or keeps them all for the JSON.
class Listing {
 public:
  Listing(Strings labels, bool as_json) : labels_(std::move(labels)), names_(labels_.size()), as_json_(as_json) {}

  template <class Label>
  void add(Label label, const std::string& name) {
    const auto index = static_cast<std::size_t>(label);
    if (as_json_) return names_.at(index).push_back(name);
    fmt::print("{} {}\n", labels_.at(index), transfer::escape_name(name));
  }

  Json add_to(Json json) {
    for (std::size_t i = 0; i < labels_.size(); ++i) {
      std::ranges::sort(names_[i]);
      json[labels_[i]] = names_[i];
    }
    return json;
  }

 private:
  Strings labels_;
  std::vector<Strings> names_;
  bool as_json_;
};

struct ArchiveArguments {
  transfer::ArchiveRequest request;
  std::optional<int> streams;
  std::string bundle;
  bool dry_run = false;
  bool as_json = false;
  bool submit = false;
  std::string partition;
  std::string account;
  std::string time;
  std::optional<int> slots;
};

Json report_json(const transfer::ArchiveReport& report) {
  return {{"files", report.files},           {"bytes", report.bytes},    {"sent", report.sent},
          {"sent_bytes", report.sent_bytes}, {"purged", report.purged},  {"purged_bytes", report.purged_bytes},
          {"replaced", report.replaced},     {"notices", report.notices}};
}

int show_plan(const transfer::ArchiveRequest& request, bool as_json) {
  Listing steps({"send", "compare", "purge"}, as_json);
  const auto report = transfer::plan_archive(request, [&](auto step, const auto& name) { steps.add(step, name); });
  print_notices(report.notices);
  if (as_json) {
    fmt::print("{}", dump_output(steps.add_to(report_json(report))));
  } else {
    fmt::print("Of {} ({}), it would send {} ({}) and purge {} ({}).\n", count_of(report.files, "file"),
               size_text(report.bytes), report.sent, size_text(report.sent_bytes), report.purged,
               size_text(report.purged_bytes));
  }
  return kDone;
}

Strings command_for(const transfer::ArchiveRequest& request) {
  Strings argv{host::own_executable(), "archive"};
  const auto add = [&](const char* option, const std::string& value) {
    if (!value.empty()) argv.push_back(fmt::format("{}={}", option, value));
  };
  if (request.purge) argv.emplace_back("--purge");
  for (const auto& pattern : request.exclude) add("--exclude", pattern);
  add("--bwlimit", request.bandwidth);
  if (request.streams != 0) add("--streams", std::to_string(request.streams));
  if (request.bundle_bytes != 0) add("--bundle", std::to_string(request.bundle_bytes));
  add("--ssh-config", request.ssh_config);
  add("--mounted", request.mounted);
  argv.insert(argv.end(), {"--", request.from, request.to});
  return argv;
}

slurm::Partition partition_named(const std::string& name, slurm::Client& slurm) {
  for (auto& partition : slurm.partitions()) {
    if (name.empty() ? partition.is_default : partition.name == name) return std::move(partition);
  }
  return {};
}

std::int64_t wall_time(const ArchiveArguments& arguments, const slurm::Partition& partition) {
  constexpr std::int64_t kDay = 86400;
  if (arguments.time.empty()) return partition.max_seconds.value_or(kDay);
  const auto seconds = parse_slurm_time(arguments.time);
  if (seconds.value_or(0) <= 0) throw UserError("--time is \"{}\". Write it as 12:00:00.", arguments.time);
  if (partition.max_seconds && seconds > partition.max_seconds)
    throw UserError("--time is {}, but the partition {} allows {}. Leave it out.", arguments.time, partition.name,
                    clock_duration(*partition.max_seconds));
  return seconds.value_or(0);
}

int submit(transfer::ArchiveRequest request, const ArchiveArguments& arguments) {
  transfer::check_request(request);
  const auto log = fmt::format("stint-archive-{}.log", host::random_hex(6));
  request.exclude.push_back(log);  // The current folder may lie in the source.
  host::LocalHost here;
  slurm::Client slurm(here);
  const auto partition = partition_named(
      arguments.partition.empty() ? host::environment_value("SBATCH_PARTITION") : arguments.partition, slurm);
  const std::int64_t streams = arguments.streams.value_or(4);
  slurm::Submission submission{.name = "stint-archive",
                               .request = {.seconds = wall_time(arguments, partition)},
                               .argv = command_for(request),
                               .log = std::filesystem::absolute(log)};
  auto& resources = submission.request.components.emplace_back(slurm::Component{
      .partition = arguments.partition,
      .account = arguments.account,
      .tasks = "1",
      .cpus_per_task = std::to_string(partition.node_cpus > 0 ? std::min(streams, partition.node_cpus) : streams)});
  // Slurm would queue some requests that can never start.
  auto trial = submission;
  trial.log = "/dev/null";
  if (const auto reply = slurm.test(trial); reply.answer == slurm::Answer::refused)
    throw UserError("Slurm refuses the job: {} {}", reply.message, reply.remedy);

  Strings ids;
  while (std::ssize(ids) < arguments.slots.value_or(3)) {
    const auto reply = slurm.submit(submission);
    if (reply.answer != slurm::Answer::accepted) {
      const auto reason = fmt::format("{} {}", reply.message, reply.remedy);
      if (ids.empty() && reply.answer == slurm::Answer::refused) throw UserError("Slurm refuses the job: {}", reason);
      if (ids.empty()) throw Failure("the job may not have been submitted: {}", reason);
      fmt::print(stderr, "stint: warning: no more than {} could be queued: {}\n", count_of(std::ssize(ids), "job"),
                 reason);
      break;
    }
    ids.push_back(reply.id);
    // A job runs only if none before it has succeeded, and otherwise Slurm removes it.
    resources.own_lines = {"#SBATCH --dependency=afternotok:" + join(ids, ":"), "#SBATCH --kill-on-invalid-dep=yes"};
  }
  if (arguments.as_json) {
    fmt::print("{}", dump_output({{"slurm_ids", ids}, {"log", submission.log.string()}}));
  } else {
    fmt::print("Submitted {}. The log is {}. To stop: scancel {}\n", join(ids, ", "), log,
               join({ids.rbegin(), ids.rend()}, " "));
  }
  return kDone;
}

int archive(const ArchiveArguments& arguments) {
  auto request = arguments.request;
  request.streams = arguments.streams.value_or(0);
  if (!arguments.bundle.empty()) {
    request.bundle_bytes = parse_size(arguments.bundle).value_or(0);
    if (request.bundle_bytes == 0) throw UserError("--bundle is \"{}\". Write a size such as 2G.", arguments.bundle);
  }
  if (arguments.submit) return submit(request, arguments);
  if (arguments.slots || !(arguments.partition + arguments.account + arguments.time).empty())
    throw UserError("--partition, --account, --time and --slots are for a batch job. Add --submit.");
  if (arguments.dry_run) return show_plan(request, arguments.as_json);

  ProgressLine line;
  request.on_progress = line.printer();
  const auto report = transfer::archive(request);
  line.clear();
  print_notices(report.notices);
  fmt::print("{}", arguments.as_json ? dump_output(report_json(report)) : transfer::report_text(report) + '\n');
  return kDone;
}

struct VerifyArguments {
  transfer::VerifyRequest request;
  bool as_json = false;
};

int verify(const VerifyArguments& arguments) {
  ProgressLine line;
  Listing faults({"missing", "changed", "unreadable", "extra"}, arguments.as_json);
  auto request = arguments.request;
  request.on_progress = line.printer();
  request.on_fault = [&](transfer::Fault fault, const std::string& name) {
    line.clear();
    faults.add(fault, name);
  };
  const auto report = transfer::verify(request);
  line.clear();
  if (arguments.as_json) {
    fmt::print("{}", dump_output(faults.add_to({{"files", report.files}, {"bytes", report.bytes}})));
  } else {
    fmt::print("verified {} ({}); {}\n", count_of(report.files, "file"), size_text(report.bytes),
               count_of(report.faults, "fault"));
  }
  return report.faults == 0 ? kDone : kWorkFailed;
}

struct RestoreArguments {
  transfer::RestoreRequest request;
  bool as_json = false;
};

int restore(const RestoreArguments& arguments) {
  ProgressLine line;
  auto request = arguments.request;
  request.on_progress = line.printer();
  if (!ops::is_campaign(request.archive) && request.into.find_first_of("*?") != std::string::npos &&
      !std::filesystem::exists(request.into))
    throw UserError("\"{}\" stands where the folder to restore into belongs. Write: stint restore ARCHIVE INTO PATTERN",
                    request.into);
  auto jobs = request.patterns;
  jobs.insert(jobs.begin(), request.into);
  const auto report = ops::is_campaign(request.archive)
                          ? ops::restore_jobs(request.archive, jobs, request.on_progress, conclude_request)
                          : transfer::restore(request);
  line.clear();
  print_notices(report.notices);
  if (arguments.as_json) {
    fmt::print("{}", dump_output({{"files", report.files},
                                  {"bytes", report.bytes},
                                  {"present", report.present},
                                  {"notices", report.notices}}));
  } else {
    fmt::print("restored and verified {} ({}); {} there already\n", count_of(report.files, "file"),
               size_text(report.bytes), report.present);
  }
  return kDone;
}

constexpr const char* kSshConfigHelp = "A configuration file for ssh, in place of ~/.ssh/config";

void add_archive(Command& stint) {
  auto command = stint.add("archive", "Copy a folder's content to an archive, and prove each copy by its hash",
                           "If it is cut short, the same command goes on where it stopped.\n"
                           "Example: stint archive out tape:/gdata/out --purge --submit --partition dtn");
  auto& arguments = command.does<ArchiveArguments>(archive);
  auto& request = arguments.request;
  command.argument("SRC", request.from, "A folder, or host:folder")
      .argument("DEST", request.to, "A folder, or host:folder; it is made if it is missing")
      .flag("--purge", request.purge, "Delete the sources once every copy is proven")
      .flag("--dry-run", arguments.dry_run, "Only list what would be sent and purged")
      .option("--exclude", "PATTERN", request.exclude, "Leave these files alone; may be repeated")
      .option("--bwlimit", "SIZE", request.bandwidth, "Bytes per second over all streams, such as 500M")
      .number("--streams", arguments.streams, 1, "How many rsyncs run at once (default: 4 or more)")
      .option("--bundle", "SIZE", arguments.bundle, "Pack small files into tar files of this size, such as 2G")
      .option("--ssh-config", "FILE", request.ssh_config, kSshConfigHelp)
      .option("--mounted", "DIR", request.mounted, "Fail unless DEST's host has this folder")
      .flag("--submit", arguments.submit, "Run as a Slurm job")
      .option("--partition", "NAME", arguments.partition, "The job's partition")
      .option("--account", "NAME", arguments.account, "The job's account")
      .option("--time", "TIME", arguments.time, "The job's wall time (default: the partition's limit, or a day)")
      .number("--slots", arguments.slots, 1, "Queue so many jobs, each in case those before it fail (default: 3)")
      .json_flag(arguments.as_json)
      .exclusive("--submit", "--dry-run");
}

void add_verify(Command& stint) {
  auto command = stint.add("verify", "Read an archive, and name each missing, changed or extra file",
                           "It exits 1 if it finds any.\nExample: stint verify tape:/gdata/out");
  auto& arguments = command.does<VerifyArguments>(verify);
  command.argument("DEST", arguments.request.archive, "The archive: a folder, or host:folder")
      .arguments("NAME", arguments.request.patterns, "Only these files, folders or patterns")
      .option("--ssh-config", "FILE", arguments.request.ssh_config, kSshConfigHelp)
      .json_flag(arguments.as_json);
}

void add_restore(Command& stint) {
  auto command = stint.add("restore", "Bring files back from an archive, verified",
                           "`stint restore RUN PATTERN...` brings back the purged files of a campaign's jobs.\n"
                           "Example: stint restore tape:/gdata/out out 'fc0/restart_12_*'");
  auto& arguments = command.does<RestoreArguments>(restore);
  command.argument("ARCHIVE", arguments.request.archive, "A folder, or host:folder")
      .argument("INTO", arguments.request.into, "A folder on this machine")
      .arguments("PATTERN", arguments.request.patterns, "Only these files, folders or patterns")
      .option("--ssh-config", "FILE", arguments.request.ssh_config, kSshConfigHelp)
      .json_flag(arguments.as_json);
}

}  // namespace

void add_archive_commands(Command& stint) {
  add_archive(stint);
  add_verify(stint);
  add_restore(stint);
}

}  // namespace stint::cli
