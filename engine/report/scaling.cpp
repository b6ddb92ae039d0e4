#include "engine/report/scaling.hpp"

#include <cmath>

#include "engine/report/stats.hpp"
#include "engine/report/table.hpp"

namespace stint::report {
namespace {

using TimesByCores = std::map<int, std::vector<Time>>;

// Sections that are taken to do the same work.
struct Family {
  std::string name;
  Strings sections;
  TimesByCores times;
};

TimesByCores times_by_cores(const Timesheet& sheet, const Progress& progress, std::size_t section) {
  TimesByCores times;
  for (JobId job = progress.graph.section_begin(section); job < progress.graph.section_end(section); ++job) {
    if (progress.state.of(job) != plan::JobState::completed) continue;
    std::map<int, Time> work;
    for (const auto& shift : sheet.of(job).subspan(redone_count(sheet, progress, job))) {
      if (shift.kept > 0) work[shift.cores] += shift.kept;
    }
    // A job that resumed on other cores measures neither size.
    if (work.size() == 1 && work.begin()->first > 0) times[work.begin()->first].push_back(work.begin()->second);
  }
  return times;
}

// FOR leaves each copy its NAME, which also ends the section's name.
std::string name_before_loop(const workflow::Section& section) {
  const auto ending = "_" + upper(section.keys->text_at("NAME"));
  const bool is_copy = ending.size() > 1 && section.name.ends_with(ending);
  return is_copy ? section.name.substr(0, section.name.size() - ending.size()) + "_*" : section.name;
}

std::vector<Family> families_of(const Timesheet& sheet, const Progress& progress) {
  const auto& sections = progress.graph.workflow().sections;
  std::vector<Family> families;
  for (std::size_t section = 0; section < sections.size(); ++section) {
    const auto times = times_by_cores(sheet, progress, section);
    if (times.empty()) continue;
    // A copy that has several sizes by itself is a study of its own: its FOR varies something else.
    const auto name = times.size() > 1 ? sections[section].name : name_before_loop(sections[section]);
    auto family = std::ranges::find(families, name, &Family::name);
    if (family == families.end()) family = families.insert(family, {name});
    family->sections.push_back(sections[section].name);
    for (const auto& [cores, each] : times) std::ranges::copy(each, std::back_inserter(family->times[cores]));
  }
  return families;
}

// Least squares of the relative errors, or the long runs on few cores would decide alone. Neither part is negative.
Amdahl fit_amdahl(const std::vector<ScalingPoint>& points) {
  // The normal equations of serial * s + parallel * p = 1.
  double ss = 0;
  double sp = 0;
  double pp = 0;
  double s_sum = 0;
  double p_sum = 0;
  for (const auto& point : points) {
    const double s = 1 / point.seconds;
    const double p = s / point.cores;
    ss += s * s;
    sp += s * p;
    pp += p * p;
    s_sum += s;
    p_sum += p;
  }
  const double determinant = ss * pp - sp * sp;
  const Amdahl fit{(s_sum * pp - p_sum * sp) / determinant, (p_sum * ss - s_sum * sp) / determinant};
  constexpr double kRounding = 1e-9;
  if (fit.serial_seconds <= kRounding * fit.parallel_seconds) return {0, p_sum / pp};
  if (fit.parallel_seconds <= kRounding * fit.serial_seconds) return {s_sum / ss, 0};
  return fit;
}

ScalingStudy study_of(Family family) {
  ScalingStudy study{std::move(family.name), std::move(family.sections)};
  for (auto& [cores, times] : family.times) {
    std::ranges::sort(times);
    const Time middle_two = times[(times.size() - 1) / 2] + times[times.size() / 2];
    study.points.push_back({cores, std::ssize(times), static_cast<double>(middle_two) / 2 / kSecond});
  }
  study.fit = fit_amdahl(study.points);
  return study;
}

// A point against the study's first.
struct Gain {
  Gain(const ScalingStudy& study, const ScalingPoint& point)
      : fitted_seconds(study.fit.seconds_on(point.cores)),
        speedup(study.points.front().seconds / point.seconds),
        efficiency(speedup * study.points.front().cores / point.cores),
        core_hours(point.seconds * point.cores * kSecond / kHour) {}

  // The fields of JSON and the columns of CSV.
  static constexpr std::array kNames{"fitted_seconds", "speedup", "efficiency", "core_hours", "relative_cost"};
  [[nodiscard]] std::array<double, kNames.size()> values() const {
    return {fitted_seconds, speedup, efficiency, core_hours, 1 / efficiency};
  }

