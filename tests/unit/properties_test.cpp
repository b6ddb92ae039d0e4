// Seeded through RC_PARAMS; a failure prints the smallest case that it found.
#include <rapidcheck.h>

#include <chrono>
#include <ranges>

#include "base/json.hpp"
#include "engine/graph/selector.hpp"
#include "tests/unit/catch.hpp"
#include "tests/unit/workflows.hpp"

namespace stint::test {
namespace {

using namespace workflow;

int between(int low, int high) { return *rc::gen::resize(100, rc::gen::inRange(low, high + 1)); }
Calendar any_calendar() { return static_cast<Calendar>(between(0, 4)); }

Date any_date(Calendar calendar) {
  Date date{between(1, 9999), between(1, 12), 1, between(0, 23), between(0, 59)};
  date.day = between(1, days_in_month(calendar, date.year, date.month));
  return date;
}

template <class... Options>
std::string one_of(Options... options) {
  return *rc::gen::element<std::string>(options...);
}

// Parents are earlier sections, or the section's own past, so there is no cycle.
std::string any_workflow(bool is_wide = false) {
  auto yaml = fmt::format(
      "EXPERIMENT: {{DATELIST: '{}', MEMBERS: '{}', NUMCHUNKS: {}, CHUNKINI: {}, CHUNKSIZEUNIT: month, SPLITSIZE: "
      "10}}\nJOBS:\n",
      one_of("2000", "200002 1990 2001"), is_wide ? "m[1-23]" : one_of("a", "a_1 b 7"), between(2, is_wide ? 4 : 6),
      between(1, 2));
  for (int section = 0, count = between(1, 4); section < count; ++section) {
    const auto running = one_of("once", "date", "member", "chunk", "chunk");
    Strings entries;
    for (int parent = 0; parent < section; ++parent) {
      const auto filter =
          one_of("", "", "CHUNKS_TO: '[::2]'", "MEMBERS_TO: all", "SPLITS_TO: previous", "SPLITS_TO: '1*\\2'",
                 "DATES_TO: none", "CHUNKS_FROM: {'[2:]': {CHUNKS_TO: 1}}", "STATUS: running");
      if (is_wide && between(0, 1) > 0)
        entries.push_back(fmt::format("'S{}-2': {{MEMBERS_TO: all, {}}}", parent,
                                      one_of("", "CHUNKS_TO: all", "FAIL_OK: true", "DATES_TO: all")));
      if (between(0, 2) > 0)
        entries.push_back(fmt::format("'S{}{}': {{{}}}", parent, one_of("", "", "-1", "+2", "?"), filter));
    }
    if (between(0, 1) > 0)
      entries.push_back(fmt::format("S{}-{}: {{{}}}", section, between(1, 2),
                                    is_wide && running == "chunk" ? "MEMBERS_TO: all" : ""));
    yaml += fmt::format(
        "  S{}: {{SCRIPT: x, RUNNING: {}, FREQUENCY: {}, DELAY: {}, SPLITS: {}, SYNCHRONIZE: {}, DEPENDENCIES: "
        "{{{}}}}}\n",
        section, running, between(1, 3), between(0, 2), one_of("0", "0", "1", "3", running == "chunk" ? "auto" : "2"),
        one_of("~", "~", "member", "date"), join(entries, ", "));
  }
  return yaml;
}

TEST_CASE("calendars") {
  CHECK(rc::check("dates and minutes map one to one", [] {
    const auto calendar = any_calendar();
    const auto date = any_date(calendar);
    RC_ASSERT(from_minutes(calendar, to_minutes(calendar, date)) == date);
    RC_ASSERT(parse_date(calendar, format_date(date, 12)) == date);
  }));
  CHECK(rc::check("the standard calendar is the standard library's", [] {
    const auto date = any_date(Calendar::gregorian);
    const int days = between(0, 100'000);
    const auto start = std::chrono::year(date.year) / date.month / date.day;
    const std::chrono::year_month_day expected(std::chrono::sys_days(start) + std::chrono::days(days));
    const auto later = add(Calendar::gregorian, date, days, Unit::day);
    RC_ASSERT(std::chrono::year(later.year) / later.month / later.day == expected);
  }));
  CHECK(rc::check("chunks touch, and splits cover a chunk with none to spare", [] {
    Experiment experiment{
        .calendar = any_calendar(), .chunk_unit = static_cast<Unit>(between(0, 3)), .chunk_size = between(1, 30)};
    experiment.dates = {any_date(experiment.calendar)};
    const int chunk = between(1, 50);
    const auto span = experiment.chunk_span(0, chunk);
    RC_ASSERT(span.start < span.end && span.end == experiment.chunk_span(0, chunk + 1).start);
    const Splitting splitting{static_cast<Unit>(between(0, 3)), between(1, 40)};
    const auto count = split_count(experiment.calendar, span, splitting);
    RC_ASSERT(split_start(experiment.calendar, span, splitting, count) < span.end);
    RC_ASSERT(split_start(experiment.calendar, span, splitting, count + 1) >= span.end);
  }));
}

TEST_CASE("ranges") {
  CHECK(rc::check("a range lists each number, as wide as the first", [] {
    const int first = between(0, 120);
    const int count = between(1, 30);
    const int width = between(1, 4);
    const auto names = expand_list(fmt::format("x q[{:0{}}-{} z]", first, width, first + count - 1), {});
    Strings expected{"x"};
    for (int i = 0; i < count; ++i) expected.push_back(fmt::format("q{:0{}}", first + i, width));
    expected.emplace_back("qz");
    RC_ASSERT(names == expected);
  }));
  CHECK(rc::check("thinning keeps the multiples and the last", [] {
    const int length = between(1, 30);
    const int frequency = between(1, 8);
    const int first = between(-2, 32);
    const graph::KeptPositions kept(length, frequency, first);
    int index = 0;
    for (int position = 0; position < length; ++position) {
      RC_ASSERT(kept.kept_before(position) == index);
      if (position < first || ((position + 1) % frequency != 0 && position != length - 1)) continue;
      RC_ASSERT(kept.position(index) == position);
      ++index;
    }
    RC_ASSERT(kept.size() == index);
  }));
}

TEST_CASE("graphs") {
  CHECK(rc::check("names, edges, depths and lanes agree with each other", [] {
    const auto campaign = campaign_of(any_workflow());
    const auto& graph = campaign->graph;
    std::size_t child_links = 0;
    std::size_t parent_links = 0;
    const bool has_edges =
        std::ranges::any_of(std::views::iota(0U, graph.size()), [&](auto job) { return !graph.parents(job).empty(); });
    for (graph::JobId job = 0; job < graph.size(); ++job) {
      RC_ASSERT(graph.find(graph.name(job)) == job);
      child_links += graph.children(job).size();
      const auto parents = graph.parents(job);
      parent_links += parents.size();
      for (const auto& parent : parents) {
        RC_ASSERT(graph.depth(parent.job) < graph.depth(job));
        RC_ASSERT(std::ranges::count(graph.children(parent.job), job, &graph::Link::job) == 1);
      }
      const bool may_go = has_edges && campaign->workflow.sections[graph.section_of(job)].delete_when_edgeless;
      RC_ASSERT(!may_go || !parents.empty() || !graph.children(job).empty());
      const auto previous = campaign->lanes().previous(job);
      RC_ASSERT(!previous ||
                (graph.section_of(job - 1) == graph.section_of(job) && graph.depth(job - 1) < graph.depth(job)));
    }
    RC_ASSERT(child_links == parent_links);
  }));
}

// Each job's parents by name, with their conditions, as the entries select them one by one.
std::map<std::string, workflow::Condition> selected_parents(const workflow::Workflow& workflow,
                                                            const graph::Place& place) {
  workflow::Diagnostics diagnostics;
  std::vector<graph::SectionLayout> layouts;
  for (std::size_t section = 0; section < workflow.sections.size(); ++section)
    layouts.emplace_back(workflow, section, layouts.empty() ? 0 : layouts.back().end(), diagnostics);
  graph::AxisIndex index(workflow.experiment);
  std::map<std::string, workflow::Condition> parents;
  for (const auto& entry : workflow.sections[place.section].dependencies) {
    graph::Selector selector(workflow, workflow.sections[place.section], entry, layouts[entry.section], index,
                             diagnostics);
    std::vector<graph::IdRange> ranges;
    const auto condition = selector.aim(place);
    if (!condition) continue;
    selector.select(place, layouts[place.section].id_of(place).value_or(0), ranges);
    for (const auto range : ranges) {
      for (auto id = range.begin; id < range.end; ++id) {
        auto& known = parents[workflow.job_name(layouts[entry.section].place(id))];
        if (!condition->is_plain()) known = *condition;
      }
    }
  }
  return parents;
}

TEST_CASE("barriers") {
  int with_barriers = 0;
  CHECK(rc::check("they stand for exactly the edges that are written, and hold jobs back as those would", [&] {
    const auto campaign = campaign_of(any_workflow(true));
    const auto& graph = campaign->graph;
    if (graph.node_count() == graph.size()) return;
    ++with_barriers;
    const auto any_job = [&] { return static_cast<graph::JobId>(between(0, static_cast<int>(graph.size()) - 1)); };
    std::vector<bool> completed(graph.size());
    std::fill_n(completed.begin(), any_job(), true);
    plan::State state(graph);
    state.start(completed);
    for (int change = 0; change < 6; ++change) state.set(any_job(), static_cast<plan::JobState>(between(0, 6)));
    for (int sample = 0; sample < 12; ++sample) {
      const auto job = any_job();
      std::map<std::string, workflow::Condition> parents;
      for (const auto& parent : graph.parents(job)) {
        RC_ASSERT(parents.emplace(graph.name(parent.job), graph.condition(parent)).second);
        RC_ASSERT(graph.depth(parent.job) < graph.depth(job));
      }
      RC_ASSERT(parents == selected_parents(campaign->workflow, graph.place(job)));
      RC_ASSERT((state.unmet(job) == 0) ==
                std::ranges::all_of(graph.parents(job), [&](const auto& parent) { return state.is_met(parent); }));
    }
  }));
  CHECK(with_barriers > 10);
}

TEST_CASE("stored text") {
  CHECK(rc::check("any bytes survive a record", [](const std::string& random) {
    const auto bytes = random + "\xEE\xBE\x80\xED\xA0\x80\xC3";
    RC_ASSERT(load_document(dump_document({{"text", bytes}}, 1), 1, "test").at("text").get<std::string>() == bytes);
  }));
}

}  // namespace
}  // namespace stint::test
