#include "engine/runner/attempt/archiving.hpp"

#include <algorithm>

#include "base/paths.hpp"
#include "engine/journal/lineage.hpp"
#include "engine/runner/tracking/folders.hpp"
#include "engine/runner/tracking/writers.hpp"
#include "transfer/archive.hpp"
#include "transfer/names.hpp"

namespace stint::runner {
namespace {

// Sealed files are damaged, and their jobs must make them again.
struct Damaged : Failure {
  explicit Damaged(std::vector<journal::BadInput> found)
      : Failure("its input {} is missing or differs from the seal of {}", found[0].found.path, found[0].job),
        inputs(std::move(found)) {}
  std::vector<journal::BadInput> inputs;
};

struct SealLost : Failure {
  explicit SealLost(std::string of)
      : Failure(
            "the seal of {0} is lost, so nothing shows which files are its own, and whether they are sound. Have them "
            "made again with `stint rerun RUN {0}`, or seal them as they are with `stint adopt RUN {0}`",
            of),
        job(std::move(of)) {}
  std::string job;
};

// One job's archive order, with the seals that it goes by.
class Shipment {
 public:
  Shipment(const AttemptFiles& attempt_files, std::string job, const journal::ArchiveOrder& order)
      : attempt_files_(attempt_files), ledger_(attempt_files.ledger), job_(std::move(job)), order_(order) {
    for (const auto& source : order.sources) {
      const auto seal = ledger_.seal(source.job);
      if (!seal && (source.is_awaited || !source.only_renews) && is_seal_lost(source)) job_with_lost_seal_ = source.job;
      if (!seal) continue;
      for (const auto& file : seal->snapshot.files) {
        const auto name = journal::name_below(file.path, order.far_folder.empty() ? order.from : order.far_folder);
        if (source.only_renews && !(name && sealed_.contains(*name))) continue;
        if (!name && order.only_sealed) sealed_outside_from_ = file.path;
        if (!name || !file.has_content() || transfer::matches_any(*name, order.exclude)) continue;
        auto all_sources = std::move(sealed_[*name].all_sources);
        all_sources.push_back(&source);
        sealed_[*name] = {&source, seal->attempt, seal->digest, file, std::move(all_sources)};
      }
    }
  }

  std::function<void(const transfer::Progress&)> on_progress;
  std::function<bool()> is_member_finished;

  void archive_all() {
    if (!job_with_lost_seal_.empty()) throw SealLost(job_with_lost_seal_);
    if (!order_.far_folder.empty()) return archive(!sealed_.empty());
    if (!sealed_outside_from_.empty() && sealed_.empty())
      throw Failure("no sealed file lies in FROM, which is {}; one is {}. Correct FROM.", order_.from,
                    sealed_outside_from_);
    if (!sealed_outside_from_.empty())
      attempt_files_.say(fmt::format("sealed files outside FROM are not archived, such as {}", sealed_outside_from_));
    archive(order_.only_sealed);
    if (!why_not_purged_.empty()) attempt_files_.say("not all is purged: " + why_not_purged_);
  }

  void purge_leftovers() {
    std::erase_if(sealed_,
                  [&](const auto& entry) { return !attempt_files_.machine.host().stamp_of(entry.second.file.path); });
    std::erase_if(sealed_, [&](const auto& entry) { return !may_purge(entry.first); });
    archive(true);
  }

  [[nodiscard]] Strings copies_of_outputs() const {
    Strings paths;
    for (const auto& [name, sealed] : sealed_) {
      if (!sealed.file.is_restart || sealed.file.is_auto) paths.push_back(host::Path(order_.to) / name);
    }
    return paths;
  }

  [[nodiscard]] bool has_left_files() const { return !why_not_purged_.empty(); }

 private:
  struct Sealed {
    const journal::SealedSource* source = nullptr;
    int attempt = 0;
    std::string digest;
    journal::FileRecord file;
    std::vector<const journal::SealedSource*> all_sources;  // With those that sealed it earlier.
    bool is_outdated = false;                               // It has been written again, and no job is to blame.
    bool has_had_second_look = false;
  };

