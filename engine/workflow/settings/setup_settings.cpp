#include "engine/workflow/settings/setup_settings.hpp"

#include <algorithm>

#include "base/size.hpp"
#include "engine/workflow/settings/resources.hpp"
#include "engine/workflow/settings/values.hpp"

namespace stint::workflow {
namespace {

bool is_off(const Node* node) {
  return node == nullptr || lower(node->text) == "none" || parse_boolean(node->text) == false;
}

void report_value(Scope& scope, const Node& node, std::string_view wanted) {
  scope.diagnostics.add(Severity::doubtful, node.where, "{} is \"{:.60}\", which has no effect. Write {}.", node.key,
                        template_text(node), wanted);
}

// Null if the job is not placed. `numa` is a mapping with every key at its default.
const Node* placement_of(Scope& scope) {
  const auto* written = scope.addition("PLACEMENT");
  if (is_off(written)) return nullptr;
  if (written->is_mapping() || lower(written->text) == "numa") return written;
  report_value(scope, *written, "numa, none, or a mapping");
  return nullptr;
}

std::string placement_value(Scope& scope, const Node& placement, std::string_view key, const char* fallback) {
  const auto* written = placement.get(key);
  if (written == nullptr) return fallback;
  const auto text = read_text(written, scope.diagnostics).value_or("");
  if (text.find_first_of(kBlanks) != std::string::npos)
    scope.diagnostics.error(written->where, "{} has a blank in it. Write it as one word.", key);
  return lower(text) == "default" ? "" : text;
}

void add_placement(Scope& scope, JobSetup& setup) {
  const auto* placement = placement_of(scope);
  if (placement == nullptr) return;
  const auto add = [&](std::string_view name, const std::string& value) {
    if (!value.empty()) setup.variables.push_back(fmt::format("{}={}", name, value));
  };
  add("SLURM_DISTRIBUTION", read_distribution(scope));
  add("SLURM_CPU_BIND", placement_value(scope, *placement, "CPU_BIND", "cores"));
  const auto threads = std::to_string(
      std::max(read_integer(component_value(scope, "THREADS", 0), {0}, scope.diagnostics).value_or(1), 1));
  setup.sets_threads_by_rank = component_count(scope) > 1;
  // The srun of Slurm 22.05 and 23.02 does not inherit it from the job.
  if (!setup.sets_threads_by_rank) add("SRUN_CPUS_PER_TASK", threads);
  add("OMP_NUM_THREADS", threads);
  add("OMP_PLACES", placement_value(scope, *placement, "OMP_PLACES", "cores"));
  add("OMP_PROC_BIND", placement_value(scope, *placement, "OMP_PROC_BIND", "close"));
  add("I_MPI_PIN_DOMAIN", placement_value(scope, *placement, "PIN_DOMAIN", "auto"));
  setup.records_binding = read_boolean(placement->get("RECORD"), scope.diagnostics).value_or(false);
}

std::int64_t stripe_bytes(Scope& scope, const Node* written) {
  // The limits that Lustre sets.
  constexpr std::int64_t kStep = 64 << 10;
  constexpr std::int64_t kTooLarge = std::int64_t{4} << 30;
  if (written == nullptr) return 4 << 20;
  const auto bytes = parse_size(read_text(written, scope.diagnostics).value_or("")).value_or(0);
  if (bytes == 0 || bytes % kStep != 0 || bytes >= kTooLarge)
    scope.diagnostics.error(written->where, "SIZE is \"{}\". Write a multiple of 64K below 4G, such as 4M.",
                            written->text);
  return bytes;
}

std::vector<Stripe> read_stripes(Scope& scope, const std::filesystem::path& work_dir) {
  const auto* keys = scope.addition("STRIPE");
  if (is_off(keys)) return {};
  if (keys->get("LARGE") == nullptr && keys->get("SMALL") == nullptr)
    report_value(scope, *keys, "{LARGE: [folders], SMALL: [folders]}");
  const Stripe large{.count = read_integer(keys->get("COUNT"), {-1, 2000}, scope.diagnostics).value_or(8),
                     .bytes = stripe_bytes(scope, keys->get("SIZE"))};
  std::vector<Stripe> stripes;
  for (auto [key, stripe] : {std::pair{"LARGE", large}, {"SMALL", {}}}) {
    for (const auto* item : keys->get(key) != nullptr ? items_of(*keys->get(key)) : std::vector<const Node*>{}) {
      stripe.folder =
          ((work_dir / read_text(item, scope.diagnostics).value_or("")).lexically_normal() / "").parent_path();
      stripes.push_back(stripe);
    }
  }
  return stripes;
}

}  // namespace

std::string read_distribution(Scope& scope) {
  const auto* placement = placement_of(scope);
  return placement != nullptr ? placement_value(scope, *placement, "DISTRIBUTION", "block:cyclic") : "";
}

JobSetup read_setup(Scope& scope, const std::filesystem::path& work_dir) {
  JobSetup setup{.stripes = read_stripes(scope, work_dir)};
  add_placement(scope, setup);
  if (const auto* modules = scope.addition("MODULES"); !is_off(modules)) {
    if (modules->is_mapping()) report_value(scope, *modules, "a list of names");
    if (!modules->is_mapping()) setup.modules = words_of(*modules, ", \t\n");
  }
  if (const auto* spack = scope.addition("SPACK"); !is_off(spack)) {
    if (!spack->is_scalar()) report_value(scope, *spack, "an environment's name or folder");
    setup.spack = trim(spack->text);
  }
  if (const auto* profile = scope.addition("PROFILE"); !is_off(profile)) {
    const auto name = lower(trim(profile->text));
    const bool is_known = name == "perf" || name == "darshan";
    if (!is_known) report_value(scope, *profile, "perf or darshan");
    if (is_known) setup.profiler = name;
  }
  if (const auto* scratch = scope.addition("LOCAL_SCRATCH"); !is_off(scratch)) {
    setup.has_local_scratch = parse_boolean(scratch->text).has_value();
    if (!setup.has_local_scratch) report_value(scope, *scratch, "true, and use $STINT_SCRATCH in the script");
  }
  return setup;
}

}  // namespace stint::workflow
