#include "engine/report/jobs.hpp"

#include <fnmatch.h>

#include <unordered_map>

#include "engine/report/table.hpp"
#include "support/json.hpp"

namespace stint::report {
namespace {

std::string hint(const graph::Graph& graph, const std::string& name) {
  constexpr graph::JobId kMostCompared = 20'000;
  Strings names;
  for (graph::JobId job = 0; job < graph.size(); job += graph.size() / kMostCompared + 1)
    names.push_back(graph.name(job));
  if (auto near = workflow::suggestion(name, names); !near.empty() || names.empty()) return near;
  const auto of_section =
      std::ranges::find_if(names, [&](const std::string& other) { return other.ends_with("_" + upper(name)); });
  return fmt::format(" Job names look like {}.", of_section != names.end() ? *of_section : names.back());
}

Json attempt_json(const store::AttemptRow& attempt, const LogPath& log_path) {
  const auto text_or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  return {{"number", attempt.number},
          {"slurm_id", text_or_null(attempt.slurm_id)},
          {"nodes", text_or_null(attempt.nodes)},
          {"outcome", attempt.outcome},
          {"started", iso_time(attempt.started)},
          {"ended", attempt.ended ? Json(iso_time(*attempt.ended)) : Json()},
          {"exit_code", attempt.exit_code ? Json(*attempt.exit_code) : Json()},
          {"detail", attempt.detail},
          {"log", log_path(attempt.job, attempt.number)}};
}

}  // namespace

graph::JobId job_named(const graph::Graph& graph, const std::string& name) {
  const auto prefix = graph.workflow().expid + "_";
  auto job = graph.find(name);
  if (!job && name.starts_with(prefix)) job = graph.find(name.substr(prefix.size()));
  if (!job) throw UserError("there is no job {}.{}", name, hint(graph, name));
  return *job;
}

std::vector<JobReport> read_jobs(store::Store& store, const graph::Graph& graph, const std::string& pattern) {
  const auto matches = [&](const std::string& name) { return ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0; };
  std::unordered_map<std::string, store::JobRow> rows;
  store.for_each_job([&](const store::JobRow& row) {
    if (matches(row.name)) rows[row.name] = row;
  });
  std::vector<JobReport> jobs;
  for (graph::JobId job = 0; job < graph.size(); ++job) {
    auto name = graph.name(job);
    if (!matches(name)) continue;
    const auto row = rows.find(name);
    jobs.push_back(row == rows.end() ? JobReport{{std::move(name), "waiting"}}
                                     : JobReport{row->second, store.attempts(name)});
  }
  if (jobs.empty() && graph.size() > 0) throw UserError("no job's name matches {}.{}", pattern, hint(graph, pattern));
  return jobs;
}

std::string jobs_text(const std::vector<JobReport>& jobs) {
  std::vector<Strings> rows{{"JOB", "STATE", "SLURM_ID", "STARTED", "TOOK", "ATTEMPTS"}};
  for (const auto& [job, attempts] : jobs) {
    auto& row = rows.emplace_back(Strings{job.name, job.state});
    if (attempts.empty()) continue;
    Strings outcomes;
    for (const auto& attempt : attempts) outcomes.push_back(attempt.outcome);
    const auto& last = attempts.back();
    row.insert(row.end(), {last.slurm_id.empty() ? "-" : last.slurm_id, local_time(last.started),
                           last.ended ? spoken_duration(std::max<Time>(*last.ended - last.started, 0)) : "-",
                           join(outcomes, ", ")});
  }
  return format_table(rows);
}

std::string jobs_json(const std::vector<JobReport>& jobs, const LogPath& log_path) {
  auto list = Json::array();
  for (const auto& [job, attempts] : jobs) {
    auto all = Json::array();
    for (const auto& attempt : attempts) all.push_back(attempt_json(attempt, log_path));
    list.push_back({{"name", job.name}, {"state", job.state}, {"note", job.note}, {"attempts", std::move(all)}});
  }
  return dump_output(list);
}

}  // namespace stint::report