  bool is_seal_lost(const journal::SealedSource& source) {
    const auto history = ledger_.read(source.job);
    if (history.seal || history.verdict) return false;
    // An open attempt may be one whose seal was the journal's last entry.
    return !history.loss.empty() ||
           (source.is_awaited && !history.withdrawal && (history.attempts.empty() || history.has_open_attempt()));
  }

  const std::optional<journal::Seal>& seal_of(const std::string& job) {
    auto [entry, is_new] = seals_.try_emplace(job);
    if (is_new && !job.empty()) entry->second = ledger_.seal(job);
    return entry->second;
  }

  bool may_purge(const std::string& name) {
    const auto keep = [&](std::string why) {
      if (why_not_purged_.empty()) why_not_purged_ = std::move(why);
      return false;
    };
    const auto found = sealed_.find(name);
    if (found != sealed_.end()) {
      const auto& source = *found->second.source;
      const auto& file = found->second.file;
      for (const auto* each : found->second.all_sources) {
        for (const auto& reader : each->readers) {
          if (!seal_of(reader)) return keep(fmt::format("{} may still read {}", reader, name));
        }
      }
      const auto& next = seal_of(source.next);
      // SEAL: auto takes all of a lane's files for restarts, but one that the chunks have only added to is a record.
      const bool is_finished_record = file.is_auto && file.has_grown && source.next.empty();
      if (file.is_restart && !next && !order_.purges_newest_restarts && !is_finished_record)
        return keep(fmt::format("{} is a newest restart, which only PURGE_RESTARTS purges", name));
      if (next && find_file(next->snapshot.files, file.path) != nullptr) return false;  // It is that job's by now.
      // Later chunks may all read it, unless the next has written another of its kind.
      const auto is_alike = [&](const journal::FileRecord& other) {
        return kind_of_file(other.path) == kind_of_file(file.path);
      };
      if (file.is_auto && next && std::ranges::none_of(next->snapshot.files, is_alike) && !is_member_finished())
        return keep(fmt::format("later jobs may still read {}, which no glob names", name));
      if (!found->second.is_outdated) return true;
    }
    return is_member_finished() || keep(fmt::format("{} has no seal, and its member has unfinished jobs", name));
  }

  // Whether a later job has a right to have overwritten or removed the file.
  bool is_superseded(const Sealed& sealed, bool is_gone) {
    const auto& next = sealed.source->next;
    const auto [entry, is_new] = histories_.try_emplace(next);
    if (is_new && !next.empty()) entry->second = ledger_.read(next);
    const auto& history = entry->second;
    const bool has_begun = history.seal || std::ranges::any_of(history.attempts, &journal::Attempt::has_started_script);
    if (!has_begun || (is_gone && sealed.file.is_restart && !sealed.file.is_auto)) return has_begun;
    const auto touches = [&](const journal::Attempt& attempt) {
      const auto before = attempt.before.value_or(journal::Snapshot{});
      const auto* file = find_file(before.files, sealed.file.path);
      return file != nullptr && !file->sha256.empty();
    };
    return (history.seal ? find_file(history.seal->snapshot.files, sealed.file.path) != nullptr
                         : std::ranges::any_of(history.attempts, touches)) ||
           (!is_gone && is_rewritten_in_lane(ledger_, sealed.source->job, sealed.file.path));
  }

  // Whether the tracker has seen a later job change the file, or remove one that no glob names.
  bool is_later_jobs(const Sealed& sealed) {
    if (!order_.far_folder.empty() || !(sealed.file.is_auto || attempt_files_.look_at(sealed.file.path))) return false;
    const Time since = seal_of(sealed.source->job).value_or(journal::Seal{}).sealed + 1;
    return writers_.try_emplace(sealed.source->job, attempt_files_, since)
        .first->second.last_changed_by(sealed.file.path)
        .has_value();
  }

