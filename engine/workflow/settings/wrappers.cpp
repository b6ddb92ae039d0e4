#include "engine/workflow/settings/wrappers.hpp"

#include <algorithm>

#include "base/time.hpp"
#include "engine/workflow/settings/job_settings.hpp"
#include "engine/workflow/settings/resources.hpp"
#include "engine/workflow/settings/values.hpp"

namespace stint::workflow {
namespace {

Strings wrapped_names(const Node& tree, const Node& wrapper) {
  const auto* listed = wrapper_key(tree, wrapper, "JOBS_IN_WRAPPER");
  auto names = listed != nullptr ? words_of(*listed, " \t\n,&[]") : Strings{};
  for (auto& name : names) name = upper(name);
  return names;
}

class WrapperReader {
 public:
  WrapperReader(const Workflow& workflow, const Node& keys, const std::vector<std::optional<Place>>& first_jobs,
                Diagnostics& diagnostics)
      : workflow_(workflow), keys_(keys), first_jobs_(first_jobs), diagnostics_(diagnostics) {}

  std::optional<Wrapper> read() {
    constexpr std::string_view kPolicies[] = {"flexible", "mixed", "strict"};
    constexpr std::string_view kMethods[] = {"asthread", "srun"};
    if (lower(key("TYPE") != nullptr ? key("TYPE")->text : "") == "none") return std::nullopt;
    const auto type = read_choice(key("TYPE"), kWrapperTypeNames, diagnostics_);
    if (key("TYPE") == nullptr || key("JOBS_IN_WRAPPER") == nullptr)
      diagnostics_.add(Severity::doubtful, keys_.key_where,
                       "{} has no effect without a TYPE and JOBS_IN_WRAPPER. Give it both.", keys_.key);
    wrapper_ = {.name = keys_.key,
                .where = keys_.key_where,
                .type = static_cast<Wrapper::Type>(type.value_or(0)),
                .policy = static_cast<Wrapper::Policy>(read_choice(key("POLICY"), kPolicies, diagnostics_).value_or(0)),
                .spare_steps = read_integer(key("EXTEND_WALLCLOCK"), {0, 1000}, diagnostics_).value_or(0),
                .starts_steps = read_choice(key("METHOD"), kMethods, diagnostics_) == 1};
    if (!wrapper_.is_pool()) read_counts();
    for (const auto& name : type ? wrapped_names(workflow_.source.tree, keys_) : Strings{}) add_section(name);
    if (wrapper_.sections.empty()) return std::nullopt;
    Scope scope(workflow_, first_job(wrapper_.sections[0]), diagnostics_);
    bound_time(scope);
    bound_cores(scope);
    read_least_time();
    if (wrapper_.is_pool()) check_pool();
    return wrapper_;
  }

 private:
  [[nodiscard]] const Node* key(std::string_view name) const { return wrapper_key(workflow_.source.tree, keys_, name); }
  [[nodiscard]] Place first_job(std::size_t section) const { return first_jobs_[section].value_or(Place{}); }
  [[nodiscard]] Origin where(std::initializer_list<const char*> names) const {
    const auto* found = std::ranges::find_if(names, [&](const char* name) { return key(name) != nullptr; });
    return found != names.end() ? key(*found)->where : keys_.key_where;
  }

  // Autosubmit's templates write -1 for "not set".
  std::optional<int> count(const Node* written) {
    if (written == nullptr || parse_integer(written->text).value_or(1) <= 0) return std::nullopt;
    return read_integer(written, {1}, diagnostics_);
  }

  Wrapper::Count read_count(const std::string& suffix, int fewest) {
    const auto most = std::min(count(key("MAX_WRAPPED" + suffix)).value_or(Wrapper::kMostJobs), Wrapper::kMostJobs);
    const Wrapper::Count found{count(key("MIN_WRAPPED" + suffix)).value_or(std::min(fewest, most)), most};
    if (found.fewest > most)
      diagnostics_.error(key("MIN_WRAPPED" + suffix)->where,
                         "a pack of {} can have no more than {}. Lower MIN_WRAPPED{}.", keys_.key, most, suffix);
    return found;
  }

