#include "engine/web/view.hpp"

#include <numeric>

#include "engine/graph/lines.hpp"
#include "engine/journal/journal.hpp"
#include "engine/report/decided.hpp"
#include "engine/report/jobs.hpp"
#include "engine/report/stats_formats.hpp"
#include "host/machine.hpp"

namespace stint::web {
namespace {

using namespace std::chrono_literals;
using plan::JobState;

constexpr int kMostPoints = 200;
constexpr int kEventsShown = 60;
constexpr std::size_t kMostRelatives = 40;
constexpr std::size_t kMostLogs = 10;

Json graph_json(const graph::Graph& graph, const std::vector<report::SectionEdge>& edges) {
  const auto& workflow = graph.workflow();
  const graph::Lines lines(workflow);
  Strings line_names;
  for (std::size_t line = 0; line < lines.size(); ++line) line_names.push_back(lines.name(line));
  Strings names;
  std::vector<std::size_t> line_of;
  std::vector<int> chunk_of;
  auto sections = Json::array();
  for (std::size_t section = 0; section < workflow.sections.size(); ++section) {
    auto depth = std::numeric_limits<std::uint32_t>::max();
    for (JobId job = graph.section_begin(section); job < graph.section_end(section); ++job) {
      const auto place = graph.place(job);
      names.push_back(workflow.job_name(place));
      line_of.push_back(lines.of(place));
      chunk_of.push_back(place.chunk);
      depth = std::min(depth, graph.depth(job));
    }
    sections.push_back({{"name", workflow.sections[section].name},
                        {"begin", graph.section_begin(section)},
                        {"end", graph.section_end(section)},
                        {"depth", depth}});
  }
  Json json{{"sections", std::move(sections)}, {"edges", Json::array()}};
  for (const auto& edge : edges) json["edges"].push_back({edge.parent, edge.child, edge.chunks_back});
  json["lines"] = line_names;
  json["names"] = names;
  json["line_of"] = line_of;
  json["chunk_of"] = chunk_of;
  return json;
}

// [chunk, SYPD, ASYPD], with neighbouring chunks merged if they are many.
Json speed_json(const std::map<int, report::Speed>& by_chunk) {
  auto points = Json::array();
  const auto per_point = (std::ssize(by_chunk) + kMostPoints - 1) / kMostPoints;
  for (auto next = by_chunk.begin(); next != by_chunk.end();) {
    const int chunk = next->first;
    report::Speed speed;
    for (int count = 0; count < per_point && next != by_chunk.end(); ++count, ++next) speed += next->second;
    points.push_back({chunk, speed.sypd().value_or(0), speed.asypd().value_or(0)});
  }
  return points;
}

// [time, spent, lost] so far, in core-hours, or in hours where no job has cores. Attempts count as they end.
Json spending_json(const report::Timesheet& sheet, const report::Progress& progress, bool has_cores) {
  Time first = std::numeric_limits<Time>::max();
  Time last = 0;
  const auto for_each_ended = [&](auto visit) {
    for (JobId job = 0; job <= progress.graph.size(); ++job) {
      const bool is_removed = job == progress.graph.size();
      const auto shifts = is_removed ? sheet.removed() : sheet.of(job);
      const auto redone = is_removed ? shifts.size() : redone_count(sheet, progress, job);
      for (std::size_t i = 0; i < shifts.size(); ++i) {
        if (shifts[i].outcome != journal::Outcome::running) visit(shifts[i], i < redone);
      }
    }
  };
  for_each_ended([&](const report::Shift& shift, bool) {
    first = std::min(first, shift.started);
    last = std::max(last, shift.ended);
  });
  auto points = Json::array();
  if (last <= first) return points;
  const Time step = (last - first) / kMostPoints + 1;
  std::vector<std::pair<double, double>> added(kMostPoints + 1);
  for_each_ended([&](const report::Shift& shift, bool is_redone) {
    const double rate = (has_cores ? shift.charged : 1) / static_cast<double>(kHour);
    auto& [spent, lost] = added[static_cast<std::size_t>((shift.ended - first) / step + 1)];
    spent += rate * static_cast<double>(shift.duration());
    lost += rate * static_cast<double>(shift.duration() - (is_redone ? 0 : shift.kept));
  });
  Time time = first;
  std::pair<double, double> sum;
  for (const auto& [spent, lost] : added) {
    sum = {sum.first + spent, sum.second + lost};
    points.push_back({std::min(std::exchange(time, time + step), last), sum.first, sum.second});
  }
  return points;
}

Json events_json(store::Store& store, const plan::Counts& counts) {
  auto events = Json::array();
  store.for_each_event(store.last_event_id() - kEventsShown, [&](const store::Event& event) {
    if (report::progress_line(event, counts))
      events.push_back({{"time", event.time}, {"kind", event.kind}, {"job", event.job}, {"text", event.text}});
  });
  return events;
}

// Those that are in trouble first, so that none of them is left out.
Json relatives_json(const graph::Links& links, const plan::State& state) {
  std::vector<JobId> first;
  for (const auto& link : links) first.push_back(link.job);
  std::ranges::stable_sort(first, {}, [&](JobId job) {
    return state.of(job) == JobState::failed ? 0 : state.of(job) == JobState::held ? 1 : state.is_done(job) ? 3 : 2;
  });
  first.resize(std::min(first.size(), kMostRelatives));
  return {{"count", links.size()}, {"first", first}};
}

// [job, since] for the jobs that wait for no other job, and have not started.
Json waits_json(const report::Timesheet& sheet, const report::Progress& progress, Time begun) {
  constexpr std::size_t kMostWaits = 5000;
  auto waits = Json::array();
  const auto last_end = [&](JobId job) { return sheet.of(job).empty() ? begun : sheet.of(job).back().ended; };
  for (std::size_t section = 0; section < progress.graph.workflow().sections.size(); ++section) {
    for (const auto& [depth, job] : progress.state.ready(section)) {
      if (waits.size() == kMostWaits) break;
      Time since = last_end(job);
      for (const auto& parent : progress.graph.parents(job)) since = std::max(since, last_end(parent.job));
      waits.push_back({job, since});
    }
  }
  return waits;
}

void add_seal(Json& json, const std::optional<journal::Seal>& seal) {
  constexpr std::size_t kMostFiles = 40;
  if (!seal) return;
  const auto& files = seal->snapshot.files;
  json["files"] = {{"count", files.size()}, {"first", Json::array()}};
  for (const auto& file : std::span(files).first(std::min(files.size(), kMostFiles)))
    json["files"]["first"].push_back({{"path", file.path}, {"size", std::max<std::int64_t>(file.size, 0)}});
  for (const auto& [kind, text] : report::decisions_of(seal->decided))
    json["decisions"].push_back(replace_all(kind, "_", " ") + ": " + text);
}

}  // namespace

void View::update() {
  const auto begun = std::chrono::steady_clock::now();
  if (begun < next_look_) return;
  const auto frozen = host::stamp_of(campaign_.layout().frozen());
  campaign_.refresh();
  status_ = campaign_.status();
  const std::pair seen(campaign_.store().last_event_id(), status_.counts);
  const bool has_new_graph = frozen != frozen_ || campaign_.graph().size() != states_.size();
  if (has_new_graph || seen != last_seen_) {
    frozen_.reset();  // Should the reading fail, the next starts afresh.
    read_all(has_new_graph);
  }
  frozen_ = frozen;
  last_seen_ = seen;
  const auto now = std::chrono::steady_clock::now();
  next_look_ = now + std::clamp<std::chrono::nanoseconds>(10 * (now - begun), 500ms, 30s);
}

void View::read_all(bool has_new_graph) {
  const auto& graph = campaign_.graph();
  ++version_;
  if (has_new_graph) {
    graph_version_ = version_;
    edges_ = report::section_edges(graph);
    states_.assign(graph.size(), JobState::waiting);
    changed_at_.assign(graph.size(), 0);
  }
  report::Timesheet sheet(graph, campaign_.store(), campaign_.layout(), has_new_graph ? nullptr : &sheet_);
  const auto& progress = campaign_.progress();
  for (JobId job = 0; job < graph.size(); ++job) {
    const auto before = has_new_graph ? std::span<const report::Shift>() : sheet_.of(job);
    const auto state = progress.state.of(job);
    if (std::exchange(states_[job], state) != state || !std::ranges::equal(before, sheet.of(job)))
      changed_at_[job] = version_;
  }
  sheet_ = std::move(sheet);
  stats_ = compute_stats(sheet_, progress, edges_);
  waits_ = waits_json(sheet_, progress,
                      host::stamp_of(campaign_.layout().id()).value_or(host::FileStamp{}).modified_ns / 1'000'000);
  spending_ = spending_json(sheet_, progress, stats_.total.spent.core_ms > 0);
}

Json View::changes(std::int64_t since) {
  Json json{{"version", version_}, {"now", host::now()}, {"status", status_json(status_, campaign_.layout().root)}};
  json["status"].erase("grid");
  json["local_now"] = local_time(json["now"].get<Time>());
  if (since == version_) return json;
  if (since < graph_version_ || since > version_) {
    since = 0;
    json["graph"] = graph_json(campaign_.graph(), edges_);
    json["states"] = Strings(std::begin(plan::kJobStateNames), std::end(plan::kJobStateNames));
    json["outcomes"] = Strings(std::begin(journal::kOutcomeNames), std::end(journal::kOutcomeNames));
  }
  std::vector<std::int64_t> jobs;
  for (JobId job = 0; job < states_.size(); ++job) {
    if (changed_at_[job] <= since) continue;
    jobs.insert(jobs.end(), {job, static_cast<std::int64_t>(states_[job]), std::ssize(sheet_.of(job))});
    for (const auto& shift : sheet_.of(job)) {
      jobs.insert(jobs.end(), {static_cast<std::int64_t>(shift.outcome), shift.started - shift.queued, shift.started,
                               shift.duration()});
    }
  }
  json["jobs"] = jobs;
  json["waits"] = waits_;
  json["stats"] = stats_json(stats_, report::Breakdown::section);
  json["speed"] = speed_json(stats_.by_chunk);
  json["spending"] = spending_;
  json["events"] = events_json(campaign_.store(), status_.counts);
  return json;
}

Json View::job(const std::string& name, int log_lines) {
  const auto& graph = campaign_.graph();
  const JobId job = report::job_named(graph, name);
  const auto found = read_job(campaign_.store(), campaign_.progress(), job);
  auto json = job_json(found, campaign_.layout());
  host::LocalHost host;
  journal::Journal journal(host, campaign_.layout());
  for (auto i = found.attempts.size() - std::min(found.attempts.size(), kMostLogs); i < found.attempts.size(); ++i) {
    json["attempts"][i]["log_tail"] = journal.log_tail(found.job.name, found.attempts[i].number, log_lines);
  }
  json["why"] = why_json(campaign_.why(job));
  json["why"].erase("path");  // It can be thousands of names long.
  json["parents"] = relatives_json(graph.parents(job), campaign_.progress().state);
  json["children"] = relatives_json(graph.children(job), campaign_.progress().state);
  if (const auto* wrapper = graph.workflow().sections[graph.section_of(job)].wrapper) json["wrapper"] = wrapper->key;
  add_seal(json, journal.seal(found.job.name));
  return json;
}

Strings View::notable_jobs(std::size_t most) {
  const auto rank = [&](JobId job) {
    if (states_[job] == JobState::failed) return 0;
    if (states_[job] == JobState::running || states_[job] == JobState::held) return 1;
    if (sheet_.of(job).size() > 1) return 2;
    return states_[job] == JobState::queued ? 3 : states_[job] == JobState::waiting ? 5 : 4;
  };
  std::vector<JobId> jobs(states_.size());
  std::iota(jobs.begin(), jobs.end(), 0);
  std::ranges::stable_sort(jobs, {}, rank);
  Strings names;
  for (const JobId job : std::span(jobs).first(std::min(jobs.size(), most)))
    names.push_back(campaign_.graph().name(job));
  return names;
}

}  // namespace stint::web
