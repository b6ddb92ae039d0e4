#include "engine/plan/forecast.hpp"

#include <cmath>
#include <queue>
#include <random>
#include <sstream>

namespace stint::plan {
namespace {

constexpr int kNoLimit = std::numeric_limits<int>::max();

struct Guess {
  double factor;      // On all measured times.
  double wall_share;  // How much of its wall time a job takes whose section has not been measured.
  unsigned seed = 1;  // The same state gives the same forecast.
};

template <class Item>
using Earliest = std::priority_queue<Item, std::vector<Item>, std::greater<>>;

class Playthrough {
 public:
  Playthrough(const graph::Graph& graph, const Rules& rules, const State& state, const Measured& measured, Guess guess)
      : graph_(graph),
        rules_(rules),
        state_(state),
        measured_(measured),
        guess_(guess),
        unmet_(graph.node_count()),
        sections_(rules.sections.size()),
        platforms_(rules.platforms.size()) {
    set_limits();
  }

  Time run() {
    for (JobId node = 0; node < graph_.node_count(); ++node) {
      for (const auto& parent : graph_.links_before(node)) unmet_[node] += is_done(parent.job) ? 0 : 1;
    }
    for (JobId node = 0; node < graph_.node_count(); ++node) {
      if (!is_done(node) && (unmet_[node] == 0 || state_.running().contains(node))) begin_with(node);
    }
    for (move_on(); !events_.empty();) {
      const auto [time, stage, node] = events_.top();
      events_.pop();
      now_ = time;
      reach(stage, node);
      if (events_.empty() || std::get<0>(events_.top()) > now_) move_on();
    }
    return now_;
  }

 private:
  enum class Stage { ended, ready, at_front_of_queue };
  struct Room {
    std::int64_t submitted = kNoLimit;
    std::int64_t running = kNoLimit;
  };
  struct Section {
    Room room;
    Earliest<State::Rank> ready;
    Earliest<State::Rank> at_front;
  };

  [[nodiscard]] bool is_done(JobId node) const { return node < graph_.size() && state_.is_done(node); }

  void set_limits() {
    std::vector<std::int64_t> running(platforms_.size());
    std::vector<std::int64_t> backlog(platforms_.size());
    for (const JobId job : state_.running()) ++running[rules_.sections[graph_.section_of(job)].platform];
    for (std::size_t i = 0; i < sections_.size(); ++i) {
      const auto& own = rules_.sections[i];
      if (own.is_pooled()) {
        std::int64_t cores = 0;
        for (const auto& [id, slot] : state_.slots)
          cores +=
              slot.is_pool && rules_.sections[graph_.section_of(slot.first)].wrapper == own.wrapper ? slot.cores : 0;
        if (cores > 0 && graph_.section_begin(i) < graph_.section_end(i))
          sections_[i].room.running =
              std::max<std::int64_t>(cores / std::max<std::int64_t>(rules_.cores(graph_.section_begin(i)), 1), 1);
      } else if (own.wrapper == nullptr) {
        sections_[i].room = {own.limits.total.value_or(kNoLimit), own.concurrency.value_or(kNoLimit)};
      }
    }
    for (const JobId job : state_.queued())
      backlog[rules_.sections[graph_.section_of(job)].platform] += state_.unmet(job) == 0 ? 1 : 0;
    for (std::size_t i = 0; i < platforms_.size(); ++i) {
      platforms_[i].submitted = rules_.platforms[i].total.value_or(kNoLimit);
      // Jobs wait while about as many run as ever have: the machine gives no more.
      const auto most = std::max(measured_.most_running[i], running[i]);
      if (backlog[i] == 0 || running[i] == 0 || running[i] * 10 < most * 8) continue;
      platforms_[i].running = most;
      if (backlog[i] > most) is_overfull_.insert(i);
    }
  }

  // A wrapper's jobs share a few slots, so they take nothing of the platform's.
  std::array<Room*, 2> rooms_of(std::size_t section) {
    const auto& own = rules_.sections[section];
    return {&sections_[section].room, own.wrapper != nullptr ? &unlimited_ : &platforms_[own.platform]};
  }

  // With the measured scatter, since a job that gathers others waits for the slowest.
  Time draw(const Moments& of) {
    const double mean = of.mean();
    const double variance = of.count > 0 ? of.squares / of.count - mean * mean : 0;
    const bool scatters = mean > 0 && variance > 1e-6 * mean * mean;
    return std::llround(guess_.factor *
                        (scatters ? std::gamma_distribution<>(mean * mean / variance, variance / mean)(dice_) : mean));
  }

  Time run_time(JobId job) {
    const auto section = graph_.section_of(job);
    const auto& times = measured_.sections[section];
    if (times.completed.count == 0)
      return std::llround(static_cast<double>(rules_.seconds(job) * kSecond) * guess_.wall_share);
    Time time = draw(times.completed);
    if (times.others.count == 0) return time;
    const int setbacks =
        std::geometric_distribution<>(times.completed.count / (times.completed.count + times.others.count))(dice_);
    return time + setbacks * (draw(times.others) + queue_time(section));
  }

  Time queue_time(std::size_t section) {
    const auto& own = rules_.sections[section];
    if (own.is_pooled() || is_overfull_.contains(own.platform)) return 0;
    auto queue = measured_.sections[section].queue;
    for (std::size_t other = 0; other < sections_.size() && queue.count == 0; ++other) {
      if (rules_.sections[other].platform == own.platform) queue = measured_.sections[other].queue;
    }
    return draw(queue);
  }

