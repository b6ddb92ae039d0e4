#pragma once

#include "base/json.hpp"
#include "engine/journal/layout.hpp"
#include "engine/report/selection.hpp"

namespace stint::report {

struct JobReport {
  store::JobRow job;
  std::vector<store::AttemptRow> attempts;
  Json place;
};

// Its section, date, member and chunk, with null for what it has not.
Json place_json(const graph::Graph& graph, JobId job);
JobReport read_job(store::Store& store, const Progress& progress, JobId job);
std::string jobs_text(const std::vector<JobReport>& jobs);
Json job_json(const JobReport& report, const journal::Layout& layout);

}  // namespace stint::report
