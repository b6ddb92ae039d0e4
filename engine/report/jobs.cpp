#include "engine/report/jobs.hpp"

#include "base/json.hpp"
#include "engine/report/table.hpp"

namespace stint::report {
namespace {

Json attempt_json(const store::AttemptRow& attempt, const journal::Layout& layout) {
  const auto text_or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  return {{"number", attempt.number},
          {"slurm_id", text_or_null(attempt.slurm_id)},
          {"nodes", text_or_null(attempt.nodes)},
          {"cores", attempt.cores},
          {"user", text_or_null(attempt.user)},
          {"account", text_or_null(attempt.account)},
          {"partition", text_or_null(attempt.partition)},
          {"outcome", attempt.outcome},
          {"queued", iso_time(attempt.queued > 0 ? attempt.queued : attempt.started)},
          {"started", iso_time(attempt.started)},
          {"ended", attempt.ended ? Json(iso_time(*attempt.ended)) : Json()},
          {"exit_code", attempt.exit_code ? Json(*attempt.exit_code) : Json()},
          {"detail", attempt.detail},
          {"script", layout.attempt_file(attempt.job, attempt.number, "cmd").string()},
          {"extras", layout.extras(attempt.job, attempt.number).string()},
          {"log", layout.log(attempt.job, attempt.number).string()}};
}

}  // namespace

Json place_json(const graph::Graph& graph, JobId job) {
  const auto place = graph.place(job);
  const auto& experiment = graph.workflow().experiment;
  const auto named = [](const Strings& names, int index) {
    return index == graph::Place::kNone ? Json() : Json(names.at(static_cast<std::size_t>(index)));
  };
  return {{"section", graph.workflow().sections[place.section].name},
          {"date", named(experiment.date_names, place.date)},
          {"member", named(experiment.members, place.member)},
          {"chunk", place.chunk == graph::Place::kNone ? Json() : Json(place.chunk)}};
}

JobReport read_job(store::Store& store, const Progress& progress, JobId job) {
  JobReport report{progress.row(job)};
  report.attempts = store.attempts(report.job.name);
  report.place = place_json(progress.graph, job);
  return report;
}

std::string jobs_text(const std::vector<JobReport>& jobs) {
  std::vector<Strings> rows{{"JOB", "STATE", "SLURM_ID", "STARTED", "TOOK", "ATTEMPTS"}};
  for (const auto& [job, attempts, place] : jobs) {
    auto& row = rows.emplace_back(Strings{job.name, job.state});
    if (attempts.empty()) continue;
    Strings outcomes;
    for (const auto& attempt : attempts) outcomes.push_back(attempt.outcome);
    const auto& last = attempts.back();
    row.insert(row.end(), {last.slurm_id.empty() ? "-" : last.slurm_id, local_time(last.started),
                           last.ended ? spoken_duration(last.duration()) : "-", join(outcomes, ", ")});
  }
  return format_table(rows);
}

Json job_json(const JobReport& report, const journal::Layout& layout) {
  auto attempts = Json::array();
  for (const auto& attempt : report.attempts) attempts.push_back(attempt_json(attempt, layout));
  Json json{{"name", report.job.name},
            {"state", report.job.state},
            {"note", report.job.note},
            {"attempts", std::move(attempts)}};
  json.update(report.place);
  return json;
}

}  // namespace stint::report