  bool is_consumed(const Sealed& sealed) {
    const auto [entry, is_new] = consumed_.try_emplace(sealed.source->job);
    if (is_new) entry->second = ledger_.read(sealed.source->job).consumed(sealed.attempt);
    return std::ranges::any_of(entry->second,
                               [&](const journal::Consumed& consumed) { return consumed.lists(sealed.file.path); });
  }

  const std::vector<journal::Purged>& archived(const Sealed& sealed) {
    const auto [entry, is_new] = purged_.try_emplace(sealed.source->job);
    if (is_new) entry->second = ledger_.read(sealed.source->job).purged();
    return entry->second;
  }

  bool was_purged_to_here(const std::string& name, const Sealed& sealed) {
    return std::ranges::any_of(archived(sealed), [&](const journal::Purged& purged) {
      return purged.to == order_.to && std::ranges::binary_search(purged.names, name);
    });
  }

  // A file that a later job has rewritten, removed or consumed is no fault. One whose bytes have changed behind its
  // size and time has rotted.
  void judge(const Strings& names) {
    purged_.clear();
    histories_.clear();
    writers_.clear();
    std::vector<journal::BadInput> bad;
    for (const auto& name : names) {
      auto& sealed = sealed_.at(name);
      // A job beside this one may have purged it since we listed it. The next round finds it in the manifest.
      if (was_purged_to_here(name, sealed) && !std::exchange(sealed.has_had_second_look, true)) continue;
      const auto found =
          order_.far_folder.empty() ? attempt_files_.machine.host().stamp_of(sealed.file.path) : std::nullopt;
      const auto stamp = found.value_or(host::FileStamp{});
      const bool has_rotted = stamp.size == sealed.file.size && stamp.modified_ns == sealed.file.modified_ns;
      if (has_rotted || (!is_superseded(sealed, !found) && !is_consumed(sealed) && !is_later_jobs(sealed))) {
        bad.push_back(
            {sealed.source->job,
             sealed.attempt,
             {sealed.file.path, order_.far_folder.empty() ? stamp.size : -1, stamp.modified_ns, stamp.inode}});
      } else if (!order_.far_folder.empty() && !sealed.file.is_restart && !is_consumed(sealed)) {
        throw Failure("{} has been rewritten since {} sealed it, and before it was fetched. Rerun that job.", name,
                      sealed.source->job);
      } else {
        sealed.is_outdated = true;
        attempt_files_.say(fmt::format("{} has been rewritten or removed since {} sealed it, and is {}", name,
                                       sealed.source->job, order_.only_sealed ? "left out" : "taken as it is"));
      }
    }
    if (!bad.empty()) throw Damaged(std::move(bad));
  }

  void record(const transfer::Manifest& files, Strings journal::Purged::*list) {
    std::map<std::string, journal::Purged> by_job;
    journal::PurgedUnsealed unsealed{order_.from, order_.to, order_.ssh_config, {}, order_.via};
    for (const auto& [name, hash] : files) {
      const auto found = sealed_.find(name);
      if (found == sealed_.end() || found->second.file.sha256 != hash) {
        unsealed.files.emplace_back(name, hash);
        continue;
      }
      auto& purged =
          by_job
              .try_emplace(
                  found->second.source->job,
                  journal::Purged{order_.from, order_.to, order_.ssh_config, found->second.digest, {}, {}, order_.via})
              .first->second;
      (purged.*list).push_back(name);
    }
    for (auto& [source, purged] : by_job) ledger_.relocate(source, {.by = job_, .purged = std::move(purged)});
    if (!unsealed.files.empty()) ledger_.relocate(job_, {.by = job_, .purged_unsealed = std::move(unsealed)});
  }

