#include "engine/runner/calls/only_copies.hpp"

#include <map>

#include "engine/journal/ledger.hpp"
#include "transfer/sha256.hpp"

namespace stint::runner {
namespace {

class SealedFiles {
 public:
  explicit SealedFiles(const journal::Layout& layout) : ledger_(host_, layout) {
    for (const auto& job : ledger_.recorded_jobs()) {
      const auto record = ledger_.read(job);
      // A suspended seal may come back.
      if (record.seal || record.is_suspended())
        add(job, record.seal.value_or(record.withdrawal.value_or(journal::Withdrawal{}).seal));
    }
    for (const auto& [path, sealed] : newest_) by_size_.emplace(sealed.file.size, &sealed);
  }

  // The sealed file that has these bytes, and is neither in place nor anywhere else.
  std::optional<std::string> needing(const std::string& copy) {
    const auto stamp = host::link_of(copy).empty() ? host::stamp_of(copy) : std::nullopt;
    if (!stamp || !by_size_.contains(stamp->size)) return std::nullopt;
    const auto hash = transfer::sha256_of_start(copy, stamp->size);
    const auto [known, is_new] = needing_.try_emplace(hash);
    for (auto [at, end] = by_size_.equal_range(stamp->size); is_new && at != end && !known->second; ++at) {
      const auto& sealed = *at->second;
      if (sealed.file.sha256 == hash && !is_in_place(sealed.file) && !has_gone_on_purpose(sealed))
        known->second = sealed.file.path;
    }
    return known->second;
  }

 private:
  struct Sealed {
    std::string job;
    int attempt = 0;
    Time time = 0;
    journal::FileRecord file;
  };

  void add(const std::string& job, const journal::Seal& seal) {
    for (const auto& file : seal.snapshot.files) {
      auto& known = newest_[file.path];
      if (known.job.empty() || known.time < seal.sealed) known = {job, seal.attempt, seal.sealed, file};
    }
  }

  // By its hash, since what could mend it is deleted next. A later job may be adding to it.
  static bool is_in_place(const journal::FileRecord& file) {
    return host::stamp_of(file.path) && transfer::sha256_of_start(file.path, file.size) == file.sha256;
  }

  bool has_gone_on_purpose(const Sealed& sealed) {
    const auto& file = sealed.file;
    const auto record = ledger_.read(sealed.job);
    const auto has_it = [&](const journal::Purged& purged) { return purged.name_of(file.path).has_value(); };
    const auto has_taken_it = [&](const journal::Consumed& consumed) {
      return consumed.lists(file.path) && ledger_.seal(consumed.by);
    };
    return (file.is_restart && !file.is_state && !file.is_retained && !host::stamp_of(file.path) && record.is_freed) ||
           std::ranges::any_of(record.purged(), has_it) ||
           std::ranges::any_of(record.consumed(sealed.attempt), has_taken_it);
  }

  host::LocalHost host_;
  journal::Ledger ledger_;
  std::map<std::string, Sealed> newest_;
  std::multimap<std::int64_t, const Sealed*> by_size_;
  std::map<std::string, std::optional<std::string>> needing_;  // By hash.
};

}  // namespace

std::string only_copies_call(const journal::Layout& layout, const std::string& paths) {
  SealedFiles sealed(layout);
  std::string report;
  for (const auto& path : split(paths, '\0')) {
    if (const auto needing = sealed.needing(path)) report += path + '\0' + *needing + '\0';
  }
  return report;
}

}  // namespace stint::runner
