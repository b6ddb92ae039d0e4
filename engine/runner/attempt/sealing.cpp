#include "engine/runner/attempt/sealing.hpp"

#include <ranges>

#include "transfer/sha256.hpp"

namespace stint::runner {

Files with_hashes(AttemptFiles& attempt_files, Files files) {
  Files unhashed;
  std::erase_if(files, [&](const journal::FileRecord& file) {
    const bool is_known = !file.sha256.empty() && attempt_files.are_untouched({file});
    if (!is_known) unhashed.push_back(file);
    return !is_known;
  });
  attempt_files.hash_whole(unhashed);
  append(files, std::move(unhashed));
  return by_path(std::move(files));
}

// A job that declares no files passes its parents' changes on.
std::string digest_of(const journal::Snapshot& snapshot) {
  std::string text;
  for (const auto& file : snapshot.files) text += file.sha256 + file.path + '\0';
  for (const auto& parent : snapshot.parents) text += snapshot.files.empty() ? parent.digest : "";
  return transfer::sha256_of_text(text);
}

std::string digest_for(const journal::Order& order, const journal::JobRecord& history, const journal::Snapshot& sealed,
                       Files compared) {
  const bool passes_parents_on = !order.files.has_files() && !order.archive && !compared.empty();
  auto digest = digest_of({std::move(compared), sealed.parents});
  if (passes_parents_on) return transfer::sha256_of_text(digest + digest_of({{}, sealed.parents}));
  // A digest goes by paths too, and the run directory may have moved since the same files were sealed.
  const auto is_same = [](const journal::FileRecord& a, const journal::FileRecord& b) {
    return a.path == b.path && a.sha256 == b.sha256;
  };
  const auto& old = history.withdrawal;
  const bool is_as_before = old && old->seal.accepted.empty() && !sealed.files.empty() &&
                            std::ranges::equal(old->seal.snapshot.files, sealed.files, is_same);
  return is_as_before ? old->seal.digest : digest;
}

std::optional<journal::Snapshot> left_unsealed(AttemptFiles& attempt_files, const journal::JobRecord& history,
                                               const std::vector<journal::SealRef>& parents) {
  for (const auto& attempt : std::views::reverse(history.attempts)) {
    const auto outcome = attempt.ending ? attempt.ending->outcome : journal::Outcome::lost;
    if (outcome == journal::Outcome::completed || is_own_fault(outcome)) break;
    if (!attempt.has_started_script && (!attempt.exit || attempt_files.order.until.empty())) continue;
    const auto& exit = attempt.exit;
    if (exit && exit->parents == parents && attempt_files.are_untouched(exit->files)) return exit;
    break;
  }
  return std::nullopt;
}

}  // namespace stint::runner