  transfer::ArchiveRequest request(bool only_sealed) {
    const bool may_be_unmounted = !order_.is_stage && order_.via.empty();
    transfer::ArchiveRequest request{
        .from = order_.from,
        .to = order_.to,
        .purge = order_.purge,
        .bandwidth = order_.bandwidth,
        .exclude = order_.exclude,
        .streams = order_.streams,
        .bundle_bytes = order_.bundle_bytes,
        .ssh_config = order_.ssh_config,
        .only_master = order_.only_master,
        .mounted = order_.mounted,
        .filled = may_be_unmounted ? ledger_.filled_archive(order_.to) : "",
        .via = order_.via,
        .may_purge = [this](const std::string& name) { return may_purge(name); },
        .before_purge = [this](const transfer::Manifest& going) { record(going, &journal::Purged::names); },
        .on_progress = on_progress};
    if (may_be_unmounted) request.on_listed = [this] { ledger_.add_filled_archive(order_.to); };
    Strings names;
    for (const auto& [name, sealed] : sealed_) {
      if (sealed.is_outdated) continue;
      request.seals[name] = sealed.file.sha256;
      names.push_back(name);
    }
    if (only_sealed) request.only = std::move(names);
    return request;
  }

  // When a whole folder is archived, the transfer cannot notice that a sealed file is missing. So check that here.
  void look_for_required_files() {
    Strings missing;
    for (const auto& [name, sealed] : sealed_) {
      const auto& path = sealed.file.path;
      const auto lists_it = [&](const journal::Purged& purged) { return purged.name_of(path).has_value(); };
      if (!attempt_files_.machine.host().stamp_of(path) && std::ranges::none_of(archived(sealed), lists_it))
        missing.push_back(name);
    }
    judge(missing);
  }

  void archive(bool only_sealed) {
    if (!only_sealed) look_for_required_files();
    for (;;) {
      seals_.clear();  // The purge must go by them as they are after the copy.
      consumed_.clear();
      const auto asked = request(only_sealed);
      if (asked.only && asked.only->empty()) return;
      try {
        const auto report = attempt_files_.machine.archive(asked);
        auto copied = asked.seals;
        std::erase_if(copied, [&](const auto& entry) {
          const auto leads_to_it = [&](const std::string& link) { return path_below(entry.first, link).has_value(); };
          return !attempt_files_.machine.host().stamp_of(sealed_.at(entry.first).file.path) ||
                 std::ranges::any_of(report.sealed_links, leads_to_it);
        });
        if (order_.far_folder.empty()) record(copied, &journal::Purged::copied);
        for (const auto& notice : report.notices) attempt_files_.say(notice);
        return attempt_files_.say(fmt::format("{} in {}: {}", job_, order_.to, transfer::report_text(report)));
      } catch (const transfer::SourceDiffers& error) {
        judge(error.names);
      }
    }
  }

  const AttemptFiles& attempt_files_;
  journal::Ledger& ledger_;
  std::string job_;
  const journal::ArchiveOrder& order_;
  std::map<std::string, Sealed> sealed_;  // By name below FROM.
  std::map<std::string, std::optional<journal::Seal>> seals_;
  std::map<std::string, std::vector<journal::Consumed>> consumed_;
  std::map<std::string, std::vector<journal::Purged>> purged_;
  std::map<std::string, journal::JobRecord> histories_;
  std::map<std::string, Writers> writers_;
  std::string sealed_outside_from_;
  std::string job_with_lost_seal_;
  std::string why_not_purged_;
};

class ArchiveRun {
 public:
  ArchiveRun(const AttemptFiles& attempt_files, const journal::ArchiveOrder& order)
      : attempt_files_(attempt_files),
        ledger_(attempt_files.ledger),
        own_journal_(ledger_),
        job_(attempt_files.order.job),
        order_(order) {}

  void run() {
    if (order_.purge) {
      // First, so that a job of the group that runs beside this one knows of it.
      ledger_.set_leftover(order_.group, job_, true);
      for (const auto& earlier : ledger_.leftovers(order_.group)) {
        if (earlier != job_) take_up(earlier);
      }
    }
    auto own = shipment(job_, order_);
    own->archive_all();
    if (order_.purge) ledger_.set_leftover(order_.group, job_, own->has_left_files());
  }