  void read_counts() {
    wrapper_.jobs = read_count("", 2);
    if (wrapper_.type != Wrapper::Type::horizontal) wrapper_.length = read_count("_V", 1);
    if (wrapper_.type != Wrapper::Type::vertical) wrapper_.width = read_count("_H", 1);
    if (wrapper_.type == Wrapper::Type::horizontal) wrapper_.length.most = 1;
    if (wrapper_.type == Wrapper::Type::vertical) wrapper_.width.most = 1;
  }

  void add_section(const std::string& name) {
    const auto& listed = key("JOBS_IN_WRAPPER")->where;
    Strings names;
    for (const auto& section : workflow_.sections) names.push_back(section.name);
    const auto index = static_cast<std::size_t>(std::ranges::find(names, name) - names.begin());
    if (index == names.size())
      return diagnostics_.add(Severity::doubtful, listed, "JOBS_IN_WRAPPER names \"{}\", which is no section.{}", name,
                              suggestion(name, names));
    if (!first_jobs_[index] || std::ranges::count(wrapper_.sections, index) > 0) return;
    Scope scope(workflow_, first_job(index), diagnostics_);
    if (const auto obstacle = obstacle_to(scope))
      return diagnostics_.add(Severity::doubtful, listed, "{} is not packed by {}: {}", name, keys_.key, *obstacle);
    platform_ = scope.platform_name();
    wrapper_.sections.push_back(index);
    wrapper_.jobs.most = std::min(wrapper_.jobs.most, count(scope.own("MAX_WRAPPED")).value_or(Wrapper::kMostJobs));
    const auto resources = read_resources(scope);
    longest_ = std::max(longest_, resources.seconds);
    shortest_ = std::min(shortest_, resources.seconds);
    fewest_cores_ = std::min(fewest_cores_, resources.cores);
    most_cores_ = std::max(most_cores_, resources.cores);
    cores_per_node_ = std::max(
        cores_per_node_, resources.cores / parse_integer(resources.components[0].nodes).value_or(resources.cores + 1));
  }

  static bool needs_several_nodes(Scope& scope) {
    const auto resources = read_resources(scope);
    const auto number = [](const std::string& text) { return parse_integer(split(text, '-')[0]).value_or(0); };
    const auto& asked = resources.components[0];
    const auto* per_node = scope.setting("PROCESSORS_PER_NODE");
    return number(asked.nodes) > 1 || (number(asked.tasks) > 0 && number(asked.processors) > number(asked.tasks)) ||
           (per_node != nullptr && number(per_node->text) > 0 && resources.cores > number(per_node->text));
  }

  void read_least_time() {
    const bool can_shrink = wrapper_.is_pool() || wrapper_.type == Wrapper::Type::vertical;
    const auto* written = can_shrink ? key("MIN_WALLCLOCK") : keys_.get("MIN_WALLCLOCK");
    wrapper_.least_seconds = read_wallclock(written, diagnostics_).value_or(0);
    if (wrapper_.least_seconds == 0) return;
    if (!can_shrink)
      diagnostics_.error(
          written->key_where,
          "only a pool or a vertical pack can do with less time than it asks for. Remove MIN_WALLCLOCK.");
    if (wrapper_.least_seconds > wrapper_.max_seconds)
      diagnostics_.error(written->where, "MIN_WALLCLOCK is more than the {} that {} may ask for. Lower it.",
                         clock_duration(wrapper_.max_seconds), keys_.key);
  }

  void check_pool() {
    if (!wrapper_.max_cores)
      diagnostics_.error(keys_.key_where,
                         "the pool {} has no size. Give it MAX_PROCESSORS, the most cores of one allocation.",
                         keys_.key);
    if (wrapper_.max_cores && *wrapper_.max_cores < most_cores_)
      diagnostics_.error(where({"MAX_PROCESSORS", "PROCESSORS", "NODES"}),
                         "a job of {} takes {} cores, but the pool may have {}. Raise MAX_PROCESSORS.", keys_.key,
                         most_cores_, *wrapper_.max_cores);
    if (longest_ + kPoolMargin > wrapper_.max_seconds)
      diagnostics_.error(where({"WALLCLOCK", "MAX_WALLCLOCK"}),
                         "a job of {} may take {}, and starts only if that much of the pool's {} is left. Give the "
                         "jobs a WALLCLOCK that is at least a minute shorter than the pool's.",
                         keys_.key, clock_duration(longest_), clock_duration(wrapper_.max_seconds));
  }

