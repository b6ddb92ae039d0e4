#pragma once

#include <string>
#include <vector>

#include "engine/graph/graph.hpp"
#include "engine/store/store.hpp"

namespace stint::report {

struct JobReport {
  store::JobRow job;
  std::vector<store::AttemptRow> attempts;
};

// The jobs whose names match a glob, in the graph's order.
std::vector<JobReport> read_jobs(store::Store& store, const graph::Graph& graph, const std::string& pattern);
std::string jobs_text(const std::vector<JobReport>& jobs);

using LogPath = std::function<std::string(const std::string& job, int attempt)>;
std::string jobs_json(const std::vector<JobReport>& jobs, const LogPath& log_path);

// With or without the EXPID in front. Throws, naming the nearest, if there is no such job.
graph::JobId job_named(const graph::Graph& graph, const std::string& name);

}  // namespace stint::report
