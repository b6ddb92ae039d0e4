#pragma once

#include "base/json.hpp"
#include "engine/journal/layout.hpp"
#include "engine/report/selection.hpp"

namespace stint::report {

struct JobReport {
  store::JobRow job;
  std::vector<store::AttemptRow> attempts;
};

JobReport read_job(store::Store& store, const Progress& progress, JobId job);
std::string jobs_text(const std::vector<JobReport>& jobs);
Json job_json(const JobReport& report, const journal::Layout& layout);

}  // namespace stint::report
