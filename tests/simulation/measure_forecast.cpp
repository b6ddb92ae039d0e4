// Plays campaigns on a model of a machine that the forecast knows nothing of: run times that scatter, attempts that
// time out, waits in the queue with a long tail, and only so many jobs at once.
#include <cmath>
#include <random>

#include "engine/plan/forecast.hpp"
#include "tests/unit/workflows.hpp"

namespace stint::simulation {
namespace {

using plan::JobState;

struct Shape {
  const char* name;
  const char* workflow;
  double queue_minutes;
  std::size_t machine_jobs;
};

// Each job takes about half of its WALLCLOCK.
constexpr Shape kShapes[] = {{"one long chain", R"(
EXPERIMENT: {NUMCHUNKS: 300}
JOBS: {SIM: {SCRIPT: x, RUNNING: chunk, DEPENDENCIES: SIM-1, WALLCLOCK: "04:00"}})",
                              30, 1000},
                             {"an ensemble with fast first jobs", R"(
EXPERIMENT: {MEMBERS: "m[01-30]", NUMCHUNKS: 60}
JOBS:
  INI: {SCRIPT: x, RUNNING: member, WALLCLOCK: "00:02"}
  SIM: {SCRIPT: x, RUNNING: chunk, DEPENDENCIES: INI SIM-1, WALLCLOCK: "04:00"}
  POST: {SCRIPT: x, RUNNING: chunk, DEPENDENCIES: SIM, WALLCLOCK: "00:20"}
  REPORT: {SCRIPT: x, DEPENDENCIES: POST, WALLCLOCK: "01:00"})",
                              30, 1000},
                             {"an ensemble on a full machine", R"(
EXPERIMENT: {MEMBERS: "m[01-50]", NUMCHUNKS: 40}
JOBS: {SIM: {SCRIPT: x, RUNNING: chunk, DEPENDENCIES: SIM-1, WALLCLOCK: "04:00"}})",
                              2, 12},
                             {"an ensemble under TOTALJOBS", R"(
CONFIG: {TOTALJOBS: 8}
EXPERIMENT: {MEMBERS: "m[01-40]", NUMCHUNKS: 30}
JOBS: {SIM: {SCRIPT: x, RUNNING: chunk, DEPENDENCIES: SIM-1, WALLCLOCK: "02:00"}})",
                              20, 1000},
                             {"a cycling filter", R"(
EXPERIMENT: {MEMBERS: "m[01-20]", NUMCHUNKS: 100}
JOBS:
  SIM: {SCRIPT: x, RUNNING: chunk, DEPENDENCIES: MIX-1, WALLCLOCK: "02:00"}
  MIX: {SCRIPT: x, RUNNING: chunk, SYNCHRONIZE: member, DEPENDENCIES: SIM, WALLCLOCK: "00:20"})",
                              5, 1000},
                             {"a sweep on a full machine", R"(
EXPERIMENT: {MEMBERS: "c[001-900]"}
JOBS: {CASE: {SCRIPT: x, RUNNING: member, WALLCLOCK: "01:00"}})",
                              2, 20}};

struct Sample {
  Time at;
  plan::Forecast forecast;
};

class Machine {
 public:
  Machine(const Shape& shape, const Campaign& campaign, unsigned seed)
      : shape_(shape), campaign_(campaign), state_(campaign.graph), dice_(seed) {
    state_.start();
    measured_ = {std::vector<plan::Times>(campaign.rules.sections.size()),
                 std::vector<std::int64_t>(campaign.platforms.size()),
                 [this](plan::JobId job) { return now_ - jobs_.at(job).started; },
                 {}};
  }

  // Returns when it ends.
  Time run(std::vector<Sample>& samples) {
    constexpr Time kTick = 30 * kSecond;
    for (Time next_sample = 0; state_.has_ready() || !jobs_.empty(); now_ += kTick) {
      end_jobs();
      submit_jobs();
      start_jobs();
      if (now_ < next_sample) continue;
      next_sample = now_ + std::max(now_ / 20, kTick);
      if (const auto forecast = make_forecast(campaign_.graph, campaign_.rules, state_, measured_))
        samples.push_back({now_, *forecast});
    }
    return now_;
  }

