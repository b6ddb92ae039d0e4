#include "engine/daemon/record_keeper.hpp"

#include "base/paths.hpp"
#include "engine/remote/cluster.hpp"
#include "host/descriptor.hpp"

namespace stint::daemon {
namespace {

constexpr std::size_t kMostAtOnce = 2000;

std::string last_slot_in(const journal::JobRecord& record) {
  return record.attempts.empty() ? "" : record.attempts.back().claim.slot;
}

}  // namespace

RecordKeeper::RecordKeeper(const Campaign& campaign, const Ports& ports, const Sites& sites, Events& events,
                           journal::Ledger& ledger, const plan::State& state)
    : campaign_(campaign),
      ports_(ports),
      sites_(sites),
      events_(events),
      ledger_(ledger),
      state_(state),
      copy_(ports.host, ledger, ports.second_copy) {
  const auto known = parse_integer(ports.store.fact("unpacked"));
  inherited_ = static_cast<std::size_t>(known.value_or(parse_integer(ports.store.fact("count:completed")).value_or(0)));
}

// Throws if the run directory lacks the job's sealed files. Its seal would be restored without them, and the campaign
// would complete with files missing.
void RecordKeeper::require_files_of(const std::string& job, const journal::JobRecord& record) const {
  if (!record.seal || !record.purges.empty() || !record.consumers.empty()) return;
  for (const auto& file : record.seal->snapshot.files) {
    if (!file.has_content() || !path_below(file.path, campaign_.layout.root)) continue;
    const auto stamp = ports_.host.stamp_of(file.path);
    const bool may_be_tidied = file.is_restart && !record.next().empty();
    // A copy may keep only whole seconds.
    if (stamp ? stamp->modified_ns + 1'000'000'000 > file.modified_ns : may_be_tidied) continue;
    throw UserError(
        "{} is older than its campaign, as a backup would be: {} has finished since, and its {} is not here. Put the "
        "newer run directory back. To go on from this one, and run the later jobs again: rm -r {}",
        campaign_.layout.root.string(), job, file.path, shell_quote(ports_.second_copy.string()));
  }
}

// A database that is older than a segment would take the jobs in it for new. A backup that was unpacked here may also
// have left their old entries.
std::vector<JobId> RecordKeeper::take_in_unknown_segments() {
  const journal::Segments segments(ports_.host, campaign_.layout);
  const auto known = parse_integer(ports_.store.fact("segment")).value_or(0);
  std::vector<JobId> jobs;
  for (const int segment : segments.numbers()) {
    if (segment <= known) continue;
    ports_.confirm_lease();
    for (const auto& block : segments.blocks(segment)) {
      if (const auto job = campaign_.graph.find(block.job)) jobs.push_back(*job);
      ledger_.remove_entries(block.job, static_cast<int>(block.entries.size()));
    }
    ports_.store.put_fact("segment", std::to_string(segment));
  }
  return jobs;
}

bool RecordKeeper::has_lost_last_segment() {
  const auto last = static_cast<int>(parse_integer(ports_.store.fact("segment")).value_or(0));
  const bool is_gone =
      last > 0 && !ports_.host.stamp_of(journal::Segments(ports_.host, campaign_.layout).records_file(last));
  return !std::exchange(lacks_last_segment_, is_gone) && is_gone;
}

std::vector<JobId> RecordKeeper::restore() {
  const auto missing = copy_.missing_journals();
  const bool has_database = !ports_.store.fact("state").empty();
  std::vector<JobId> jobs;
  std::int64_t newer = 0;
  for (const auto& block : missing) {
    const auto job = campaign_.graph.find(block.job);
    if (job) jobs.push_back(*job);
    const auto record = job && has_database ? ledger_.fold_block(block) : journal::JobRecord{};
    if (!record.seal || (state_.is_done(*job) && std::ssize(ports_.store.attempts(block.job)) >= record.seal->attempt))
      continue;
    // If the database was built after the seal, its not knowing the seal is no sign of an old backup.
    if (record.seal->sealed < parse_integer(ports_.store.fact("built")).value_or(0)) continue;
    // A purge takes a journal's oldest entries, while a backup lacks its newest.
    if (ledger_.read(block.job).entries >= record.entries) continue;
    require_files_of(block.job, record);
    ++newer;
  }
  if (!missing.empty()) ports_.confirm_lease();
  copy_.restore_journals(missing);
  if (missing.empty()) return jobs;
  lacks_last_segment_ = false;
  has_restored = true;
  // What runners have found until now may rest on records that were missing.
  ports_.store.put_fact("restored", std::to_string(ports_.now()));
  for (const auto& [job, count] : ports_.store.facts_starting("empty:")) ports_.store.put_fact("empty:" + job, "");
  events_.log("notice", std::nullopt,
              fmt::format("{}. The records of {} are back from {}",
                          newer > 0 ? "The run directory was older than its campaign, as a backup would be"
                                    : "A part of the run directory was deleted",
                          count_of(std::ssize(missing), "job"), ports_.second_copy.string()));
  std::ranges::sort(jobs, {}, [&](JobId job) { return state_.rank(job); });
  return jobs;
}

void RecordKeeper::try_copy(const std::function<void()>& write) {
  try {
    write();
    events_.notice("second_copy", "");
  } catch (const host::SystemFailure& error) {
    events_.notice(
        "second_copy",
        fmt::format("The second copy of the records in {} cannot be written ({}), so a scratch purge would lose them.",
                    ports_.second_copy.string(), std::generic_category().message(error.number)));
  }
}

std::string RecordKeeper::copy_for_runners(const std::string& so_far) const {
  try {
    if (!so_far.empty() && so_far != ports_.second_copy) ports_.host.stamp_of(journal::Layout{so_far}.id());
  } catch (const host::SystemFailure&) {
    return so_far;
  }
  return ports_.second_copy;
}

void RecordKeeper::update_copy() {
  try_copy([&] { copy_.update(); });
}

void RecordKeeper::note(JobId job, const journal::JobRecord& record) {
  unpacked_.erase(job);
  const bool packs = campaign_.graph.size() >= ports_.jobs_per_segment && state_.is_done(job);
  const bool copies = !ports_.second_copy.empty() && (record.seal || record.withdrawal || !record.attempts.empty());
  auto block = packs || copies ? ledger_.unpacked_block(campaign_.graph.name(job)) : std::nullopt;
  if (!block) return;
  if (copies) to_copy_.push_back(*block);
  if (packs)
    unpacked_[job] = {last_slot_in(record),
                      unpacked_.size() < 2 * kMostAtOnce ? as_finished(record, std::move(block)) : std::nullopt,
                      ledger_.open_batch_of(campaign_.graph.name(job))};
  if (to_copy_.size() >= kMostAtOnce) save();
}

void RecordKeeper::save() {
  if (!to_copy_.empty()) try_copy([&] { copy_.add_journals(std::exchange(to_copy_, {})); });
  if (campaign_.graph.size() >= ports_.jobs_per_segment)
    ports_.store.put_fact("unpacked", std::to_string(unpacked_.size() + inherited_.value_or(0)));
}

// Large enough that a campaign has few segments, and small enough that its loose files do not count.
std::size_t RecordKeeper::batch_size() const {
  return std::clamp<std::size_t>(campaign_.graph.size() / 500, ports_.jobs_per_segment, kMostAtOnce);
}

void RecordKeeper::compact_copy() {
  try_copy([&] { copy_.compact(); });
}

bool RecordKeeper::is_packing_due(bool is_last) const {
  const auto count = unpacked_.size() + inherited_.value_or(0);
  return campaign_.graph.size() >= ports_.jobs_per_segment &&
         (is_last ? count > 0 : count >= batch_size() && ports_.now() >= next_packing_);
}

bool RecordKeeper::is_packed(JobId job) const {
  return !unpacked_.contains(job) &&
         ((!is_packed_.empty() && is_packed_[job]) || !journal::Segments(ports_.host, campaign_.layout)
                                                           .find(campaign_.graph.name(job))
                                                           .value_or(journal::Block{})
                                                           .entries.empty());
}

void RecordKeeper::pack(const Strings& live_slots, const std::function<bool(int batch)>& is_at_rest, bool is_last) {
  if (std::exchange(inherited_, std::nullopt) > 0U) {
    for (const auto& name : ledger_.unpacked_jobs()) {
      if (const auto job = campaign_.graph.find(name); job && state_.is_done(*job))
        unpacked_.try_emplace(*job, Unpacked{last_slot_in(ledger_.read(name))});
    }
  }
  const std::set<std::string_view> live(live_slots.begin(), live_slots.end());
  std::vector<JobId> ready;
  for (const auto& [job, known] : unpacked_) {
    const auto* cluster = sites_.cluster_of(job);
    if (state_.is_done(job) &&
        (!live.contains(known.last_slot) || (known.open_batch && is_at_rest(*known.open_batch))) &&
        (cluster == nullptr || (sites_.can_reach(job) && !cluster->is_open(campaign_.graph.name(job)))))
      ready.push_back(job);
  }
  next_packing_ = ports_.now() + kSecond;
  for (auto rest = std::span(ready); rest.size() >= (is_last ? 1 : ports_.jobs_per_segment);) {
    const auto batch = rest.first(std::min(rest.size(), kMostAtOnce));
    rest = is_last ? rest.subspan(batch.size()) : rest.first(0);
    std::vector<journal::Finished> jobs;
    std::vector<JobId> taken;
    std::map<remote::Cluster*, Strings> by_cluster;
    for (const JobId job : batch) {
      const auto name = campaign_.graph.name(job);
      if (auto* cluster = sites_.cluster_of(job)) by_cluster[cluster].push_back(name);
      auto finished = std::move(unpacked_.extract(job).mapped().finished);
      if (!finished) finished = read_finished(ledger_, name);
      if (finished) taken.push_back(job);
      if (finished) jobs.push_back(std::move(*finished));
    }
    ports_.confirm_lease();
    for (const auto& [cluster, own] : by_cluster) cluster->pack(own, live_slots);
    try {
      if (copy_.has_more_segments()) copy_.restore_journals(copy_.missing_journals());
      pack_records(ports_.host, ledger_, std::move(jobs), live_slots,
                   static_cast<int>(parse_integer(ports_.store.fact("segment")).value_or(0)));
      ports_.store.put_fact("segment",
                            std::to_string(journal::Segments(ports_.host, campaign_.layout).next_number() - 1));
      is_packed_.resize(campaign_.graph.size());
      for (const JobId job : taken) is_packed_[job] = true;
      events_.notice("packing", "");
    } catch (const host::SystemFailure& error) {
      events_.notice("packing", fmt::format("Some records of finished jobs stay unpacked: {}", error.what()));
    }
    // After a large rerun most of the copy stays, so it is rewritten only once much of it can go.
    left_to_compact_ -= std::ssize(batch);
    const bool compacts = rest.empty() && (is_last || left_to_compact_ <= 0);
    try_copy([&] {
      compacts ? static_cast<void>(left_to_compact_ = static_cast<std::int64_t>(copy_.compact() / 2)) : copy_.update();
    });
  }
}

}  // namespace stint::daemon