  std::optional<std::string> obstacle_to(Scope& scope) {
    if (scope.section.wrapper != &keys_) return "an earlier wrapper has it. Take it out of one.";
    if (!read_platform(scope).is_slurm) return "it does not run in Slurm. Take it out, or give it a Slurm platform.";
    if (!platform_.empty() && scope.platform_name() != platform_)
      return "it runs on another platform than the sections before it. Give it a wrapper of its own.";
    if (read_concurrency(scope)) return "it has CONCURRENT. Use MAX_WRAPPED and TOTALJOBS instead.";
    if (wrapper_.is_pool() && read_recovery(scope).skippable)
      return "it is SKIPPABLE, and a pool's jobs start without the daemon. Take it out.";
    if (wrapper_.is_pool() && needs_several_nodes(scope))
      return "its jobs need several nodes, and a pool gives a job cores on one. Give it a horizontal wrapper.";
    const bool is_alone = wrapped_names(workflow_.source.tree, keys_).size() == 1;
    if (component_count(scope) > 1 && (wrapper_.type != Wrapper::Type::vertical || !is_alone))
      return "its jobs are heterogeneous. Give it a vertical wrapper of its own.";
    return std::nullopt;
  }

  void bound_time(Scope& scope) {
    const auto* limit = scope.setting("MAX_WALLCLOCK");
    for (const auto* own : {key("MAX_WALLCLOCK"), key("WALLCLOCK")}) {
      const auto seconds = read_wallclock(scope.filled(own), diagnostics_);
      const auto allowed = read_wallclock(limit, diagnostics_);
      if (seconds && allowed && *seconds > *allowed)
        diagnostics_.error(own->where, "{} asks for {}, but MAX_WALLCLOCK is {}. Lower it.", keys_.key, own->text,
                           limit->text);
      if (seconds) limit = scope.filled(own);
    }
    const bool is_chain = wrapper_.type == Wrapper::Type::vertical;
    const int most = std::min(wrapper_.length.most, wrapper_.jobs.most);
    // A pack without any bound would outgrow every partition.
    constexpr std::int64_t kDay = 86'400;
    const auto fallback =
        std::max<std::int64_t>((most < Wrapper::kMostJobs ? most : 1) + wrapper_.spare_steps, 1) * longest_;
    wrapper_.max_seconds = read_wallclock(limit, diagnostics_).value_or(std::max(fallback, kDay));
    if (wrapper_.is_pool()) return;
    const int fewest = std::max(wrapper_.length.fewest, is_chain ? wrapper_.jobs.fewest : 1);
    const auto time_of = [&](int length) { return (length + wrapper_.spare_steps) * shortest_; };
    if (time_of(fewest) > wrapper_.max_seconds) {
      diagnostics_.add(
          severity_of_never(), where({"MIN_WRAPPED_V", "MIN_WRAPPED", "EXTEND_WALLCLOCK"}),
          "the shortest pack of {} takes {}, but MAX_WALLCLOCK is {}. Lower MIN_WRAPPED, or the jobs' WALLCLOCK.",
          keys_.key, clock_duration(time_of(fewest)), clock_duration(wrapper_.max_seconds));
    } else if (is_chain && most < Wrapper::kMostJobs && time_of(most) > wrapper_.max_seconds) {
      diagnostics_.warn(
          where({"MAX_WRAPPED_V", "MAX_WRAPPED"}), "MAX_WALLCLOCK is {}, so a pack of {} has at most {}, not {}.",
          clock_duration(wrapper_.max_seconds), keys_.key,
          count_of(wrapper_.max_seconds / std::max<std::int64_t>(shortest_, 1) - wrapper_.spare_steps, "job"), most);
    }
  }

