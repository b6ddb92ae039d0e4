#include "engine/daemon/rerun.hpp"

#include <ranges>

#include "engine/daemon/overlaps.hpp"

namespace stint::daemon {
namespace {

// What jobs that stay completed have sealed under the same paths as a job that runs again.
class OthersFiles {
 public:
  explicit OthersFiles(Books& books) : books_(books) {}

  bool has(JobId job, const std::string& path, const host::FileStamp& stamp) {
    const auto is_it = [&](const records::FileRecord& file) {
      return file.path == path && file.size == stamp.size && file.modified_ns == stamp.modified_ns;
    };
    if (!redone_) redone_ = books_.ledger.redone_files("");
    return std::ranges::any_of(*redone_, is_it) ||
           std::ranges::any_of(books_.campaign.overlaps().rivals_of(job, books_.state),
                               [&](const records::Rival& rival) {
                                 return std::ranges::any_of(
                                     books_.ledger.seal(rival.job).value_or(records::Seal{}).snapshot.files, is_it);
                               });
  }

 private:
  Books& books_;
  std::optional<std::vector<records::FileRecord>> redone_;
};

// With `others`, it also takes a file that has been touched, restored or edited since, so that the job does not meet
// it.
void quarantine(Books& books, JobId job, const records::Seal& seal, OthersFiles* others) {
  if (seal.snapshot.files.empty()) return;
  const auto files = books.campaign.files(job);
  auto& host = books.host_of(job);
  const auto before = books.ledger.snapshot_before(books.graph.name(job), seal);
  // State that the job only passed on may be the user's, and the only copy.
  const auto is_passed_on = [&](const records::FileRecord& file) {
    const auto* old = before ? find_file(before->files, file.path) : nullptr;
    return file.is_state && (before ? old != nullptr && old->modified_ns == file.modified_ns : file.is_retained);
  };
  for (const auto& file : seal.snapshot.files) {
    // An adopted job may have linked a folder of another run.
    if (is_passed_on(file) || (seal.attempt == 0 && !links_above(host, file.path, files.work_dir).empty())) continue;
    const auto stamp = host.stamp_of(file.path);
    const bool is_as_sealed = file.link.empty()
                                  ? stamp && stamp->size == file.size && stamp->modified_ns == file.modified_ns
                                  : host.link_of(file.path) == file.link;
    if (!is_as_sealed && (!stamp || others == nullptr || others->has(job, file.path, *stamp))) continue;
    try {
      host.move_aside(file.path, records::Aside{files.aside_dir}.quarantined(books.graph.name(job), seal.attempt,
                                                                             file.path, files.work_dir));
    } catch (const Failure&) {
      // A runner that has yet to learn that it is stopped may have moved it first.
      if (host.stamp_of(file.path) == stamp) throw;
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
  books.outdate_archive_orders();
  OthersFiles others(books);
  for (const JobId job : std::views::reverse(begun)) {
    const auto name = books.graph.name(job);
    const auto history = ledger.history(name);
    if (history.seal || history.withdrawal) {
      const auto& seal = history.seal ? *history.seal : history.withdrawal->seal;
      // An attempt that was cut short may have overwritten sealed files, which the next runner must then move.
      books.withdraw(job, {seal, true, not_before, !has_unsealed_work});
      // After an earlier rerun, what is there now may be what the user wants it to start from.
      const bool was_cleared = !history.seal && history.withdrawal->is_cleared;
      quarantine(books, job, seal, has_unsealed_work || was_cleared ? nullptr : &others);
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
