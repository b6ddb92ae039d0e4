#include "engine/report/selection.hpp"

#include <fnmatch.h>

#include "base/names.hpp"
#include "engine/store/completions.hpp"

namespace stint::report {
namespace {

bool matches(const std::string& pattern, const std::string& name) {
  return ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

std::string hint(const graph::Graph& graph, const std::string& name) {
  constexpr JobId kMostCompared = 20'000;
  const auto& sections = graph.workflow().sections;
  if (std::ranges::count(sections, upper(name), &workflow::Section::name) > 0 && !graph.find(upper(name)))
    return fmt::format(" It is a section, whose jobs match '*_{}'.", upper(name));
  Strings names;
  for (JobId job = 0; job < graph.size(); job += graph.size() / kMostCompared + 1) names.push_back(graph.name(job));
  const auto longer =
      std::ranges::find_if(names, [&](const std::string& other) { return other.ends_with("_" + name); });
  if (longer != names.end()) return fmt::format(" Did you mean \"{}\"?", *longer);
  if (auto near = workflow::suggestion(name, names); !near.empty() || names.empty()) return near;
  return fmt::format(" Job names look like {}.", names.back());
}

// For each of `names`, whether one of the globs matches it. Empty if none is given.
std::vector<bool> chosen_among(const Strings& names, const Strings& globs, std::string_view what) {
  std::vector<bool> chosen(globs.empty() ? 0 : names.size() + 1);  // The last stands for a job that has none.
  for (const auto& glob : globs.empty() ? Strings{} : split(join(globs, ","), ',')) {
    const bool is_exact = std::ranges::any_of(names, [&](const std::string& name) { return matches(glob, name); });
    bool has_match = false;
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (is_exact ? matches(glob, names[i]) : matches(upper(glob), upper(names[i]))) has_match = chosen[i] = true;
    }
    if (has_match) continue;
    const auto near = workflow::suggestion(glob, names);
    throw UserError("there is no {} \"{}\".{}", what, glob,
                    near.empty() && !names.empty() ? fmt::format(" One is {}.", names.front()) : near);
  }
  return chosen;
}

bool passes(const std::vector<bool>& chosen, int position) {
  return chosen.empty() || (position >= 0 && chosen[static_cast<std::size_t>(position)]);
}

std::vector<graph::Range> chunk_ranges(const Strings& written, const workflow::Experiment& experiment) {
  std::vector<graph::Range> ranges;
  for (const auto& item : written.empty() ? Strings{} : split(join(written, ","), ',')) {
    const auto ends = split(replace_all(item, ":", "-"), '-');
    const auto first = ends.front().empty() ? experiment.first_chunk : parse_integer(ends.front());
    const auto last = ends.back().empty() ? experiment.last_chunk : parse_integer(ends.back());
    if (item.empty() || ends.size() > 2 || !first || !last)
      throw UserError("\"{}\" names no chunks. Write 3, 3-7, or 3- for all from 3 on.", item);
    if (*first > *last || *first > experiment.last_chunk || *last < experiment.first_chunk)
      throw UserError("there is no chunk {}. The chunks are {}-{}.", item, experiment.first_chunk,
                      experiment.last_chunk);
    ranges.push_back(
        {static_cast<int>(*first), static_cast<int>(std::min<std::int64_t>(*last, experiment.last_chunk)) + 1});
  }
  return ranges;
}

std::vector<bool> matching_names(const graph::Graph& graph, const Strings& patterns) {
  std::vector<bool> chosen(graph.size(), patterns.empty());
  const auto prefix = graph.workflow().expid + "_";
  for (const auto& pattern : patterns) {
    if (pattern.find_first_of("*?[") == std::string::npos) {
      chosen[job_named(graph, pattern)] = true;
      continue;
    }
    const auto mark = [&](const std::string& glob) {
      bool has_match = false;
      for (JobId job = 0; job < graph.size(); ++job) {
        if (matches(glob, graph.name(job))) has_match = chosen[job] = true;
      }
      return has_match;
    };
    if (!mark(pattern) && !(pattern.starts_with(prefix) && mark(pattern.substr(prefix.size()))))
      throw UserError("no job's name matches {}.{}", pattern, hint(graph, pattern));
  }
  return chosen;
}

}  // namespace

Progress::Progress(const graph::Graph& of, store::Store& store) : graph(of), state(of) {
  store::Completions completions(of.workflow().source.revision, of.size());
  const auto others = completions.load(store, [&](const std::string& name) { return of.find(name); });
  state.start(completions.flags());
  for (const auto& stored : others) {
    const auto job = graph.find(stored.name);
    if (!job) continue;
    state.set(*job, enum_named<plan::JobState>(plan::kJobStateNames, stored.state).value_or(plan::JobState::waiting));
    state.set_left_out(*job, stored.wait == "left_out");
    if (!stored.note.empty()) rows_[*job] = stored;
  }
}

store::JobRow Progress::row(JobId job) const {
  const auto found = rows_.find(job);
  return found != rows_.end()
             ? found->second
             : store::JobRow{graph.name(job), std::string(plan::kJobStateNames[index_of(state.of(job))])};
}

std::optional<journal::Wait> Progress::wait_of(JobId job) const {
  const auto found = rows_.find(job);
  return found != rows_.end() ? enum_named<journal::Wait>(journal::kWaitNames, found->second.wait) : std::nullopt;
}

bool Selection::is_empty() const {
  return patterns.empty() && sections.empty() && dates.empty() && members.empty() && chunks.empty() && states.empty();
}

std::vector<JobId> select(const Progress& progress, const Selection& selection) {
  const auto& graph = progress.graph;
  const auto& experiment = graph.workflow().experiment;
  Strings section_names;
  for (const auto& section : graph.workflow().sections) section_names.push_back(section.name);
  const auto sections = chosen_among(section_names, selection.sections, "section");
  const auto dates = chosen_among(experiment.date_names, selection.dates, "date");
  const auto members = chosen_among(experiment.members, selection.members, "member");
  const auto states = chosen_among(Strings(std::begin(plan::kJobStateNames), std::end(plan::kJobStateNames)),
                                   selection.states, "state");
  const auto chunks = chunk_ranges(selection.chunks, experiment);
  const auto names = matching_names(graph, selection.patterns);
  std::vector<JobId> jobs;
  std::optional<JobId> in_another_state;
  graph.for_each_place([&](JobId job, const graph::Place& place) {
    const auto has_chunk = [&](const graph::Range& range) {
      return range.begin <= place.chunk && place.chunk < range.end;
    };
    if (!names[job] || !passes(sections, static_cast<int>(place.section)) || !passes(dates, place.date) ||
        !passes(members, place.member) || !(chunks.empty() || std::ranges::any_of(chunks, has_chunk)))
      return;
    if (passes(states, static_cast<int>(progress.state.of(job)))) jobs.push_back(job);
    in_another_state = in_another_state.value_or(job);
  });
  if (!jobs.empty() || selection.is_empty()) return jobs;
  if (!in_another_state)
    throw UserError(
        "no job passes all parts of the selection. A job without a date, member or chunk passes no such part.");
  const auto nearest = progress.row(*in_another_state);
  throw UserError("none of those jobs is {}. The first, {}, is {}.", join(selection.states, " or "), nearest.name,
                  nearest.state);
}

JobId job_named(const graph::Graph& graph, const std::string& name) {
  const auto prefix = graph.workflow().expid + "_";
  auto job = graph.find(name);
  if (!job && name.starts_with(prefix)) job = graph.find(name.substr(prefix.size()));
  if (!job) throw UserError("there is no job {}.{}", name, hint(graph, name));
  return *job;
}

}  // namespace stint::report
