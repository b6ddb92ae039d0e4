#pragma once

#include "engine/daemon/job_table.hpp"

namespace stint::daemon {

// The live slots: the plan's view of each, and its row in the store.
class SlotTable {
 public:
  SlotTable(JobTable& table, std::string campaign_id);

  void load();
  // Nothing may be submitted until the token is committed.
  const store::SlotRow& add(SlotId id, const plan::Slot& slot, bool is_for_ready_job, const std::string& token);
  [[nodiscard]] std::string new_token(JobId job, bool is_pack = false) const;
  // With CONCURRENT, it tells the slots of the job's section from all others.
  [[nodiscard]] std::string token_start(JobId job) const;
  void set_submitted(SlotId id, const std::string& scheduler_id);
  void set_started(SlotId id) { table_.conditions.slots.at(id).phase = plan::Slot::Phase::running; }
  void set_after(SlotId id, const std::vector<SlotId>& after);
  void set_missed(SlotId id, bool was_missed);
  void set_expected(SlotId id, std::span<const JobId> jobs);
  void set_reason(SlotId id, const std::string& reason) { set_text(id, &store::SlotRow::reason, reason); }
  // An ending slot still counts against limits for a second, as it does in Slurm.
  void set_ending(SlotId id);
  void remove(SlotId id);
  void remove_ended();

  [[nodiscard]] const store::SlotRow& row(SlotId id) const { return rows_.at(id); }
  [[nodiscard]] std::optional<SlotId> with_token(std::string_view token) const;
  // The slots that are not ending.
  [[nodiscard]] std::vector<SlotId> live() const;
  [[nodiscard]] bool has_live() const { return rows_.size() > ending_.size(); }
  // Those of the slots that a reload has outdated, and that have yet to be cancelled.
  [[nodiscard]] Strings retired_tokens() const;
  // The token in a Slurm job's name, if it is this campaign's.
  [[nodiscard]] std::optional<std::string_view> token_in(std::string_view job_name) const;

  [[nodiscard]] const std::string& cluster_of(SlotId id) const {
    return table_.campaign.platform_of(table_.conditions.slots.at(id).first).cluster;
  }
  [[nodiscard]] std::size_t site_of(SlotId id) const {
    return table_.campaign.site_of(table_.conditions.slots.at(id).first);
  }

 private:
  [[nodiscard]] std::string asks_of(const plan::Slot& slot) const;
  [[nodiscard]] std::optional<JobId> job_on_platform_of(const store::SlotRow& row) const;
  void keep(store::SlotRow row);
  bool load_pack(const std::string& saved, plan::Slot& slot) const;
  void set_text(SlotId id, std::string store::SlotRow::*field, const std::string& text);
  void save(SlotId id) { table_.ports.store.put_slot(rows_.at(id)); }

  JobTable& table_;
  std::string campaign_id_;
  std::unordered_map<SlotId, store::SlotRow> rows_;
  std::unordered_map<std::string_view, SlotId> ids_;  // By the tokens in rows_.
  std::map<SlotId, Time> ending_;
  std::unordered_map<SlotId, std::vector<JobId>> expected_;
};

}  // namespace stint::daemon
