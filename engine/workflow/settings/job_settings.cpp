#include "engine/workflow/settings/job_settings.hpp"

#include <algorithm>

#include "base/paths.hpp"
#include "base/size.hpp"
#include "engine/workflow/settings/login_settings.hpp"
#include "engine/workflow/settings/resources.hpp"
#include "engine/workflow/settings/staging.hpp"
#include "engine/workflow/settings/values.hpp"
#include "engine/workflow/syntax/placeholder.hpp"
#include "engine/workflow/templates/variables.hpp"
#include "spec/archive_limits.hpp"

namespace stint::workflow {
namespace {

namespace fs = std::filesystem;

// Without a limit, a wide ensemble would swamp the login node.
constexpr int kDefaultLocalJobs = 20;

template <class Find>
JobLimits read_limits(Find find, Diagnostics& diagnostics) {
  const auto limit = [&](std::string_view key, std::string_view other_spelling) -> std::optional<int> {
    const Node* written = find(key, other_spelling);
    if (written == nullptr || parse_integer(written->text).value_or(0) < 0) return std::nullopt;
    return read_integer(written, {1}, diagnostics);
  };
  return {limit("TOTALJOBS", "TOTAL_JOBS"), limit("MAXWAITINGJOBS", "MAX_WAITING_JOBS")};
}

const Node* first_set(std::initializer_list<const Node*> candidates) {
  const auto* found = std::ranges::find_if(candidates, [](const Node* node) { return node != nullptr; });
  return found != candidates.end() ? *found : nullptr;
}

// One of stint's own groups of keys. An old workflow may use the same name for a value of its own.
const Node* group(Scope& scope, std::string_view key) {
  const auto* keys = scope.section.keys->get(key);
  if (keys == nullptr || keys->is_mapping()) return keys;
  scope.diagnostics.add(
      Severity::doubtful, keys->where,
      "{} has no effect unless it is {}a mapping of keys. docs/seals.md, recovery.md and archiving.md list them.", key,
      key == "SEAL" ? "auto or " : "");
  return nullptr;
}

fs::path below(const fs::path& base, const std::string& path) {
  return ((base / path).lexically_normal() / "").parent_path();
}

// "out/%MEMBER%" in a job that has no member would take every member's files.
bool check_no_empty_variable(Scope& scope, const Node& path) {
  for (auto at = path.text.find('%'); at != std::string::npos; at = path.text.find('%', at + 1)) {
    const auto found = placeholder_at(path.text, at);
    if (!found) continue;
    auto alone = path;
    alone.text = found->typed;
    if (scope.filled(&scope.keep(std::move(alone))) == nullptr || is_of_absent_axis(scope, found->name)) {
      scope.diagnostics.error(
          path.where,
          "{} is empty for {}, so ARCHIVE.{} would name another folder than it seems to. Remove it, or change RUNNING.",
          found->typed, scope.section.name, path.key);
      return false;
    }
    at += found->typed.size() - 1;
  }
  return true;
}

bool is_remote(const std::string& path) { return end_of_host(path).has_value(); }

std::optional<std::int64_t> read_bytes(Scope& scope, std::string_view key, bool (*is_allowed)(std::int64_t),
                                       std::string_view advice) {
  const auto* written = scope.own(key);
  const auto text = read_text(written, scope.diagnostics);
  const auto bytes = text ? parse_size(*text) : std::nullopt;
  if (text && !(bytes && is_allowed(*bytes)))
    scope.diagnostics.error(written->where, "{} is \"{}\". {}", written->key, *text, advice);
  return bytes;
}

std::vector<std::size_t> sealed_sections(Scope& scope) {
  const auto* written = scope.own("ARCHIVE.SEALED");
  Strings names;
  for (const auto& section : scope.workflow.sections) names.push_back(section.name);
  std::vector<std::size_t> found;
  for (const auto& name : written != nullptr ? words_of(*written, ", \t") : Strings{}) {
    const auto index = static_cast<std::size_t>(std::ranges::find(names, upper(name)) - names.begin());
    if (index == names.size()) {
      scope.diagnostics.error(written->where, "SEALED names \"{}\", which is no section.{}", name,
                              suggestion(upper(name), names));
    } else if (const auto* keys = scope.workflow.sections[index].keys; !seals_files(scope.workflow, *keys)) {
      scope.diagnostics.error(written->where, "SEALED names {}, which seals no files. Give that section a SEAL.", name);
    } else {
      found.push_back(index);
    }
  }
  return found;
}

fs::path archive_path(Scope& scope, const Node& keys, std::string_view key, const fs::path& work_dir) {
  const auto* written = keys.get(key);
  if (written == nullptr)
    scope.diagnostics.error(keys.key_where, "ARCHIVE has no {}. Give it a FROM and a TO folder.", key);
  if (written == nullptr || !check_no_empty_variable(scope, *written)) return {};
  const auto text = read_text(scope.filled(written), scope.diagnostics).value_or("");
  if (is_remote(text) || (key == "TO" && keys.get("VIA") != nullptr)) return text;
  if (key == "TO" && !text.starts_with('/'))
    scope.diagnostics.warn(written->where,
                           "TO starts from WORKDIR, so the archive would lie beside the work. Write the whole path.");
  if (text.starts_with('~') || text.starts_with('$') || contains(text, "/$"))
    scope.diagnostics.error(written->where,
                            "no shell reads this path, so ~ and $ stay as they are. Write the whole path.");
  return below(work_dir, text);
}

Via read_via(Scope& scope, const Node& archive) {
  auto& diagnostics = scope.diagnostics;
  const auto* keys = read_mapping(archive.get("VIA"), diagnostics);
  if (keys == nullptr) return {};
  const auto text = [&](const char* key) { return read_text(scope.own(key), diagnostics).value_or(""); };
  Via via{text("ARCHIVE.VIA.PUT"), text("ARCHIVE.VIA.GET"), text("ARCHIVE.VIA.SHA256"),
          read_duration(scope.own("ARCHIVE.VIA.TIMEOUT"), diagnostics).value_or(0)};
  if (via.put.empty() || via.get.empty())
    diagnostics.error(
        keys->key_where,
        "VIA needs both PUT, which stores the file $1 as $2, and GET, which fetches $1 into the file $2.");
  for (const char* key : {"BWLIMIT", "MOUNTED"}) {
    if (const auto* stray = archive.get(key))
      diagnostics.error(stray->key_where, "with VIA, only its commands reach the store. Remove {}.", key);
  }
  return via;
}

Archive read_archive(Scope& scope, const Node& keys, const fs::path& work_dir) {
  auto& diagnostics = scope.diagnostics;
  Archive archive{.from = archive_path(scope, keys, "FROM", work_dir),
                  .to = archive_path(scope, keys, "TO", work_dir),
                  .purge = read_boolean(scope.own("ARCHIVE.PURGE"), diagnostics).value_or(false),
                  .bandwidth = read_bandwidth(scope),
                  .exclude = read_texts(scope, "ARCHIVE.EXCLUDE"),
                  .sealed = sealed_sections(scope),
                  .purges_restarts = read_boolean(scope.own("ARCHIVE.PURGE_RESTARTS"), diagnostics).value_or(false),
                  .streams = read_integer(scope.own("ARCHIVE.STREAMS"), {1, kMostStreams}, diagnostics).value_or(0),
                  .bundle_bytes = read_bytes(scope, "ARCHIVE.BUNDLE", is_bundle_size,
                                             "Write a size of 16K or more, with K, M or G, such as 2G.")
                                      .value_or(0),
                  .mounted = read_text(scope.own("ARCHIVE.MOUNTED"), diagnostics).value_or(""),
                  .ssh_config = read_text(scope.own("ARCHIVE.SSH_CONFIG"), diagnostics).value_or("")};
  if (!archive.ssh_config.empty()) archive.ssh_config = below(work_dir, archive.ssh_config);
  archive.via = read_via(scope, keys);
  if (archive.from.empty() || archive.to.empty()) return archive;
  if (is_remote(archive.from) && (is_remote(archive.to) || !archive.sealed.empty())) {
    diagnostics.error(keys.get("FROM")->where, "FROM is on another host, so {}. Name a folder that the job sees.",
                      is_remote(archive.to) ? "TO cannot be" : "it holds no SEALED files");
  } else if (path_below(archive.to, archive.from) || path_below(archive.from, archive.to)) {
    diagnostics.error(keys.get("TO")->where,
                      "one of FROM ({}) and TO ({}) lies inside the other. Choose folders that are apart.",
                      archive.from.string(), archive.to.string());
  } else if (archive.purge && path_below(scope.workflow.source.run_dir, archive.from)) {
    diagnostics.error(keys.get("FROM")->where,
                      "FROM holds the run directory, which PURGE would delete. Name a folder below it.");
  }
  return archive;
}

void read_retry_delay(Scope& scope, Recovery& recovery) {
  const auto* written = first_set({scope.setting("DELAY_RETRY_TIME"), scope.of_config("DELAY_RETRY_TIME")});
  if (written == nullptr || written->text == "-1") return;
  if (written->text.starts_with('+')) recovery.backoff = Backoff::linear;
  if (written->text.starts_with('*')) recovery.backoff = Backoff::tenfold;
  auto number = *written;
  number.text = written->text.substr(recovery.backoff == Backoff::fixed ? 0 : 1);
  recovery.delay_seconds = read_integer(&number, {0}, scope.diagnostics).value_or(0);
}

}  // namespace

Platform read_platform(Scope& scope) {
  auto& diagnostics = scope.diagnostics;
  read_mapping(scope.platform_keys(), diagnostics);
  const auto* written = scope.of_platform("TYPE");
  const auto type = lower(read_text(written, diagnostics).value_or(scope.platform_name() == "LOCAL" ? "ps" : "slurm"));
  if (type == "pbs" || type == "pjm" || type == "ecaccess" || type == "lsf" || type == "sge") {
    diagnostics.add(Severity::unrunnable, written->where,
                    "stint cannot run jobs on {}. It drives the types slurm and ps.", type);
  } else if (type != "slurm" && type != "ps" && type != "local") {
    diagnostics.add(scope.workflow.is_autosubmit ? Severity::unrunnable : Severity::error, written->where,
                    "\"{}\" is no type of platform that stint drives. Write slurm or ps.", type);
  }
  const auto find = [&](std::string_view a, std::string_view b) {
    return first_set({scope.of_platform(a), scope.of_platform(b), scope.of_config(a), scope.of_config(b)});
  };
  Platform platform{scope.platform_name(), type != "ps" && type != "local", read_limits(find, diagnostics),
                    read_login(scope)};
  const auto* cluster = scope.is_own_variable("CLUSTER") ? nullptr : scope.of_platform("CLUSTER");
  platform.cluster = read_text(cluster, diagnostics).value_or("");
  if (platform.cluster == "all" || platform.cluster.find_first_of(", \t\n") != std::string::npos)
    diagnostics.add(
        Severity::unrunnable, cluster->where,
        "CLUSTER must name one cluster, since jobs can wait for each other only there. Make a platform for each.");
  if (!platform.is_slurm && find("TOTALJOBS", "TOTAL_JOBS") == nullptr) platform.limits.total = kDefaultLocalJobs;
  return platform;
}

JobLimits read_section_limits(Scope& scope) {
  return read_limits(
      [&](std::string_view a, std::string_view b) {
        return first_set({scope.own(a), scope.own(b)});
      },
      scope.diagnostics);
}

std::optional<int> read_concurrency(Scope& scope) {
  if (scope.own("CONCURRENT") == nullptr) return std::nullopt;
  return read_integer(scope.addition("CONCURRENT"), {1}, scope.diagnostics);
}

JobFiles read_job_files(Scope& scope) {
  auto& diagnostics = scope.diagnostics;
  const auto root = scope.root_dir(scope.platform_keys());
  const auto& run_dir = scope.workflow.source.run_dir;
  JobFiles files{.root_dir = root,
                 .log_dir = scope.log_dir(scope.platform_keys()),
                 .aside_dir = path_below(root, run_dir) ? run_dir : root / ".stint"};
  const auto work_dir = read_text(scope.setting("WORKDIR"), diagnostics);
  files.work_dir = work_dir ? below(root, *work_dir) : scope.workflow.is_autosubmit ? files.log_dir : root;
  group(scope, "STAGE");
  files.rules = read_file_rules(scope);
  if (!is_auto(scope.section.keys->get("SEAL")) && group(scope, "SEAL") != nullptr) {
    files.retention = read_retention(scope);
    files.reads = read_boolean(scope.own("SEAL.READS"), diagnostics).value_or(true);
    files.keep = read_integer(scope.own("SEAL.KEEP"), {1}, diagnostics).value_or(files.keep);
  }
  if (const auto* keys = group(scope, "ARCHIVE"))
    files.archive =
        scope.own(kStagesKey) != nullptr ? read_stage(scope, *keys) : read_archive(scope, *keys, files.work_dir);
  if (files.archive && files.archive->purge && files.rules.has_files()) {
    diagnostics.error(scope.section.keys->get("SEAL")->key_where,
                      "a job that purges cannot also seal files. Give the ARCHIVE a section of its own.");
  }
  return files;
}

Recovery read_recovery(Scope& scope) {
  auto& diagnostics = scope.diagnostics;
  Recovery recovery;
  recovery.retrials =
      read_integer(first_set({scope.setting("RETRIALS"), scope.of_config("RETRIALS")}), {0}, diagnostics).value_or(0);
  recovery.skippable = read_switch(scope.own("SKIPPABLE"), diagnostics).value_or(false);
  read_retry_delay(scope, recovery);
  if (group(scope, "RECOVERY") == nullptr) return recovery;
  recovery.timeouts = read_integer(scope.own("RECOVERY.TIMEOUTS"), {1}, diagnostics).value_or(recovery.timeouts);
  recovery.wallclock_growth = read_number(scope.own("RECOVERY.WALLCLOCK_GROWTH"), {1, 10}, diagnostics).value_or(1);
  recovery.stall_seconds = read_duration(scope.own("RECOVERY.STALL"), diagnostics).value_or(0);
  recovery.grace_seconds = read_duration(scope.own("RECOVERY.GRACE"), diagnostics).value_or(0);
  const auto* warn = scope.own("RECOVERY.WARN");
  recovery.warn_seconds = read_duration(warn, diagnostics).value_or(0);
  if (warn != nullptr && recovery.warn_seconds >= wallclock_seconds(scope)) {
    diagnostics.error(warn->where,
                      "WARN is as long as the wall time, so the job would be stopped as it starts. Lower it.");
  }
  return recovery;
}

Config read_config(const Node& tree, Diagnostics& diagnostics) {
  Config config;
  const auto read = [&](std::string_view path, Bounds bounds, int& value) {
    value = read_integer(tree.get(path), bounds, diagnostics).value_or(value);
  };
  read_mapping(tree.get("CONFIG"), diagnostics);
  read("CONFIG.LOOKAHEAD", {0, 10'000}, config.lookahead);
  read("CONFIG.SAFETYSLEEPTIME", {0, 86'400}, config.poll_seconds);
  read("CONFIG.HEARTBEAT", {1, 3600}, config.heartbeat_seconds);
  read("CONFIG.MAX_REDO", {0}, config.max_redo);
  if (const auto* seal = tree.get("CONFIG.SEAL"); seal != nullptr && !is_auto(seal) && !seal->used)
    diagnostics.add(Severity::doubtful, seal->where,
                    "CONFIG.SEAL can only be auto. List files under a section's SEAL.");
  read("CONFIG.MIN_ARRAY", {0}, config.min_array);
  config.budget_core_hours = read_number(tree.get("CONFIG.BUDGET"), {0, 1'000'000'000'000}, diagnostics);
  if (const auto* stray = tree.get("BUDGET"); stray != nullptr && stray->is_scalar() && !config.budget_core_hours)
    diagnostics.warn(stray->key_where, "BUDGET limits nothing here. Put it under CONFIG.");
  if (const auto* room = tree.get("CONFIG.DISK_BUDGET"); room != nullptr && !room->used) {
    config.disk_budget = parse_size(read_text(room, diagnostics).value_or(""));
    if (config.disk_budget.value_or(0) < 1024)
      diagnostics.error(room->where, "DISK_BUDGET is \"{}\". Write a size with its unit, such as 40T.", room->text);
  }
  config.poll_seconds = std::max(config.poll_seconds, 1);
  return config;
}

std::string read_bandwidth(Scope& scope) {
  const auto bytes = read_bytes(
      scope, "ARCHIVE.BWLIMIT", [](std::int64_t rate) { return rate > 0; },
      "Write bytes per second with K, M or G, such as 500M.");
  return bytes ? scope.own("ARCHIVE.BWLIMIT")->text : "";
}

}  // namespace stint::workflow
