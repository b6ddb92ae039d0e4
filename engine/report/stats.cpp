#include "engine/report/stats.hpp"

#include "base/names.hpp"
#include "engine/graph/lines.hpp"
#include "engine/workflow/settings/resources.hpp"
#include "engine/workflow/settings/wrappers.hpp"

namespace stint::report {
namespace {

using graph::Place;
using journal::Outcome;
using plan::JobState;

std::optional<double> ratio(double amount, double per) {
  return amount > 0 && per > 0 ? std::optional(amount / per) : std::nullopt;
}

double days(Time span) { return static_cast<double>(span) / (24 * kHour); }

Time median_of(std::vector<Time>& times) {
  std::ranges::sort(times);
  return (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
}

// A Figures while its jobs are added.
struct Account {
  Figures figures;
  std::vector<Time> waits;

  void add(std::span<const Shift> shifts, std::size_t redone) {
    for (std::size_t i = 0; i < shifts.size(); ++i) {
      const auto& shift = shifts[i];
      waits.push_back(shift.started - shift.queued);
      if (shift.outcome == Outcome::running) continue;
      figures.spent.add(shift.duration(), shift.charged);
      const bool has_failed = shift.outcome != Outcome::completed && shift.outcome != Outcome::continued;
      const bool is_redone = i < redone && (shift.kept > 0 || !has_failed);
      if (has_failed)
        figures.losses[journal::kOutcomeNames[index_of(shift.outcome)]].add(shift.duration() - shift.kept,
                                                                            shift.charged);
      if (is_redone) figures.losses[kRedone].add(shift.kept, shift.charged);
      if (has_failed || is_redone) figures.lost.add(shift.duration() - (is_redone ? 0 : shift.kept), shift.charged);
    }
  }

  Figures close(std::string name) {
    figures.name = std::move(name);
    if (waits.empty()) return std::move(figures);
    figures.queue = {.attempts = std::ssize(waits), .median = median_of(waits), .longest = waits.back()};
    for (const Time wait : waits) figures.queue.total += wait;
    return std::move(figures);
  }
};

// Work that may overlap in time, as that of coupled components and of splits does.
class Stretch {
 public:
  void add(std::span<const Shift> shifts, std::size_t redone) {
    for (std::size_t i = 0; i < shifts.size(); ++i) {
      const auto& shift = shifts[i];
      first_ = std::min(first_, shift.queued);
      last_ = std::max(last_, shift.ended);
      if (i < redone || shift.kept == 0) continue;
      runs_.emplace_back(shift.started, shift.started + shift.kept);
      core_ms_ += shift.kept * shift.charged;
    }
  }

  Speed speed(double years) {
    Speed speed{.years = years, .elapsed = runs_.empty() ? 0 : last_ - first_, .core_ms = core_ms_};
    std::ranges::sort(runs_);
    Time covered = 0;
    for (const auto& [from, to] : runs_) {
      speed.running += std::max<Time>(to - std::max(from, covered), 0);
      covered = std::max(covered, to);
    }
    return speed;
  }

 private:
  std::vector<std::pair<Time, Time>> runs_;
  Time first_ = std::numeric_limits<Time>::max();
  Time last_ = 0;
  std::int64_t core_ms_ = 0;
};

class Counter {
 public:
  Counter(const Timesheet& sheet, const Progress& progress)
      : sheet_(sheet), progress_(progress), graph_(progress.graph), lines_(graph_.workflow()) {
    for (JobId job = 0; job < graph_.size(); ++job) {
      places_.push_back(graph_.place(job));
      redone_.push_back(redone_count(sheet, progress, job));
    }
  }

  Stats count(const std::vector<SectionEdge>& edges) {
    const auto& sections = graph_.workflow().sections;
    std::int64_t legs = 0;
    Account total;
    std::vector<Account> by_section(sections.size());
    std::vector<Account> by_line(lines_.size());
    for (JobId job = 0; job < graph_.size(); ++job) {
      if (progress_.wait_of(job) == journal::Wait::not_needed) continue;
      for (auto* account : {&total, &by_section[places_[job].section], &by_line[lines_.of(places_[job])]}) {
        ++account->figures.jobs;
        account->figures.completed += is_completed(job) ? 1 : 0;
        account->add(sheet_.of(job), redone_[job]);
      }
      legs += std::ranges::count(sheet_.of(job), Outcome::continued, &Shift::outcome);
    }
    total.add(sheet_.removed(), sheet_.removed().size());

    Stats stats;
    stats.legs = legs;
    stats.idle.core_ms = sheet_.idle_core_ms();
    const auto model = costliest(chunk_loops(graph_.workflow(), edges), by_section);
    for (const auto section : model) stats.model.push_back(sections[section].name);
    measure(model, total.figures, &by_line, &stats.by_chunk);
    stats.total = total.close(graph_.workflow().expid);
    for (std::size_t section = 0; section < sections.size(); ++section) {
      if (by_section[section].figures.jobs == 0) continue;
      if (sections[section].has_axis[workflow::kChunk]) measure({section}, by_section[section].figures);
      stats.sections.push_back(by_section[section].close(sections[section].name));
      const auto wall = wall_time(section);
      if (!wall) continue;
      stats.wall_times.push_back(*wall);
      const auto& figures = stats.sections.back();
      if (figures.spent.core_ms > 0 && wants_pool(sections[section], figures.jobs, wall->median / kSecond))
        stats.advice.push_back(pool_advice(sections[section], figures.jobs, "take " + spoken_duration(wall->median)));
    }
    for (std::size_t line = 0; line < by_line.size(); ++line) {
      if (by_line[line].figures.jobs > 0) stats.members.push_back(by_line[line].close(lines_.name(line)));
    }
    return stats;
  }

 private:
  using Sections = std::vector<std::size_t>;

  [[nodiscard]] bool is_completed(JobId job) const { return progress_.state.of(job) == JobState::completed; }

  // The run time that went into the job's present result. 0 for a job that was adopted.
  [[nodiscard]] Time work_of(JobId job) const {
    Time work = 0;
    for (const auto& shift : sheet_.of(job).subspan(redone_[job])) work += shift.kept;
    return work;
  }

  static Sections costliest(const std::vector<Sections>& loops, const std::vector<Account>& by_section) {
    const auto weight = [&](const Sections& loop) {
      std::pair<std::int64_t, Time> sum;
      for (const auto section : loop) {
        sum.first += by_section[section].figures.spent.core_ms;
        sum.second += by_section[section].figures.spent.time;
      }
      return sum;
    };
    return loops.empty() ? Sections() : *std::ranges::max_element(loops, {}, weight);
  }

  // A job with a FREQUENCY stands for the chunks since the one before it.
  [[nodiscard]] double years_of(std::span<const JobId> chunk) const {
    const auto& workflow = graph_.workflow();
    const auto& place = places_[chunk.front()];
    const int position = place.chunk - workflow.experiment.first_chunk;
    int chunks = position + 1;
    for (const JobId job : chunk)
      chunks = std::min(chunks, position % workflow.sections[places_[job].section].frequency + 1);
    return years_until(workflow.experiment, place.date, place.chunk) -
           years_until(workflow.experiment, place.date, place.chunk - chunks);
  }

  // Calls `visit` with each run of jobs that have the same key.
  template <class Key, class Visit>
  static void for_each_run(std::span<const JobId> jobs, Key key, Visit visit) {
    while (!jobs.empty()) {
      const auto end = std::ranges::find_if(jobs, [&](JobId job) { return key(job) != key(jobs.front()); });
      visit(std::span(jobs.begin(), end));
      jobs = {end, jobs.end()};
    }
  }

  // Adds the years and the speed of one member's jobs, which are in the order of their chunks.
  void measure_member(std::span<const JobId> jobs, Figures& into, std::map<int, Speed>* by_chunk) const {
    Stretch member;
    double measured_years = 0;
    const auto add_chunk = [&](std::span<const JobId> chunk) {
      if (!std::ranges::all_of(chunk, [&](JobId job) { return progress_.state.is_done(job); }) ||
          std::ranges::none_of(chunk, [&](JobId job) { return is_completed(job); }))
        return;
      const double years = years_of(chunk);
      into.simulated_years += years;
      if (std::ranges::any_of(chunk, [&](JobId job) { return is_completed(job) && work_of(job) == 0; })) return;
      measured_years += years;
      Stretch own;
      for (const JobId job : chunk) {
        member.add(sheet_.of(job), redone_[job]);
        if (by_chunk != nullptr) own.add(sheet_.of(job), redone_[job]);
      }
      if (by_chunk != nullptr && years > 0) (*by_chunk)[places_[chunk.front()].chunk] += own.speed(years);
    };
    for_each_run(
        jobs, [&](JobId job) { return places_[job].chunk; }, add_chunk);
    into.speed += member.speed(measured_years);
  }

  void measure(const Sections& sections, Figures& into, std::vector<Account>* by_line = nullptr,
               std::map<int, Speed>* by_chunk = nullptr) const {
    std::vector<JobId> jobs;
    for (const auto section : sections) {
      for (JobId job = graph_.section_begin(section); job < graph_.section_end(section); ++job) jobs.push_back(job);
    }
    const auto member_of = [&](JobId job) { return std::pair(places_[job].date, places_[job].member); };
    if (sections.size() > 1)
      std::ranges::sort(jobs, {}, [&](JobId job) { return std::pair(member_of(job), places_[job].chunk); });
    for_each_run(jobs, member_of, [&](std::span<const JobId> member) {
      Figures own;
      measure_member(member, own, by_chunk);
      for (auto* sum :
           {&into, by_line != nullptr ? &(*by_line)[lines_.of(places_[member.front()])].figures : nullptr}) {
        if (sum == nullptr) continue;
        sum->simulated_years += own.simulated_years;
        sum->speed += own.speed;
      }
    });
  }

  [[nodiscard]] std::optional<WallTime> wall_time(std::size_t section) const {
    std::vector<Time> times;
    JobId slowest = 0;
    Time longest = 0;
    for (JobId job = graph_.section_begin(section); job < graph_.section_end(section); ++job) {
      const Time work = is_completed(job) ? work_of(job) : 0;
      if (work > 0) times.push_back(work);
      if (work > longest) std::tie(slowest, longest) = std::pair(job, work);
    }
    if (times.empty()) return std::nullopt;
    workflow::Diagnostics already_shown;
    workflow::Scope scope(graph_.workflow(), places_[slowest], already_shown);
    const auto asked = read_resources(scope);
    const Time with_margin = longest + longest / 4;
    const Time step = with_margin > kHour ? kHour / 12 : kHour / 60;
    const auto suggested = (with_margin + step - 1) / step * step / kSecond;
    return WallTime{scope.section.name, std::ssize(times),
                    median_of(times),   longest,
                    asked.seconds,      std::min(suggested, asked.max_seconds.value_or(suggested))};
  }

  const Timesheet& sheet_;
  const Progress& progress_;
  const graph::Graph& graph_;
  graph::Lines lines_;
  std::vector<Place> places_;
  std::vector<std::size_t> redone_;
};

}  // namespace

void Cost::add(Time span, int cores) {
  ++attempts;
  time += span;
  core_ms += span * cores;
}

Speed& Speed::operator+=(const Speed& more) {
  years += more.years;
  running += more.running;
  elapsed += more.elapsed;
  core_ms += more.core_ms;
  return *this;
}

std::optional<double> Speed::sypd() const { return ratio(years, days(running)); }
std::optional<double> Speed::asypd() const { return ratio(years, days(elapsed)); }
std::optional<double> Speed::core_hours_per_year() const { return ratio(static_cast<double>(core_ms) / kHour, years); }
std::optional<double> Figures::actual_core_hours_per_year() const { return ratio(spent.core_hours(), speed.years); }

std::size_t redone_count(const Timesheet& sheet, const Progress& progress, JobId job) {
  const auto shifts = sheet.of(job);
  const auto state = progress.state.of(job);
  // A seal that waits for an ancestor to be redone may come back.
  bool stands = state == JobState::completed || progress.is_suspended(job);
  for (auto count = shifts.size(); count > 0; --count) {
    const auto outcome = shifts[count - 1].outcome;
    if (outcome == Outcome::running) stands = false;
    if (outcome == Outcome::completed && !std::exchange(stands, false)) return count;
  }
  return 0;
}

std::vector<Remedied> read_remedied(store::Store& store) {
  std::vector<Remedied> jobs;
  for (const auto& [job, text] : store.facts_starting("remedied:"))
    jobs.push_back({job, text.substr(0, text.find('\n')), text.substr(text.find('\n') + 1)});
  return jobs;
}

Stats compute_stats(const Timesheet& sheet, const Progress& progress, const std::vector<SectionEdge>& edges) {
  return Counter(sheet, progress).count(edges);
}

}  // namespace stint::report