 private:
  struct Job {
    Time submitted = 0;
    Time due = 0;  // First for its start, and then for its end.
    Time started = 0;
    bool times_out = false;
  };

  void end_jobs() {
    for (const auto job : std::set(state_.running())) {
      const auto own = jobs_.at(job);
      if (own.due > now_) continue;
      measured_.sections[campaign_.graph.section_of(job)].add(own.started - own.submitted, now_ - own.started,
                                                              !own.times_out);
      state_.set(job, own.times_out ? JobState::waiting : JobState::completed);
      jobs_.erase(job);
    }
  }

  void submit_jobs() {
    std::set<plan::State::Rank> ready;
    for (std::size_t section = 0; section < measured_.sections.size(); ++section)
      ready.insert(state_.ready(section).begin(), state_.ready(section).end());
    for (const auto& [depth, job] : ready) {
      if (jobs_.contains(job) || std::ssize(jobs_) >= campaign_.rules.platforms[0].total.value_or(100'000)) continue;
      jobs_[job] = {
          now_, now_ + std::llround(std::exponential_distribution<>()(dice_) * shape_.queue_minutes * 60 * kSecond)};
      state_.set(job, JobState::queued);
    }
  }

  void start_jobs() {
    std::set<std::pair<Time, plan::JobId>> queue;
    for (const auto job : state_.queued()) queue.emplace(jobs_.at(job).due, job);
    for (const auto& [due, job] : queue) {
      if (due > now_ || state_.running().size() >= shape_.machine_jobs) break;
      const auto wall = static_cast<double>(campaign_.rules.seconds(job) * kSecond);
      const bool times_out = std::bernoulli_distribution(0.01)(dice_);
      jobs_[job] = {jobs_[job].submitted,
                    now_ + std::llround(times_out ? wall : wall / 2 * std::lognormal_distribution<>(0, 0.1)(dice_)),
                    now_, times_out};
      state_.set(job, JobState::running);
    }
    measured_.most_running[0] = std::max<std::int64_t>(measured_.most_running[0], std::ssize(state_.running()));
  }

  const Shape& shape_;
  const Campaign& campaign_;
  plan::State state_;
  plan::Measured measured_;
  std::map<plan::JobId, Job> jobs_;
  std::mt19937 dice_;
  Time now_ = 0;
};

bool measure(const Shape& shape) {
  const auto campaign = test::campaign_of(shape.workflow);
  std::vector<double> errors;
  int in_range = 0;
  for (unsigned seed = 1; seed <= 10; ++seed) {
    std::vector<Sample> samples;
    const Time end = Machine(shape, *campaign, seed).run(samples);
    for (const auto& [at, forecast] : samples) {
      // In the last tenth, a single timeout is more than a fifth of what is left.
      if (at < end / 10 || at > end - end / 10) continue;
      errors.push_back(std::abs(static_cast<double>(forecast.likely) / static_cast<double>(end - at) - 1));
      in_range += forecast.least <= end - at && end - at <= forecast.most ? 1 : 0;
    }
  }
  std::ranges::sort(errors);
  const auto count = static_cast<double>(errors.size());
  fmt::print("{:34} error: median {:4.1f}%, worst {:4.1f}%; within 20%: {:5.1f}%; within the range: {:5.1f}%\n",
             shape.name, 100 * errors.at(errors.size() / 2), 100 * errors.back(),
             100 * static_cast<double>(std::ranges::upper_bound(errors, 0.2) - errors.begin()) / count,
             100 * in_range / count);
  return errors.back() <= 0.2;
}

}  // namespace
}  // namespace stint::simulation

int main() {
  try {
    return std::ranges::count_if(stint::simulation::kShapes, stint::simulation::measure) ==
                   std::ssize(stint::simulation::kShapes)
               ? 0
               : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "measure-forecast: %s\n", error.what());
    return 2;
  }
}
