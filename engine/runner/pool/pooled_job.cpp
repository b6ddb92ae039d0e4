#include "engine/runner/pool/pooled_job.hpp"

namespace stint::runner {

Children::Result run_pooled(Machine& machine, journal::Ledger& ledger, const Slot& inner) {
  const auto& job = inner.first_job;
  const auto& layout = ledger.layout;
  auto& host = machine.host();
  ledger.write_in_turn(job, inner.turn);
  ledger.read(job);
  layout.without_folder = ledger.is_in_own_turn(job) ? job : "";
  if (!layout.without_folder.empty()) host.make_folder(layout.log(job, 1).parent_path());
  const auto note = run_slot(machine, ledger, inner);
  const auto result = result_of(note, ledger);
  if (!note.why_empty.empty() || !ledger.is_in_own_turn(job)) return result;

  const auto last = ledger.recall(job).last_attempt();
  for (const auto& file : ledger.batches.stow(inner.turn, layout, job, last.number)) machine.discard(file);
  if (machine.now() - last.claim.started < kSecond) return result;
  host.remove_file(layout.attempt_file(job, last.number, "beat"));
  host.remove_empty_folder(layout.job(job));
  host.remove_empty_folder(layout.job(job).parent_path());
  return result;
}

}  // namespace stint::runner
