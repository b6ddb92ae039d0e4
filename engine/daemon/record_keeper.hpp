#pragma once

#include <map>
#include <set>

#include "engine/daemon/events.hpp"
#include "engine/daemon/sites.hpp"
#include "engine/journal/ledger.hpp"
#include "engine/journal/packing.hpp"
#include "engine/journal/second_copy.hpp"

namespace stint::daemon {

// Packs the records of finished jobs, and keeps the second copy in step with the run directory.
class RecordKeeper {
 public:
  RecordKeeper(const Campaign& campaign, const Ports& ports, const Sites& sites, Events& events,
               journal::Ledger& ledger, const plan::State& state);

  // Brings back from the second copy what the run directory lacks, and returns those jobs. Throws a UserError if the
  // run directory is a backup that lacks their files too.
  std::vector<JobId> restore();
  // Whether the newest segment has been deleted. Readers cannot tell, and would take a job's older block. True once for
  // each loss.
  bool has_lost_last_segment();
  // Returns the jobs that were packed without the store's knowledge.
  std::vector<JobId> take_in_unknown_segments();
  // For each record that has just been read, once the job's state has followed it.
  void note(JobId job, const journal::JobRecord& record);
  // The second copy that runners write to: this user's, unless `so_far` is a colleague's, whose slots cannot write
  // elsewhere.
  [[nodiscard]] std::string copy_for_runners(const std::string& so_far) const;
  // Before a commit.
  void save();
  // After one of the campaign's own files has been written.
  void update_copy();
  // Drops the duplicates in the second copy, to which runners and the daemon each add a job several times.
  void compact_copy();

  [[nodiscard]] bool is_packing_due(bool is_last) const;
  // A pool outlives its jobs, which can be packed once `is_at_rest` says so of their batch.
  void pack(const Strings& live_slots, const std::function<bool(int batch)>& is_at_rest, bool is_last);
  // Whether a segment has the start of its journal.
  [[nodiscard]] bool is_packed(JobId job) const;

  bool has_restored = false;  // Records from the second copy, since the last slot that ran nothing.

 private:
  void require_files_of(const std::string& job, const journal::JobRecord& record) const;
  // A full home folder must not stop a campaign.
  void try_copy(const std::function<void()>& write);
  [[nodiscard]] std::size_t batch_size() const;

  const Campaign& campaign_;
  const Ports& ports_;
  const Sites& sites_;
  Events& events_;
  journal::Ledger& ledger_;
  const plan::State& state_;
  journal::SecondCopy copy_;
  std::vector<journal::Block> to_copy_;
  struct Unpacked {
    std::string last_slot;
    std::optional<journal::Finished> finished;  // Kept for a batch or two, so that it need not be read again.
    std::optional<int> open_batch;
  };
  std::map<JobId, Unpacked> unpacked_;
  std::optional<std::size_t> inherited_;  // How many an earlier daemon has left unpacked, until they are looked for.
  std::vector<bool> is_packed_;           // By this daemon.
  Time next_packing_ = 0;
  bool lacks_last_segment_ = false;
  std::int64_t left_to_compact_ = 0;
};

}  // namespace stint::daemon