  double fitted_seconds;
  double speedup;
  double efficiency;
  double core_hours;
};

std::optional<double> speedup_limit(const ScalingStudy& study) {
  if (study.fit.serial_seconds == 0) return std::nullopt;
  return study.fit.seconds_on(study.points.front().cores) / study.fit.serial_seconds;
}

double worst_misfit(const ScalingStudy& study) {
  double worst = 0;
  for (const auto& point : study.points)
    worst = std::max(worst, std::abs(study.fit.seconds_on(point.cores) / point.seconds - 1));
  return worst;
}

std::string verdict_on(const ScalingStudy& study) {
  constexpr double kPoorFit = 0.1;
  const auto limit = speedup_limit(study);
  if (study.fit.parallel_seconds == 0) return "More cores do not make it faster.\n";
  auto text = limit ? fmt::format("Amdahl's law: {:.3g}% is serial, so the speed-up over {} stays below {:.1f}.\n",
                                  100 * study.fit.serial_share(), count_of(study.points.front().cores, "core"), *limit)
                    : "Amdahl's law: no serial part shows at these sizes.\n";
  if (study.points.size() == 2) return text + "Two sizes cannot test the law. Run a third.\n";
  if (const double misfit = worst_misfit(study); misfit > kPoorFit)
    text += fmt::format("The law misses a time by {:.0f}%, so trust the table more.\n", 100 * misfit);
  return text;
}

}  // namespace

std::vector<ScalingStudy> compute_scaling(const Timesheet& sheet, const Progress& progress) {
  auto families = families_of(sheet, progress);
  if (families.empty()) {
    throw UserError("no job of {} has completed on Slurm, so there are no cores to compare. See stint status.",
                    progress.graph.workflow().expid);
  }
  std::vector<ScalingStudy> studies;
  for (auto& family : families) {
    if (family.times.size() > 1) studies.push_back(study_of(std::move(family)));
  }
  if (!studies.empty()) return studies;
  const auto& largest =
      *std::ranges::max_element(families, {}, [](const Family& of) { return of.times.begin()->first; });
  throw UserError(
      "each section has completed at only one size, such as {} on {}, and scaling needs two. Give a section several, "
      "as in \"FOR: {{NAME: [1, 2, 4], NODES: [1, 2, 4]}}\", or wait for more jobs.",
      largest.name, count_of(largest.times.begin()->first, "core"));
}

std::string scaling_text(const std::vector<ScalingStudy>& studies) {
  Strings parts;
  for (const auto& study : studies) {
    std::vector<Strings> rows{{"CORES", "JOBS", "SECONDS", "FITTED", "SPEED-UP", "EFFICIENCY", "CORE-H", "COST"}};
    for (const auto& point : study.points) {
      const Gain gain(study, point);
      rows.push_back({std::to_string(point.cores), std::to_string(point.jobs), fmt::format("{:.1f}", point.seconds),
                      fmt::format("{:.1f}", gain.fitted_seconds), fmt::format("{:.2f}", gain.speedup),
                      fmt::format("{:.0f}%", 100 * gain.efficiency),
                      fmt::format("{:.{}f}", gain.core_hours, gain.core_hours < 1 ? 4 : 1),
                      fmt::format("{:.2f}x", 1 / gain.efficiency)});
    }
    parts.push_back(fmt::format("{}\n{}{}", study.name, format_table(rows, "  "), verdict_on(study)));
  }
  return join(parts, "\n");
}

std::string scaling_csv(const std::vector<ScalingStudy>& studies) {
  std::string text = "name,cores,jobs,seconds";
  for (const char* name : Gain::kNames) text += fmt::format(",{}", name);
  text += ",serial_share\n";
  for (const auto& study : studies) {
    for (const auto& point : study.points) {
      text += fmt::format("{},{},{},{:.10g}", csv_name(study.name), point.cores, point.jobs, point.seconds);
      for (const double value : Gain(study, point).values()) text += fmt::format(",{:.10g}", value);
      text += fmt::format(",{:.10g}\n", study.fit.serial_share());
    }
  }
  return text;
}

Json scaling_json(const std::vector<ScalingStudy>& studies) {
  auto list = Json::array();
  for (const auto& study : studies) {
    auto sizes = Json::array();
    for (const auto& point : study.points) {
      Json size{{"cores", point.cores}, {"jobs", point.jobs}, {"seconds", point.seconds}};
      const auto values = Gain(study, point).values();
      for (std::size_t i = 0; i < values.size(); ++i) size[Gain::kNames.at(i)] = values.at(i);
      sizes.push_back(std::move(size));
    }
    const auto limit = speedup_limit(study);
    list.push_back({{"name", study.name},
                    {"sections", study.sections},
                    {"serial_share", study.fit.serial_share()},
                    {"serial_seconds", study.fit.serial_seconds},
                    {"parallel_seconds", study.fit.parallel_seconds},
                    {"speedup_limit", limit ? Json(*limit) : Json()},
                    {"worst_misfit", worst_misfit(study)},
                    {"sizes", std::move(sizes)}});
  }
  return {{"scaling", std::move(list)}};
}

}  // namespace stint::report