  void begin_with(JobId node) {
    if (!state_.running().contains(node)) return release(node);
    unmet_[node] = std::numeric_limits<std::uint32_t>::max();
    for (auto* room : rooms_of(graph_.section_of(node))) *room = {room->submitted - 1, room->running - 1};
    const Time whole = run_time(node);
    events_.emplace(std::max(whole - measured_.ran_for(node), whole / 20), Stage::ended, node);
  }

  void release(JobId node) {
    if (node >= graph_.size()) return events_.emplace(now_, Stage::ended, node);
    const bool is_gated = rules_.sections[graph_.section_of(node)].is_gated;
    events_.emplace(std::max(now_, is_gated ? measured_.waits_for(node) : 0), Stage::ready, node);
  }

  void reach(Stage stage, JobId node) {
    if (stage != Stage::ended) {
      auto& section = sections_[graph_.section_of(node)];
      return (stage == Stage::ready ? section.ready : section.at_front).push(state_.rank(node));
    }
    if (node < graph_.size()) {
      for (auto* room : rooms_of(graph_.section_of(node))) *room = {room->submitted + 1, room->running + 1};
    }
    for (const auto& child : graph_.links_after(node)) {
      if (--unmet_[child.job] == 0 && !is_done(child.job)) release(child.job);
    }
  }

  // The first job, over all sections, that waits in `line` and has `room`.
  std::optional<JobId> take_next(Earliest<State::Rank> Section::*line, std::int64_t Room::*room) {
    std::optional<std::size_t> best;
    for (std::size_t i = 0; i < sections_.size(); ++i) {
      const auto& waiting = sections_[i].*line;
      if (waiting.empty() || std::ranges::any_of(rooms_of(i), [&](const Room* each) { return each->*room <= 0; }))
        continue;
      if (!best || waiting.top() < (sections_[*best].*line).top()) best = i;
    }
    if (!best) return std::nullopt;
    for (auto* each : rooms_of(*best)) --(each->*room);
    const JobId job = (sections_[*best].*line).top().second;
    (sections_[*best].*line).pop();
    return job;
  }

  void move_on() {
    while (const auto job = take_next(&Section::ready, &Room::submitted))
      events_.emplace(now_ + queue_time(graph_.section_of(*job)), Stage::at_front_of_queue, *job);
    while (const auto job = take_next(&Section::at_front, &Room::running))
      events_.emplace(now_ + run_time(*job), Stage::ended, *job);
  }

  const graph::Graph& graph_;
  const Rules& rules_;
  const State& state_;
  const Measured& measured_;
  const Guess guess_;
  std::vector<std::uint32_t> unmet_;
  std::vector<Section> sections_;
  std::vector<Room> platforms_;
  Room unlimited_;
  std::set<std::size_t>
      is_overfull_;  // Platforms whose measured queue times are the wait for room, which is played through.
  Earliest<std::tuple<Time, Stage, JobId>> events_;
  Time now_ = 0;
  std::mt19937 dice_{guess_.seed};
};

}  // namespace

void Moments::add(Time time) {
  const auto value = static_cast<double>(time);
  *this = {count + 1, sum + value, squares + value * value};
}

void Times::add(Time queued, Time ran, bool has_completed) {
  queue.add(queued);
  (has_completed ? completed : others).add(ran);
}

std::string Times::save() const {
  std::string text;
  for (const auto& each : {queue, completed, others})
    text += fmt::format("{} {} {} ", each.count, each.sum, each.squares);
  return text;
}

Times Times::load(const std::string& saved) {
  Times times;
  std::istringstream numbers(saved);
  for (auto* each : {&times.queue, &times.completed, &times.others})
    numbers >> each->count >> each->sum >> each->squares;
  return times;
}

std::optional<Forecast> make_forecast(const graph::Graph& graph, const Rules& rules, const State& state,
                                      const Measured& measured) {
  double ran = 0;
  double asked = 0;
  bool has_chunks = false;
  bool has_measured_chunk = false;
  for (std::size_t section = 0; section < rules.sections.size(); ++section) {
    const JobId first = graph.section_begin(section);
    if (first == graph.section_end(section)) continue;
    const auto& times = measured.sections[section];
    const bool is_chunked = graph.place(first).chunk != graph::Place::kNone;
    has_chunks = has_chunks || is_chunked;
    has_measured_chunk = has_measured_chunk || (is_chunked && times.completed.count > 0);
    ran += times.completed.sum;
    asked += times.completed.count * static_cast<double>(rules.seconds(first) * kSecond);
  }
  if (asked == 0 || (has_chunks && !has_measured_chunk)) return std::nullopt;
  const auto play = [&](Guess guess) { return Playthrough(graph, rules, state, measured, guess).run(); };
  const double share = std::min(ran / asked, 1.0);
  // With few jobs left, one play is much a matter of luck, and more cost little.
  const std::int64_t size = graph.size();
  const std::int64_t left = size - state.counts()[static_cast<std::size_t>(JobState::completed)];
  std::vector<Time> plays(
      static_cast<std::size_t>(std::clamp<std::int64_t>(20'000 / std::max<std::int64_t>({left, size / 8, 1}), 1, 15)));
  for (unsigned i = 0; i < plays.size(); ++i) plays[i] = play({1, share, i + 1});
  std::ranges::sort(plays);
  const Time likely = plays[plays.size() / 2];
  return Forecast{std::min(play({0.8, 0}), plays.front()), likely,
                  std::max(play({1.25, std::min(3 * share, 1.0)}), plays.back())};
}

}  // namespace stint::plan
