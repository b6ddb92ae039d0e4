#pragma once

#include "engine/campaign/campaign.hpp"
#include "engine/daemon/events.hpp"
#include "engine/journal/ledger.hpp"
#include "engine/plan/breaker.hpp"
#include "engine/plan/forecast.hpp"

namespace stint::daemon {

// Takes the attempts of the journals into the store, and learns from them: what they have cost, which nodes are bad,
// and which sections fail alike.
class AttemptLog {
 public:
  AttemptLog(const Campaign& campaign, const Ports& ports, Events& events, journal::Ledger& ledger,
             plan::Conditions& conditions);

  // `last_seen` is the job's last attempt as it was at the call before, if known. Returns the jobs that the breaker has
  // held or freed.
  std::vector<JobId> add(JobId job, const journal::JobRecord& record, const journal::Attempt* last_seen);
  // Counts the cost of a job that a reload has removed from the workflow.
  void add_removed(const std::string& job);
  void set_bad_nodes(JobId job, Strings nodes);
  [[nodiscard]] Strings nodes_to_avoid(JobId job) const;

  [[nodiscard]] plan::Times times_of(std::size_t section) const;

  plan::Breaker breaker;
  // Called for each attempt that is added.
  std::function<void(const journal::Claim&, JobId)> on_claim;

 private:
  void note_times(std::size_t section, const journal::Claim& claim, const journal::Ending& ending);
  void record_cost(JobId job, const store::AttemptRow& attempt, std::int64_t known_before);
  std::vector<JobId> record_ending(JobId job, const journal::Attempt& attempt, const journal::Ending& ending);

  const Campaign& campaign_;
  const Ports& ports_;
  Events& events_;
  journal::Ledger& ledger_;
  plan::Conditions& conditions_;
  std::map<JobId, Strings> bad_nodes_of_job_;
  struct NodeFaults {
    int count = 0;
    Time last = 0;
  };
  std::map<std::pair<std::size_t, std::string>, NodeFaults> node_faults_;
  std::set<std::size_t> billed_sections_;
};

}  // namespace stint::daemon