  void bound_cores(Scope& scope) {
    const auto bound_by = [&](std::optional<std::int64_t> cores) {
      if (cores) wrapper_.max_cores = std::min(*cores, wrapper_.max_cores.value_or(*cores));
    };
    for (const auto* written : {scope.setting("MAX_PROCESSORS"), key("MAX_PROCESSORS"), key("PROCESSORS")})
      bound_by(count(scope.filled(written)));
    const auto per_node = count(scope.setting("PROCESSORS_PER_NODE")).value_or(cores_per_node_);
    if (const auto nodes = count(scope.filled(key("NODES"))); nodes && per_node > 0)
      bound_by(std::int64_t{*nodes} * per_node);
    if (wrapper_.type == Wrapper::Type::vertical || wrapper_.is_pool()) return;
    const int fewest =
        std::max(wrapper_.width.fewest, wrapper_.type == Wrapper::Type::horizontal ? wrapper_.jobs.fewest : 1);
    if (wrapper_.max_cores && fewest * fewest_cores_ > *wrapper_.max_cores) {
      diagnostics_.add(
          severity_of_never(), where({"MIN_WRAPPED_H", "MIN_WRAPPED"}),
          "the narrowest pack of {} takes {} cores, but it may have {}. Lower MIN_WRAPPED, or raise MAX_PROCESSORS.",
          keys_.key, fewest * fewest_cores_, *wrapper_.max_cores);
    }
  }

  // The severity of a wrapper that can never form a pack. Under a flexible policy its jobs would still run, one by one.
  [[nodiscard]] Severity severity_of_never() const {
    return wrapper_.policy == Wrapper::Policy::flexible && key("MIN_WRAPPED") == nullptr ? Severity::doubtful
                                                                                         : Severity::error;
  }

  const Workflow& workflow_;
  const Node& keys_;
  const std::vector<std::optional<Place>>& first_jobs_;
  Diagnostics& diagnostics_;
  Wrapper wrapper_;
  std::string platform_;
  std::int64_t longest_ = 0;
  std::int64_t shortest_ = INT32_MAX;
  std::int64_t fewest_cores_ = INT32_MAX;
  std::int64_t most_cores_ = 0;
  std::int64_t cores_per_node_ = 0;
};

}  // namespace

const Node* wrapper_key(const Node& tree, const Node& wrapper, std::string_view key) {
  if (const auto* own = wrapper.get(key)) return own;
  const auto* shared = tree.get("WRAPPERS")->get(key);
  return shared != nullptr && !shared->is_mapping() ? shared : nullptr;
}

const Node* wrapper_keys_of(const Node& tree, const std::string& section) {
  const auto* all = tree.get("WRAPPERS");
  for (const auto& wrapper : all != nullptr ? std::span(all->children) : std::span<const Node>()) {
    const auto* type = wrapper.is_mapping() ? wrapper_key(tree, wrapper, "TYPE") : nullptr;
    if (type != nullptr && lower(type->text) != "none" && std::ranges::count(wrapped_names(tree, wrapper), section) > 0)
      return &wrapper;
  }
  return nullptr;
}

std::vector<Wrapper> read_wrappers(const Workflow& workflow, const std::vector<std::optional<Place>>& first_jobs,
                                   Diagnostics& diagnostics) {
  const auto* all = read_mapping(workflow.source.tree.get("WRAPPERS"), diagnostics);
  if (all == nullptr) return {};
  if (std::ranges::none_of(all->children, &Node::is_mapping) && all->get("JOBS_IN_WRAPPER") != nullptr)
    diagnostics.add(Severity::doubtful, all->key_where,
                    "WRAPPERS has only defaults, and so no effect. Put its keys under a name.");
  std::vector<Wrapper> wrappers;
  for (const auto& keys : all->children) {
    if (auto wrapper = keys.is_mapping() ? WrapperReader(workflow, keys, first_jobs, diagnostics).read() : std::nullopt)
      wrappers.push_back(std::move(*wrapper));
  }
  return wrappers;
}

bool wants_pool(const Section& section, std::int64_t jobs, std::int64_t seconds) {
  const auto* type = section.wrapper != nullptr ? section.wrapper->get("TYPE") : nullptr;
  return jobs >= 1000 && seconds <= 600 && (type == nullptr || lower(type->text) != "pool");
}

std::string pool_advice(const Section& section, std::int64_t jobs, const std::string& length) {
  return fmt::format(
      "{0} has {1} that {2}. A pool would run them in a few allocations: WRAPPERS: {{FARM: {{TYPE: pool, "
      "JOBS_IN_WRAPPER: {0}, MAX_PROCESSORS: 128, WALLCLOCK: \"01:00\"}}}}",
      section.name, count_of(jobs, "job"), length);
}

}  // namespace stint::workflow