 private:
  std::unique_ptr<Shipment> shipment(const std::string& job, const journal::ArchiveOrder& order) {
    auto made = std::make_unique<Shipment>(attempt_files_, job, order);
    made->on_progress = [this](const transfer::Progress& progress) { note(progress); };
    made->is_member_finished = [this, known = std::optional<bool>()]() mutable {
      return known ? *known : known.emplace(is_member_finished());
    };
    return made;
  }

  // Jobs that had finished when the orders were written may have been reset since.
  bool is_member_finished() {
    return !order_.only_sealed && !order_.has_more_unfinished &&
           std::ranges::all_of(order_.unfinished,
                               [&](const std::string& job) { return ledger_.seal(job).has_value(); });
  }

  void note(const transfer::Progress& progress) {
    if (progress.bytes == 0) return;
    // The next attempt resumes, so a timeout after this is no timeout without progress. This may be another thread.
    if (!std::exchange(has_progressed_, true))
      own_journal_.append(
          job_, journal::Marked{attempt_files_.attempt, journal::Mark::progressed, attempt_files_.machine.now()});
    if (attempt_files_.machine.now() - said_ < 60 * kSecond) return;
    said_ = attempt_files_.machine.now();
    attempt_files_.say(transfer::progress_text(progress));
  }

  void take_up(const std::string& job) {
    const auto record = ledger_.read(job);
    const auto& order = record.order;
    if (!(record.seal || record.is_ordered) || !order || !order->archive || !order->archive->purge) return;
    const bool has_own_folder = !order->archive->only_sealed && order->archive->from != order_.from;
    try {
      auto earlier = shipment(job, *order->archive);
      const bool takes_all = has_own_folder && is_member_finished() && ledger_.seal(job);
      takes_all ? earlier->archive_all() : earlier->purge_leftovers();
      if (!earlier->has_left_files() && (takes_all || !has_own_folder)) ledger_.set_leftover(order_.group, job, false);
    } catch (const std::runtime_error& error) {
      attempt_files_.say(fmt::format("what {} has left stays: {}", job, error.what()));
    }
  }

  const AttemptFiles& attempt_files_;
  journal::Ledger& ledger_;
  journal::Ledger own_journal_;
  const std::string& job_;
  const journal::ArchiveOrder& order_;
  bool has_progressed_ = false;
  Time said_ = 0;
};

}  // namespace

Strings pulled_outputs(const AttemptFiles& attempt_files, const journal::ArchiveOrder& order) {
  return order.far_folder.empty() ? Strings{} : Shipment(attempt_files, {}, order).copies_of_outputs();
}

void run_archive(const AttemptFiles& attempt_files) {
  const auto& order = attempt_files.order;
  auto& ledger = attempt_files.ledger;
  if (!order.archive) throw Failure("{} no longer has an ARCHIVE.", order.job);
  // The check of the workflow goes by names, and so cannot see through links.
  const auto& from = order.archive->from;
  if (order.archive->purge && !end_of_host(from) && path_below(real_path(ledger.layout.root), real_path(from)))
    throw Failure("FROM, which is {}, holds the run directory, which PURGE would delete. Name a folder below it.",
                  from);
  const auto end_at_no_cost = [&](const Failure& cause, const std::vector<journal::BadInput>& bad_inputs,
                                  const std::string& unsealed_job) {
    ledger.append(order.job, journal::Ended{attempt_files.attempt,
                                            {.outcome = journal::Outcome::cancelled,
                                             .ended = attempt_files.machine.now(),
                                             .detail = cause.what(),
                                             .by_runner = true,
                                             .is_free = true,
                                             .is_quiet = true,
                                             .is_question = bad_inputs.empty(),
                                             .bad_inputs = bad_inputs,
                                             .unsealed_job = unsealed_job}});
  };
  try {
    ArchiveRun(attempt_files, *order.archive).run();
  } catch (const Damaged& damaged) {
    end_at_no_cost(damaged, damaged.inputs, {});
    throw;
  } catch (const SealLost& lost) {
    end_at_no_cost(lost, {}, lost.job);
    throw;
  } catch (const transfer::MustWait& cause) {
    end_at_no_cost(cause, {}, {});
    throw;
  }
}

}  // namespace stint::runner
