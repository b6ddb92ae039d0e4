#include "base/size.hpp"
#include "engine/campaign/campaign.hpp"

// What jobs ask for when they share an allocation.
namespace stint {
namespace {

// The lines that give each of a pack's jobs what this GRES gives one. None unless it is only GPUs, and each job has one
// task or one GPU.
Strings gpus_by_task(const std::string& gres, std::int64_t tasks) {
  const auto parts = split(gres, ':');
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == ':' || c == '_' || c == '.' || c == '-';
  };
  if (parts[0] != "gpu" || !is_digits(parts.back()) || !std::ranges::all_of(gres, is_plain)) return {};
  if (tasks == 1) return {"#SBATCH --gpus-per-task=" + gres.substr(parts[0].size() + 1)};
  return gres == "gpu:1" ? Strings{fmt::format("#SBATCH --ntasks-per-gpu={}", tasks)} : Strings{};
}

std::int64_t gpus_in(const std::string& gres) {
  for (const auto& item : words(gres, ",")) {
    if (const auto parts = split(item, ':'); parts[0] == "gpu") return parse_integer(parts.back()).value_or(1);
  }
  return 0;
}

std::int64_t mebibytes_in(const std::string& memory) {
  return parse_size(is_digits(memory) ? memory + "M" : memory).value_or(0) >> 20;
}

}  // namespace

journal::Share Campaign::share(JobId job) const {
  const auto asked = submission(job).request.components.at(0);
  const auto number = [](const std::string& text, std::int64_t fallback) {
    return parse_integer(split(text, '-').back()).value_or(fallback);
  };
  auto nodes = number(asked.nodes, 0);
  const auto tasks = number(asked.tasks, std::max<std::int64_t>(nodes, 1) * number(asked.tasks_per_node, 1));
  const auto per_node = number(asked.tasks_per_node, 0);
  const auto fewest_nodes = per_node > 0 ? (tasks + per_node - 1) / per_node : 1;
  // GRES counts for each node, so such a job needs nodes of its own, unless its GPUs can be counted by the task.
  if (nodes == 0 && !asked.gres.empty() && (fewest_nodes > 1 || gpus_by_task(asked.gres, tasks).empty()))
    nodes = fewest_nodes;
  return {.cores = cores(job),
          .nodes = nodes,
          .tasks = tasks,
          .tasks_per_node = per_node,
          .threads = number(asked.cpus_per_task, 1),
          .is_step = wrapper_of(job) != nullptr && wrapper_of(job)->starts_steps && !wrapper_of(job)->is_pool(),
          .gpus = gpus_in(asked.gres)};
}

// As many copies of the largest job's request as hold them all.
slurm::Submission Campaign::pack_submission(const std::vector<JobId>& starts, std::int64_t cores_in_all) const {
  const JobId largest = std::ranges::max(starts, {}, [&](JobId job) { return cores(job); });
  auto result = submission(largest);
  result.name = workflow.expid + "_" + (starts.size() == 1 ? lane_name(largest) : wrapper_of(largest)->name);
  const auto own = share(largest);
  const auto copies = (cores_in_all + own.cores - 1) / own.cores;
  if (copies == 1) return result;
  auto& asked = result.request.components.at(0);
  if (own.nodes > 0) asked.nodes = std::to_string(own.nodes * copies);
  if (!asked.tasks.empty() || own.nodes == 0) asked.tasks = std::to_string(own.tasks * copies);
  // Slurm would otherwise heap the tasks on the first node.
  if (own.nodes > 0 && !asked.tasks.empty() && asked.tasks_per_node.empty())
    asked.tasks_per_node = std::to_string((own.tasks + own.nodes - 1) / own.nodes);
  if (own.nodes == 0 && !asked.gres.empty()) {
    std::ranges::move(gpus_by_task(std::exchange(asked.gres, {}), own.tasks), std::back_inserter(asked.own_lines));
    asked.tasks_per_node.clear();
  }
  // Jobs that share a node would also share its --mem, and each step would claim all of that.
  constexpr std::int64_t kMebibyte = 1 << 20;
  const auto bytes =
      own.nodes > 0 ? 0 : parse_size(is_digits(asked.memory) ? asked.memory + "M" : asked.memory).value_or(0);
  if (bytes == 0) return result;
  const auto cpus = (own.tasks_per_node > 0 ? std::min(own.tasks_per_node, own.tasks) : own.tasks) * own.threads;
  asked.memory_per_cpu = fmt::format("{}M", (bytes / kMebibyte + cpus - 1) / cpus);
  asked.memory.clear();
  return result;
}

std::vector<JobId> Campaign::typical_jobs(const workflow::Wrapper& pool) const {
  constexpr JobId kMostSampled = 1000;
  std::vector<JobId> jobs;
  for (const auto section : pool.sections) {
    const JobId begin = graph.section_begin(section);
    const JobId end = graph.section_end(section);
    const JobId step = sections_[section].asks ? end - begin : (end - begin) / kMostSampled + 1;
    for (JobId job = begin; job < end; job += step) jobs.push_back(job);
    jobs.push_back(end - 1);
    std::copy(with_settings_.lower_bound(begin), with_settings_.lower_bound(end), std::back_inserter(jobs));
  }
  return jobs;
}

// Slurm keeps a task's CPUs on one node, so each node can run the largest job.
slurm::Submission Campaign::pool_submission(const workflow::Wrapper& pool, std::int64_t cores_in_all) const {
  const auto jobs = typical_jobs(pool);
  const JobId largest = std::ranges::max(jobs, {}, [&](JobId job) { return cores(job); });
  const auto unit = std::max<std::int64_t>(cores(largest), 1);
  auto result = submission(largest);
  result.name = workflow.expid + "_" + pool.name;
  auto& asked = result.request.components.at(0);
  std::string gres;
  std::int64_t memory_per_cpu = 0;
  for (const JobId job : jobs) {
    const auto own = submission(job).request.components.at(0);
    const auto own_cores = std::max<std::int64_t>(cores(job), 1);
    if (gres.empty() || gpus_in(own.gres) > gpus_in(gres)) gres = own.gres;
    memory_per_cpu = std::max(
        {memory_per_cpu, mebibytes_in(own.memory_per_cpu), (mebibytes_in(own.memory) + own_cores - 1) / own_cores});
  }
  asked.tasks = std::to_string((cores_in_all + unit - 1) / unit);
  asked.cpus_per_task = std::to_string(unit);
  asked.nodes = asked.tasks_per_node = asked.memory = asked.distribution = "";
  asked.memory_per_cpu = memory_per_cpu > 0 ? fmt::format("{}M", memory_per_cpu) : "";
  const auto by_task = gpus_by_task(gres, 1);
  asked.gres = by_task.empty() ? gres : "";
  std::ranges::copy(by_task, std::back_inserter(asked.own_lines));
  return result;
}

slurm::Submission Campaign::submission_for(const plan::Slot& slot) const {
  const auto* wrapper = wrapper_of(slot.first);
  if (slot.is_pool && wrapper != nullptr && wrapper->is_pool()) return pool_submission(*wrapper, slot.cores);
  return slot.is_pack() ? pack_submission(slot.starts(), slot.cores) : submission(slot.first);
}

}  // namespace stint
