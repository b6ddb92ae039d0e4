#include "engine/graph/rerun.hpp"

#include <algorithm>

#include "engine/workflow/settings/values.hpp"

namespace stint::graph {
namespace {

// One start date of a filter such as SIM[19930501[C:2 3][M:m1]]. An empty list means all.
struct DateFilter {
  std::string date;
  Strings chunks;
  Strings members;
};

bool allows(const Strings& listed, const std::string& value) {
  return listed.empty() || std::ranges::find(listed, upper(value)) != listed.end();
}

std::vector<DateFilter> parse_dates(std::string_view text, const workflow::Origin& where) {
  std::vector<DateFilter> dates;
  while (!(text = trim(text, " \t\n,")).empty()) {
    if (!text.starts_with('[')) {
      const auto end = std::min(text.find_first_of(" \t\n,["), text.size());
      dates.push_back({std::string(text.substr(0, end))});
      text.remove_prefix(end);
      continue;
    }
    const auto close = text.find(']');
    const auto group = upper(trim(text.substr(1, close - 1)));
    if (close == std::string_view::npos || dates.empty() || !(group.starts_with("C:") || group.starts_with("M:"))) {
      throw workflow::Fatal(where, "\"{:.40}\" is no filter. Write one as in SIM[19930501[C:2 3][M:m1]].", text);
    }
    (group[0] == 'C' ? dates.back().chunks : dates.back().members) =
        workflow::expand_list("[" + group.substr(2) + "]", where);
    text.remove_prefix(close + 1);
  }
  return dates;
}

// The pieces between separators that stand outside all brackets.
Strings top_level_items(std::string_view text) {
  Strings items(1);
  int depth = 0;
  for (const char c : text) {
    depth += c == '[' ? 1 : c == ']' ? -1 : 0;
    if (depth == 0 && contains(" \t\n,;&", {&c, 1})) {
      items.emplace_back();
    } else {
      items.back() += c;
    }
  }
  std::erase(items, "");
  return items;
}

bool passes(const Graph& graph, JobId job, const std::vector<DateFilter>& dates) {
  const auto& experiment = graph.workflow().experiment;
  const auto place = graph.place(job);
  return dates.empty() || std::ranges::any_of(dates, [&](const DateFilter& filter) {
           return (place.date == Place::kNone ||
                   experiment.date_names[static_cast<std::size_t>(place.date)].starts_with(filter.date)) &&
                  (place.member == Place::kNone ||
                   allows(filter.members, experiment.members[static_cast<std::size_t>(place.member)])) &&
                  (place.chunk == Place::kNone || allows(filter.chunks, std::to_string(place.chunk)));
         });
}

}  // namespace

std::vector<bool> left_out_by_rerun(const Graph& graph, workflow::Diagnostics& diagnostics) {
  const auto& workflow = graph.workflow();
  const auto* rerun = workflow.source.tree.get("RERUN.RERUN");
  if (!read_switch(rerun, diagnostics).value_or(false)) return {};
  const auto* list = workflow.source.tree.get("RERUN.RERUN_JOBLIST");
  if (list == nullptr) {
    diagnostics.error(rerun->where, "RERUN is on, but RERUN_JOBLIST is empty. List the jobs to run.");
    return {};
  }
  std::vector<bool> left_out(graph.size(), true);
  for (const auto& item : top_level_items(join(words_of(*list), " "))) {
    const auto open = std::min(item.find('['), item.size());
    const auto section = std::ranges::find(workflow.sections, upper(item.substr(0, open)), &workflow::Section::name);
    const auto job = graph.find(item.starts_with(workflow.expid + "_") ? item.substr(workflow.expid.size() + 1) : item);
    if (section != workflow.sections.end()) {
      const auto dates =
          parse_dates(open + 1 < item.size() ? item.substr(open + 1, item.size() - open - 2) : "", list->where);
      const auto index = static_cast<std::size_t>(section - workflow.sections.begin());
      for (JobId id = graph.section_begin(index); id < graph.section_end(index); ++id) {
        if (passes(graph, id, dates)) left_out[id] = false;
      }
    } else if (job) {
      left_out[*job] = false;
    } else {
      diagnostics.error(list->where, "RERUN_JOBLIST names \"{}\", which is neither a job nor a section. Correct it.",
                        item);
    }
  }
  return left_out;
}

}  // namespace stint::graph
