#include "engine/campaign/campaign.hpp"

#include <algorithm>

#include "base/size.hpp"
#include "engine/campaign/archive_order.hpp"
#include "engine/campaign/decision_checks.hpp"
#include "engine/campaign/overlaps.hpp"
#include "engine/graph/rerun.hpp"
#include "engine/workflow/check.hpp"
#include "engine/workflow/settings/decisions.hpp"
#include "engine/workflow/settings/resources.hpp"

namespace stint {
namespace {

slurm::Component slurm_component(const workflow::Component& from) {
  return {.qos = from.queue,
          .partition = from.partition,
          .account = from.project,
          .tasks = from.processors,
          .nodes = from.nodes,
          .tasks_per_node = from.tasks,
          .cpus_per_task = from.threads,
          .memory = from.memory,
          .memory_per_cpu = from.memory_per_task,
          .reservation = from.reservation,
          .constraint = from.constraint,
          .gres = from.gres,
          .distribution = from.distribution,
          .exclusive = from.exclusive,
          .x11 = from.x11,
          .own_lines = from.directives};
}

bool names_quorum(const workflow::Filter& filter) {
  return filter.quorum.is_set() ||
         std::ranges::any_of(filter.cases, [](const auto& each) { return names_quorum(each.filter); });
}

// A section's jobs mostly differ only in their variables, so its ends stand for it. Otherwise more are checked; a
// mistake in one that is not then fails that job when its turn comes.
bool check_section(const graph::Graph& graph, std::size_t section, workflow::Diagnostics& diagnostics) {
  constexpr JobId kMostChecked = 1000;
  const JobId begin = graph.section_begin(section);
  const JobId end = graph.section_end(section);
  const auto check = [&](JobId job) { return check_job(graph.workflow(), graph.place(job), diagnostics); };
  const bool varies = check(begin);
  for (JobId job = begin + 1; varies && job < end && !diagnostics.has_errors(); job += (end - begin) / kMostChecked + 1)
    check(job);
  check(end - 1);
  return varies;
}

}  // namespace

Campaign::Campaign(workflow::Source source, workflow::Diagnostics& diagnostics)
    : workflow(std::move(source), diagnostics),
      graph(workflow, diagnostics),
      config(read_config(workflow.source.tree, diagnostics)),
      notifications(read_notifications(workflow, diagnostics)),
      layout{workflow.source.run_dir},
      sites{{.layout = layout}} {
  for (const auto& [name, values] : workflow.settings) {
    if (const auto job = graph.find(name)) with_settings_.insert(*job);
  }
  rules.lookahead = config.lookahead;
  rules.left_out = left_out_by_rerun(graph, diagnostics);
  rules.seconds = [this](JobId job) { return budget(job).seconds; };
  rules.cores = [this](JobId job) { return cores(job); };
  if (config.budget_core_hours) rules.budget_core_ms = static_cast<std::int64_t>(*config.budget_core_hours * kHour);
  for (std::size_t section = 0; section < workflow.sections.size(); ++section) {
    rules.sections.emplace_back();
    sections_.emplace_back();
    if (graph.section_begin(section) < graph.section_end(section)) add_section(section, diagnostics);
  }
  add_wrappers(diagnostics);
  check_keys(workflow, diagnostics);
  if (diagnostics.has_errors()) return;
  lanes_ = std::make_unique<plan::Lanes>(graph, [this](JobId a, JobId b) { return ask_alike(a, b); });
  for (std::size_t section = 0; section < workflow.sections.size(); ++section) {
    const JobId first = graph.section_begin(section);
    const JobId end = graph.section_end(section);
    if (first < end && declares(first).archive) check_archive(*this, section, diagnostics);
    if (first < end) check_decisions(*this, section, diagnostics);
    // Jobs of one depth cannot wait for each other.

    const JobId other = first < end ? lanes_->last_of(first) + 1 : end;
    if (other < end && graph.depth(other) == graph.depth(first))
      check_apart(workflow, graph.place(first), graph.place(other), diagnostics);
  }
}

Campaign::~Campaign() = default;

const Overlaps& Campaign::overlaps() const {
  if (!overlaps_) overlaps_ = std::make_unique<Overlaps>(*this);
  return *overlaps_;
}

void Campaign::add_wrappers(workflow::Diagnostics& diagnostics) {
  std::vector<std::optional<graph::Place>> first_jobs(workflow.sections.size());
  for (std::size_t section = 0; section < first_jobs.size(); ++section) {
    if (graph.section_begin(section) < graph.section_end(section))
      first_jobs[section] = graph.place(graph.section_begin(section));
  }
  wrappers = read_wrappers(workflow, first_jobs, diagnostics);
  for (const auto& wrapper : wrappers) {
    for (const auto section : wrapper.sections) rules.sections[section].wrapper = &wrapper;
  }
}

namespace {

// Its section may not have been checked yet.
bool fills_disk(const Campaign& campaign, JobId job) {
  workflow::Diagnostics shown_elsewhere;
  workflow::Scope scope(campaign.workflow, campaign.graph.place(job), shown_elsewhere);
  const auto files = read_job_files(scope);
  return scope.place.chunk != graph::Place::kNone && files.rules.has_files() && !files.archive;
}

bool follows_one_that_fills_disk(const Campaign& campaign, JobId job) {
  const auto& graph = campaign.graph;
  std::set<std::size_t> sections{graph.section_of(job)};
  for (std::vector ancestors{job}; !ancestors.empty();) {
    const JobId child = ancestors.back();
    ancestors.pop_back();
    for (const auto& link : graph.parents(child)) {
      if (graph.place(link.job).chunk == graph::Place::kNone || !sections.insert(graph.section_of(link.job)).second)
        continue;
      if (fills_disk(campaign, link.job)) return true;
      ancestors.push_back(link.job);
    }
  }
  return false;
}

}  // namespace

void Campaign::add_section(std::size_t section, workflow::Diagnostics& diagnostics) {
  const bool varies = check_section(graph, section, diagnostics);
  const JobId first = graph.section_begin(section);
  workflow::Scope scope(workflow, graph.place(first), diagnostics);
  auto platform = read_platform(scope);
  const auto index = static_cast<std::size_t>(std::ranges::find(platforms, platform.name, &workflow::Platform::name) -
                                              platforms.begin());
  const auto files = read_job_files(scope);
  const bool branches = read_branch(scope).has_value();
  if (branches && platform.login != Login{})
    diagnostics.error(scope.section.keys->get("BRANCH")->key_where,
                      "BRANCH works only on the machine that has both run directories. Run stint on {}.",
                      platform.name);
  // Only a section that begins a chunk waits for room. The later ones lead to the archive job, which frees room.
  const bool needs_room = config.disk_budget && fills_disk(*this, first) && !follows_one_that_fills_disk(*this, first);
  const bool waits = read_wait_for(scope) || branches || needs_room;
  rules.sections.back() = {index, read_section_limits(scope), platform.is_slurm && !scope.is_checked_late() && !waits,
                           read_recovery(scope).skippable};
  rules.sections.back().is_gated = waits;
  if (const auto most = read_concurrency(scope)) {
    auto& own = rules.sections.back();
    // Local processes have no queue to wait in, so there CONCURRENT is a plain limit on jobs.
    (platform.is_slurm ? own.concurrency : own.limits.total) = std::min(*most, own.limits.total.value_or(*most));
  }
  if (index == platforms.size()) {
    rules.platforms.push_back(platform.limits);
    platforms.push_back(platform);
  }
  if (platform.cluster.empty()) platforms[index].cluster.clear();  // This section reads it as a variable.
  auto& facts = sections_.back();
  const bool seals_copies = files.archive && files.archive->is_pull && !files.archive->sealed.empty();
  facts.declares = {.restarts = files.rules.has_restarts(),
                    .outputs = files.rules.has_outputs() || seals_copies,
                    .globs = files.rules.lists_files() || seals_copies,
                    .archive = files.archive.has_value(),
                    .inputs = !files.rules.inputs.empty(),
                    .consumes = !files.rules.consumes.empty(),
                    .purges = files.archive && files.archive->purge,
                    .only_archives = files.archive && !scope.main_template() && scope.own("FILE") == nullptr,
                    .until = !read_until(scope).empty(),
                    .needs_room = needs_room,
                    .quorum = std::ranges::any_of(scope.section.dependencies,
                                                  [](const auto& entry) { return names_quorum(entry.filter); }),
                    .reads = files.reads || files.archive || !files.rules.consumes.empty()};
  facts.differs_in_time_only = !varies;
  facts.staged = files.archive ? files.archive->staged : std::nullopt;
  facts.site = static_cast<std::size_t>(std::ranges::find(sites, platform.login, &Site::login) - sites.begin());
  if (facts.site == sites.size()) {
    // Two logins may lead to one file system, where their sessions would shut each other out.
    auto root = scope.root_dir(scope.platform_keys()) / ".stint" / "run";
    if (std::ranges::any_of(sites, [&](const Site& site) { return site.layout.root == root; }))
      root += "-" + platform.name;
    sites.push_back({platform.name, platform.login, {root}});
  }
  sites[facts.site].has_slurm = sites[facts.site].has_slurm || platform.is_slurm;
  JobId usual = first;
  while (with_settings_.contains(usual)) ++usual;
  if (!varies && scope.setting("WCHUNKINC") == nullptr && usual < graph.section_end(section))
    facts.asks = read_asks(usual);
}

Campaign::Asks Campaign::read_asks(JobId job) const {
  workflow::Diagnostics reported_with_its_orders;
  workflow::Scope scope(workflow, graph.place(job), reported_with_its_orders);
  const auto resources = read_resources(scope);
  const auto recovery = read_recovery(scope);
  const auto& declared = declares(job);
  // An archive can be repeated as it is; a script that goes with it cannot.
  Asks asks{.submission = {.request = {resources.seconds}, .setup = resources.setup},
            .budget = {.retrials = recovery.retrials,
                       .delay_seconds = recovery.delay_seconds,
                       .backoff = recovery.backoff,
                       .timeouts = recovery.timeouts,
                       .can_roll_back = declared.files() || declared.only_archives,
                       .seconds = resources.seconds,
                       .max_seconds = resources.max_seconds.value_or(0),
                       .growth = recovery.wallclock_growth,
                       .heartbeat_seconds = config.heartbeat_seconds},
            .cores = resources.cores};
  std::ranges::transform(resources.components, std::back_inserter(asks.submission.request.components), slurm_component);
  return asks;
}

const Campaign::Asks* Campaign::known_asks(JobId job) const {
  const auto& known = sections_[graph.section_of(job)].asks;
  return known && !with_settings_.contains(job) ? &*known : nullptr;
}

bool Campaign::ask_alike(JobId a, JobId b) const {
  if (sections_[graph.section_of(a)].differs_in_time_only && !with_settings_.contains(a) && !with_settings_.contains(b))
    return true;
  return read_asks(a).submission.request.components == read_asks(b).submission.request.components;
}

journal::Budget Campaign::budget(JobId job) const {
  const auto* known = known_asks(job);
  return known != nullptr ? known->budget : read_asks(job).budget;
}

std::int64_t Campaign::cores(JobId job) const {
  if (!platform_of(job).is_slurm) return 0;
  const auto* known = known_asks(job);
  return known != nullptr ? known->cores : read_asks(job).cores;
}

workflow::JobFiles Campaign::files(JobId job) const {
  workflow::Diagnostics reported_with_its_orders;
  workflow::Scope scope(workflow, graph.place(job), reported_with_its_orders);
  return read_job_files(scope);
}

Strings Campaign::sealed_globs(JobId job) const {
  const auto found = files(job);
  Strings globs;
  for (const auto* listed : {&found.rules.restarts, &found.rules.outputs, &found.rules.state}) {
    for (const auto& glob : *listed) globs.push_back(host::whole_glob(found.work_dir, glob));
  }
  return globs;
}

bool Campaign::starts_from_staged_files(JobId job) const {
  return declares(job).restarts && !lanes().previous(job) &&
         std::ranges::none_of(graph.parents(job),
                              [&](const graph::Link& parent) { return declares(parent.job).restarts; });
}

slurm::Submission Campaign::submission(JobId job) const {
  const auto* known = known_asks(job);
  auto result = known != nullptr ? known->submission : read_asks(job).submission;
  result.name = workflow.expid + "_" + lane_name(job);
  result.cluster = platform_of(job).cluster;
  return result;
}

// What the names of a lane's jobs have in common: 19601101_fc0_SIM.
std::string Campaign::lane_name(JobId job) const {
  auto shared = graph.place(lanes().lane_of(job));
  const auto last = graph.place(lanes().last_of(job));
  bool has_differed = false;
  for (const auto part : {&graph::Place::date, &graph::Place::member, &graph::Place::chunk, &graph::Place::split}) {
    has_differed = has_differed || shared.*part != last.*part;
    if (has_differed) shared.*part = graph::Place::kNone;
  }
  return workflow.job_name(shared);
}

Strings Campaign::clusters_at(std::size_t site) const {
  std::set<std::string> names;
  for (const auto& platform : platforms) {
    if (platform.is_slurm && platform.login == sites[site].login) names.insert(platform.cluster);
  }
  return names.empty() ? Strings{""} : Strings(names.begin(), names.end());
}

bool Campaign::consumes() const {
  return std::ranges::any_of(sections_, [](const Section& section) { return section.declares.consumes; });
}

bool Campaign::has_quorum() const {
  return std::ranges::any_of(sections_, [](const Section& section) { return section.declares.quorum; });
}

std::string Campaign::until(JobId job) const {
  const auto place = graph.place(job);
  if (!declares(job).until || place.split != place.splits) return {};
  workflow::Diagnostics reported_with_its_orders;
  workflow::Scope scope(workflow, place, reported_with_its_orders);
  return read_until(scope);
}

bool Campaign::archives() const {
  return std::ranges::any_of(sections_, [](const Section& section) { return section.declares.archive; });
}

}  // namespace stint
