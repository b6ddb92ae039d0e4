#include "engine/daemon/rerun.hpp"

#include <ranges>

namespace stint::daemon {
namespace {

// A file that has changed since is somebody else's by now.
void quarantine(Books& books, JobId job, const records::Seal& seal) {
  if (seal.snapshot.files.empty()) return;
  const auto files = books.campaign.files(job);
  // The attempt that sealed it may only have finished an earlier one's work.
  std::optional<records::Snapshot> before;
  for (int attempt = seal.attempt; attempt > 0 && !before; --attempt)
    before = books.ledger.snapshot(books.graph.name(job), attempt, records::Moment::before);
  // State that the job only passed on may be the user's, and the only copy.
  const auto is_passed_on = [&](const records::FileRecord& file) {
    const auto is_it = [&](const records::FileRecord& old) {
      return old.path == file.path && old.modified_ns == file.modified_ns;
    };
    return file.is_state && file.is_retained && (!before || std::ranges::any_of(before->files, is_it));
  };
  for (const auto& file : seal.snapshot.files) {
    if (is_passed_on(file)) continue;
    const auto stamp = books.host_of(job).stamp_of(file.path);
    const bool is_as_sealed = file.link.empty()
                                  ? stamp && stamp->size == file.size && stamp->modified_ns == file.modified_ns
                                  : books.host_of(job).link_of(file.path) == file.link;
    if (!is_as_sealed) continue;
    try {
      books.host_of(job).move_aside(file.path, records::Aside{files.aside_dir}.quarantined(
                                                   books.graph.name(job), seal.attempt, file.path, files.work_dir));
    } catch (const Failure&) {
      // A runner that has yet to learn that it is stopped may have moved it first.
      if (books.host_of(job).stamp_of(file.path) == stamp) throw;
    }
  }
}

}  // namespace

void forgive(Books& books, Repairer& repairer, JobId job) {
  const auto name = books.graph.name(job);
  const auto attempts = books.ledger.history(name).attempts;
  if (!attempts.empty()) books.ledger.mark(name, attempts.back().number, records::Mark::forgiven);
  books.ledger.remove_verdict(name);
  for (const char* count : {"empty:", "excused:"}) books.world.store.put_fact(count + name, "");
  books.breaker.forget(books.graph.section_of(job), job);
  books.ordered.erase(job);
  repairer.forget_question(job);
}

std::int64_t rerun(Books& books, Repairer& repairer, const std::vector<JobId>& jobs, const std::string& why) {
  auto& ledger = books.ledger;
  const auto all = books.graph.with_descendants(jobs);
  for (const JobId job : jobs) {
    if (books.decisions.of(job) != Decision::held) books.decisions.set(job, Decision::none);
  }
  for (const JobId job : all) {
    ledger.remove_order(books.graph.name(job));
    books.ordered.erase(job);
  }
  Time not_before = 0;
  bool has_unsealed_work = false;
  std::vector<JobId> begun;
  for (const JobId job : all) {
    const auto name = books.graph.name(job);
    not_before = std::max(not_before, books.stop_attempt(job, why));
    const auto history = ledger.history(name);
    if (history.attempts.empty() && !history.seal && !history.withdrawal && books.state.of(job) <= JobState::queued)
      continue;
    has_unsealed_work =
        has_unsealed_work ||
        (!history.seal && std::ranges::any_of(history.since_last_seal(), &records::Attempt::has_started_script));
    begun.push_back(job);
    books.set(job, JobState::waiting);
  }
  for (const JobId job : std::views::reverse(begun)) {
    const auto name = books.graph.name(job);
    const auto history = ledger.history(name);
    if (history.seal || history.withdrawal) {
      const auto& seal = history.seal ? *history.seal : history.withdrawal->seal;
      // An attempt that was cut short may have overwritten sealed files, which the next runner must then move.
      books.withdraw(job, {seal, true, not_before, !has_unsealed_work});
      quarantine(books, job, seal);
    }
    ledger.remove_checkpoint(name);
    for (const auto& attempt : history.since_last_seal()) {
      ledger.remove_snapshot(name, attempt.number, records::Moment::exit);
      ledger.mark(name, attempt.number, records::Mark::examined);  // So that no checkpoint of its own is taken up.
    }
    forgive(books, repairer, job);
  }
  for (const JobId job : begun) books.refresh(job);
  return std::ssize(begun);
}

}  // namespace stint::daemon
