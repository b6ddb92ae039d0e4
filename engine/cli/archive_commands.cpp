// The verified transfer on its own, without a campaign.
#include <algorithm>

#include "base/json.hpp"
#include "base/slurm_time.hpp"
#include "engine/campaign/state_folder.hpp"
#include "engine/cli/batch_job.hpp"
#include "engine/cli/commands.hpp"
#include "engine/cli/progress_line.hpp"
#include "engine/cli/result_commands.hpp"
#include "engine/cli/run_arguments.hpp"
#include "engine/ops/restore_jobs.hpp"
#include "transfer/archive.hpp"
#include "transfer/names.hpp"
#include "transfer/restore.hpp"
#include "transfer/verify.hpp"

namespace stint::cli {
namespace {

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

struct StoreArguments {
  Via via;
  std::string timeout;

  void add_to(Command& command, bool puts) {
    if (puts) command.option("--put", "COMMAND", via.put, "For tape or an object store: stores the file $1 as $2");
    command.option("--get", "COMMAND", via.get, "For tape or an object store: fetches $1 into the file $2")
        .option("--sha256", "COMMAND", via.sha256, "Prints the store's own hash of $1, in place of reading it back")
        .option("--timeout", "TIME", timeout, "For each of those commands (default: 12:00:00)");
  }

  [[nodiscard]] Via read() const {
    auto whole = via;
    if (via.empty() && !(via.sha256 + timeout).empty())
      throw UserError("--sha256 and --timeout are for a store. Add --get.");
    whole.timeout_seconds = parse_slurm_time(timeout).value_or(0);
    if (!timeout.empty() && whole.timeout_seconds <= 0)
      throw UserError("--timeout is \"{}\". Write it as 12:00:00.", timeout);
    if (!via.empty() && state_folder().empty())
      throw UserError("stint has no place for a store's lists. Set HOME or XDG_STATE_HOME.");
    whole.lists = state_folder() / "stores";
    return whole;
  }
};

struct ArchiveArguments {
  transfer::ArchiveRequest request;
  std::optional<int> streams;
  std::string bundle;
  bool dry_run = false;
  bool as_json = false;
  BatchJob batch;
  StoreArguments store;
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
  add("--put", request.via.put);
  add("--get", request.via.get);
  add("--sha256", request.via.sha256);
  if (request.via.timeout_seconds > 0) add("--timeout", clock_duration(request.via.timeout_seconds));
  argv.insert(argv.end(), {"--", request.from, request.to});
  return argv;
}

int submit(transfer::ArchiveRequest request, const ArchiveArguments& arguments) {
  transfer::check_request(request);
  const auto log = batch_log("archive");
  request.exclude.push_back(log);  // The current folder may lie in the source.
  return arguments.batch.submit(command_for(request), log, arguments.streams.value_or(4), arguments.as_json);
}

int archive(const ArchiveArguments& arguments) {
  auto request = arguments.request;
  request.streams = arguments.streams.value_or(0);
  if (!arguments.bundle.empty()) {
    request.bundle_bytes = parse_size(arguments.bundle).value_or(0);
    if (request.bundle_bytes == 0) throw UserError("--bundle is \"{}\". Write a size such as 2G.", arguments.bundle);
  }
  request.via = arguments.store.read();
  if (arguments.batch.is_wanted) return submit(request, arguments);
  arguments.batch.refuse_options();
  if (arguments.dry_run) return show_plan(request, arguments.as_json);

  ProgressLine line;
  request.on_progress = line.printer();
  const auto report = transfer::archive(request);
  line.clear();
  print_notices(report.notices);
  fmt::print("{}", arguments.as_json ? dump_output(report_json(report)) : transfer::report_text(report) + '\n');
  return kDone;
}

struct VerifyArguments : CampaignAudit {
  std::string ssh_config;
  StoreArguments store;
};

int verify(const VerifyArguments& arguments) {
  transfer::VerifyRequest request{arguments.run, arguments.selection.patterns, arguments.ssh_config,
                                  arguments.store.read()};
  if (request.via.empty() && ops::is_campaign(arguments.run)) return verify_campaign(arguments);
  arguments.refuse_for_archive();
  ProgressLine line;
  Listing faults({"missing", "changed", "unreadable", "extra"}, arguments.as_json);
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
  StoreArguments store;
};

int restore(const RestoreArguments& arguments) {
  ProgressLine line;
  auto request = arguments.request;
  request.on_progress = line.printer();
  request.via = arguments.store.read();
  const bool is_campaign = request.via.empty() && ops::is_campaign(request.archive);
  if (!is_campaign && request.into.find_first_of("*?") != std::string::npos && !std::filesystem::exists(request.into))
    throw UserError("\"{}\" stands where the folder to restore into belongs. Write: stint restore ARCHIVE INTO PATTERN",
                    request.into);
  auto jobs = request.patterns;
  jobs.insert(jobs.begin(), request.into);
  const auto report = is_campaign ? ops::restore_jobs(request.archive, jobs, request.on_progress, conclude_request)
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
      .json_flag(arguments.as_json);
  arguments.store.add_to(command, true);
  arguments.batch.add_to(command);
  command.exclusive("--submit", "--dry-run");
}

void add_verify(Command& stint) {
  auto command = stint.add("verify", "Hold a campaign's or an archive's files against their hashes",
                           "RUN may be an archive, and PATTERN then names files in it. It exits 1 if it finds a "
                           "fault.\nExample: stint verify decadal-run --sample 5");
  auto& arguments = command.does<VerifyArguments>(verify);
  arguments.add_to(command);
  command.option("--ssh-config", "FILE", arguments.ssh_config, kSshConfigHelp);
  arguments.store.add_to(command, false);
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
  arguments.store.add_to(command, false);
}

}  // namespace

void add_archive_commands(Command& stint) {
  add_archive(stint);
  add_verify(stint);
  add_restore(stint);
  add_result_commands(stint);
}

}  // namespace stint::cli
