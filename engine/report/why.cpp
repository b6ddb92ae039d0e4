#include "engine/report/why.hpp"

#include <deque>

#include "engine/journal/journal.hpp"
#include "engine/report/graph_formats.hpp"
#include "engine/workflow/syntax/encoding.hpp"

namespace stint::report {
namespace {

using plan::JobState;

constexpr std::size_t kMostOtherRoots = 10;

class Explainer {
 public:
  explicit Explainer(const WhySources& sources)
      : from_(sources),
        graph_(sources.progress.graph),
        state_(sources.progress.state),
        run_(shell_quote(workflow::shown_path(sources.layout.root))) {}

  Why explain(JobId job) {
    why_.job = from_.progress.row(job);
    const auto roots = roots_of(job);
    const JobId root = *std::ranges::min_element(roots, {}, [&](JobId each) { return urgency(each); });
    for (const JobId other : roots) {
      if (other != root && urgency(other) <= kUrgencyOfHeld && why_.other_roots.size() < kMostOtherRoots)
        why_.other_roots.push_back(graph_.name(other));
    }
    for (JobId step = root; step != job; step = reached_from_.at(step)) why_.path.push_back(graph_.name(step));
    why_.path.push_back(why_.job.name);
    std::ranges::reverse(why_.path);
    describe(root);
    return std::move(why_);
  }

 private:
  static constexpr int kUrgencyOfHeld = 1;

  // The ancestors that wait for nobody else, nearest first.
  std::vector<JobId> roots_of(JobId job) {
    std::vector<JobId> roots;
    for (std::deque<JobId> next{job}; !next.empty(); next.pop_front()) {
      const JobId current = next.front();
      const bool passes_on =
          from_.progress.is_suspended(current) || (current != job && state_.of(current) == JobState::skipped);
      if ((state_.of(current) > JobState::queued && !passes_on) || state_.unmet(current) == 0 || unmeetable(current)) {
        roots.push_back(current);
        continue;
      }
      const auto add_parents_of = [&](JobId node) {
        for (const auto& parent : graph_.direct_parents(node)) {
          if (!state_.is_met(parent) && reached_from_.emplace(parent.job, current).second) next.push_back(parent.job);
        }
      };
      add_parents_of(current);
      for (const auto& barrier : graph_.barriers_before(current)) {
        if (reached_from_.emplace(barrier.job, current).second) add_parents_of(barrier.job);
      }
    }
    return roots;
  }

  [[nodiscard]] std::optional<graph::Link> unmeetable(JobId job) const {
    const auto is_plain = [](const graph::Link& link) { return link.condition == 0; };
    if (std::ranges::all_of(graph_.links_before(job), is_plain)) return std::nullopt;
    for (const auto& parent : graph_.parents(job)) {
      if (state_.is_never_met(parent)) return parent;
    }
    return std::nullopt;
  }

  [[nodiscard]] int urgency(JobId job) const {
    switch (state_.of(job)) {
      case JobState::failed: return 0;
      case JobState::held: return kUrgencyOfHeld;
      case JobState::waiting: return 2;
      case JobState::queued: return 3;
      default: return 4;
    }
  }

  void describe(JobId root) {
    const auto row = from_.progress.row(root);
    const auto attempts = from_.store.attempts(row.name);
    const auto state = state_.of(root);
    why_.kind = row.state;
    if (state <= JobState::queued) describe_wait(root, row.name);
    if (state == JobState::failed) {
      why_.text = "failed: " + row.note;
      why_.remedy = fmt::format("stint retry {} {}", run_, row.name);
    }
    if (state == JobState::held || state == JobState::skipped)
      why_.text = fmt::format("is {}: {}", row.state, row.note);
    // A question names its own remedies.
    if (const auto wait = from_.progress.wait_of(root);
        state == JobState::held && wait != journal::Wait::question && wait != journal::Wait::records_lost)
      why_.remedy = fmt::format("stint release {} {}", run_, row.name);
    if (state == JobState::completed) why_.text = "has completed.";
    if (attempts.empty() || state_.is_done(root)) return;
    const auto& last = attempts.back();
    if (state == JobState::running) {
      why_.text =
          fmt::format("has been running since {}{}.", local_time(last.started),
                      last.slurm_id.empty() ? "" : fmt::format(", as Slurm job {} on {}", last.slurm_id, last.nodes));
    } else if (state != JobState::failed && last.outcome != "completed") {
      why_.text += fmt::format("\nAttempt {} ended as {}: {}.", last.number, last.outcome, last.detail);
    } else if (state != JobState::failed) {
      return;
    }
    why_.log = from_.layout.log(row.name, last.number);
    why_.log_tail = journal::Journal(host_, from_.layout).log_tail(row.name, last.number, 20);
  }

  void describe_wait(JobId job, const std::string& name) {
    if (const auto edge = unmeetable(job)) {
      why_.kind = "condition";
      why_.text = fmt::format("waits for {} to be {}, which has ended well. So it will not run.",
                              graph_.name(edge->job), condition_label(graph_.condition(*edge)));
      return;
    }
    if (from_.progress.wait_of(job) == journal::Wait::awaited) {
      why_.kind = "awaited";
      why_.text = from_.progress.row(job).note.substr(std::string_view("it ").size()) + ".";
      if (from_.status.state == "stopped") why_.remedy = "stint run " + run_;
      return;
    }
    const auto slots = from_.store.slots();
    const auto has_job = [&](const store::SlotRow& slot) { return contains(" " + slot.job + " ", " " + name + " "); };
    if (const auto slot = std::ranges::find_if(slots, has_job);
        slot != slots.end() && state_.of(job) == JobState::queued) {
      const auto reason =
          is_digits(slot->scheduler_id.substr(0, slot->scheduler_id.find('_'))) ? from_.pending_reason(*slot) : "";
      why_.kind = reason.empty() ? "starting" : "pending";
      why_.text = reason.empty() ? fmt::format("has the slot {}, which is about to start it.", slot->scheduler_id)
                                 : fmt::format("is in Slurm's queue as job {}: {}.", slot->scheduler_id, reason);
      return;
    }
    const auto& section = graph_.workflow().sections[graph_.section_of(job)].name;
    Strings limits;
    if (auto limit = from_.store.fact("wait:" + section); !limit.empty()) limits.push_back(std::move(limit));
    for (const auto& [topic, notice] : from_.store.facts_starting("notice:")) {
      if (topic == "sbatch:" + section || topic.starts_with("squeue") || topic == "budget" || topic == "daemon")
        limits.push_back(notice);
    }
    const auto is_own_pool = [&](const store::SlotRow& slot) {
      const auto* wrapper = graph_.workflow().sections[graph_.section_of(job)].wrapper;
      return wrapper != nullptr && words(slot.pack).size() == 2 && words(slot.pack)[1] == wrapper->key;
    };
    if (const auto pool = std::ranges::find_if(slots, is_own_pool); pool != slots.end()) {
      const auto reason = is_digits(pool->scheduler_id) ? from_.pending_reason(*pool) : "";
      why_.kind = reason.empty() ? "starting" : "pending";
      why_.text = fmt::format("is ready, and takes its turn in the pool {}, which is Slurm job {}{}.",
                              words(pool->pack)[1], pool->scheduler_id, reason.empty() ? "" : " and waits: " + reason);
      return;
    }
    const bool lacks_daemon = from_.status.state == "stopped";
    why_.kind = lacks_daemon ? "no_daemon" : limits.empty() ? "starting" : "limit";
    why_.text = lacks_daemon     ? "is ready, but no daemon is running to submit it."
                : limits.empty() ? "is ready, and about to be submitted."
                                 : "is ready, and has no slot.";
    for (const auto& limit : limits) why_.text += "\n" + limit;
    if (lacks_daemon) why_.remedy = "stint run " + run_;
  }

  const WhySources& from_;
  const graph::Graph& graph_;
  const plan::State& state_;
  std::string run_;
  std::unordered_map<JobId, JobId> reached_from_;
  Why why_;
  host::LocalHost host_;
};

}  // namespace

Why explain(const WhySources& sources, JobId job) { return Explainer(sources).explain(job); }

std::string why_text(const Why& why) {
  const auto& root = why.path.back();
  std::string text;
  if (const auto between = std::ssize(why.path) - 2; between >= 0) {
    const auto way = between == 0   ? ""
                     : between == 1 ? ", through " + why.path[1]
                                    : fmt::format(", through {} and {} more", why.path[1], between - 1);
    text = fmt::format("{} waits for {}{}.\n", why.job.name, root, way);
  }
  text += fmt::format("{} {}\n", root, why.text);
  if (!why.log_tail.empty())
    text += fmt::format("The end of {}:\n  {}\n", workflow::shown_path(why.log),
                        replace_all(printable(why.log_tail), "\n", "\n  "));
  if (!why.other_roots.empty()) text += fmt::format("Also failed or held: {}\n", join(why.other_roots, " "));
  return why.remedy.empty()
             ? text
             : text + fmt::format("To go on{}: {}\n",
                                  why.kind == "failed" ? ", after a `stint reload` if you edit the workflow" : "",
                                  why.remedy);
}

Json why_json(const Why& why) {
  const auto text_or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  return {{"job", why.job.name},
          {"state", why.job.state},
          {"root", why.path.back()},
          {"path", why.path},
          {"kind", why.kind},
          {"text", why.path.back() + " " + why.text},
          {"remedy", text_or_null(why.remedy)},
          {"other_roots", why.other_roots},
          {"log", text_or_null(why.log)},
          {"log_tail", text_or_null(why.log_tail)}};
}

}  // namespace stint::report
