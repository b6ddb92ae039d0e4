#include "engine/campaign/holdings.hpp"

#include <numeric>

#include "engine/journal/codec.hpp"

namespace stint {
namespace {

using Where = Holding::State;

class Finder {
 public:
  Finder(const Campaign& campaign, const plan::State& state, journal::Ledger& ledger)
      : campaign_(campaign), state_(state), ledger_(ledger) {}

  std::vector<Holding> run(host::Host& here, const AskRunner& ask) {
    all_.reserve(campaign_.graph.size());
    for (JobId job = 0; job < campaign_.graph.size(); ++job) {
      if (state_.of(job) == plan::JobState::completed) add(job);
    }
    const auto place_of = [&](std::size_t i) {
      return std::pair(campaign_.site_of(all_[i].job), std::string_view(all_[i].file.path));
    };
    std::vector<std::size_t> by_path(all_.size());
    std::iota(by_path.begin(), by_path.end(), 0);
    std::ranges::stable_sort(by_path, {}, place_of);
    // A part at a time, since a request takes more memory than the files that it names.
    constexpr std::size_t kPathsAtOnce = 10'000;
    for (auto next = by_path.begin(); next != by_path.end();) {
      const auto site = place_of(*next).first;
      Strings paths;
      std::vector<std::span<std::size_t>> versions;
      while (next != by_path.end() && place_of(*next).first == site && paths.size() < kPathsAtOnce) {
        const auto end =
            std::find_if(next, by_path.end(), [&](std::size_t i) { return place_of(i) != place_of(*next); });
        paths.push_back(all_[*next].file.path);
        versions.emplace_back(std::exchange(next, end), end);
      }
      const auto found = look_at(paths, site, here, ask);
      for (std::size_t i = 0; i < paths.size(); ++i) judge(versions[i], found[i]);
    }
    follow_moves();
    return std::move(all_);
  }

 private:
  struct Facts {
    Time sealed = 0;
    bool is_freed = false;
    bool is_consumed = false;
    std::optional<JobId> consumer;  // A reload may have removed it.
  };

  void add(JobId job) {
    const auto record = ledger_.read(campaign_.graph.name(job));
    if (!record.seal) return;
    const auto site = campaign_.site_of(job);
    const auto note_removal = [&](const std::string& path) {
      const auto* own = find_file(record.seal->snapshot.files, path);
      if (own == nullptr || !own->has_content()) removers_[{site, path}].emplace_back(job, record.seal->sealed);
    };
    std::ranges::for_each(record.seal->snapshot.removed, note_removal);
    const auto writes = record.worker_of(*record.seal).writes.value_or(journal::Writes{});
    // What the library has seen it change or remove.
    for (const auto& file : writes.originals) note_removal(file.path);
    for (const auto* paths : {&writes.shared, &writes.young}) {
      for (const auto& path : *paths) shared_.emplace(site, path);
    }
    const auto first = all_.size();
    for (const auto& file : record.seal->snapshot.files) {
      if (!file.has_content()) continue;

      all_.push_back({job, file});
      facts_.push_back({record.seal->sealed, record.is_freed && file.is_restart && !file.is_retained});
    }
    for (const auto& purged : record.purged()) {
      const auto place = std::make_shared<const journal::Purged>(
          journal::Purged{purged.from, purged.to, purged.ssh_config, {}, {}, {}, purged.via});
      for (auto& holding : std::span(all_).subspan(first)) {
        const auto name = purged.name_of(holding.file.path);
        if (name && !(holding.copy && holding.copy->was_purged))
          holding.copy = {place, *name, std::ranges::binary_search(purged.names, *name)};
      }
    }
    for (const auto& consumed : record.consumed(record.seal->attempt)) {
      for (auto i = first; i < all_.size(); ++i) {
        if (consumed.lists(all_[i].file.path))
          std::tie(facts_[i].is_consumed, facts_[i].consumer) = std::pair(true, campaign_.graph.find(consumed.by));
      }
    }
  }

  // An attempt of a job that comes after it has begun, and has no seal yet.
  bool may_be_in_use(const Holding& holding) {
    return std::ranges::any_of(campaign_.graph.children(holding.job), [&](const auto& child) {
      return !state_.is_done(child.job) &&
             std::ranges::any_of(ledger_.read(campaign_.graph.name(child.job)).since_last_seal(),
                                 &journal::Attempt::has_started_script);
    });
  }

  [[nodiscard]] bool was_removed_later(std::size_t index) const {
    const auto& holding = all_[index];
    const auto found = removers_.find({campaign_.site_of(holding.job), holding.file.path});
    // The nodes' clocks may differ, so the order of the graph counts too.
    return found != removers_.end() && std::ranges::any_of(found->second, [&](const auto& remover) {
             return remover.second >= facts_[index].sealed || state_.rank(remover.first) > state_.rank(holding.job);
           });
  }

  Where where_is(std::size_t index, const journal::FileRecord& found) {
    const auto& holding = all_[index];
    const auto& file = holding.file;
    if (found.size == file.size) return Where::in_place;
    if (!found.has_content()) {
      const auto next = campaign_.lanes().next(holding.job);
      if (holding.copy && holding.copy->was_purged) return Where::archived;
      if (facts_[index].is_freed) return Where::freed;
      // A model may delete the restart that it has read.
      const bool is_used_up = file.is_restart && !file.is_auto && next && state_.is_done(*next);
      if (is_used_up || facts_[index].is_consumed || was_removed_later(index)) return Where::consumed;
    }
    if (facts_[index].is_consumed) return Where::consumed;
    // Jobs that add to one file side by side do not all seal it.
    if (file.is_auto && shared_.contains({campaign_.site_of(holding.job), file.path})) return Where::replaced;
    return may_be_in_use(holding) ? Where::in_use : found.has_content() ? Where::changed : Where::missing;
  }

  void judge(std::span<const std::size_t> versions, const journal::FileRecord& found) {
    const auto last = std::ranges::max(versions, {}, [&](std::size_t i) {
      return std::tuple(all_[i].file.size == found.size && all_[i].file.modified_ns == found.modified_ns,
                        facts_[i].sealed, state_.rank(all_[i].job));
    });
    const auto state = where_is(last, found);
    for (const auto i : versions) {
      auto& holding = all_[i];
      holding.is_last = holding.file.sha256 == all_[last].file.sha256;
      if (holding.is_last && !holding.copy) holding.copy = all_[last].copy;
      holding.state = holding.is_last ? state : Where::replaced;
      if (holding.state == Where::in_place) {
        holding.location = holding.file.path;
      } else if (holding.copy && holding.state != Where::changed) {
        holding.state = Where::archived;
        holding.location = holding.copy->archive->to + '/' + holding.copy->name;
      }
    }
  }

  // With SEAL: auto, no job declares that it moves a file. But a rename keeps the time.
  [[nodiscard]] bool has_moved(std::size_t from, std::size_t to) const {
    return facts_[from].consumer == all_[to].job ||
           (all_[to].file.modified_ns == all_[from].file.modified_ns && all_[to].file.path != all_[from].file.path &&
            facts_[to].sealed > facts_[from].sealed);
  }

  void follow_moves() {
    const auto is_gone = [](const Holding& each) {
      return each.state == Where::missing || each.state == Where::consumed;
    };
    std::map<std::string_view, std::vector<std::size_t>> alike;
    for (const auto& holding : all_ | std::views::filter(is_gone)) alike[holding.file.sha256];
    for (std::size_t i = 0; i < all_.size(); ++i) {
      if (const auto found = alike.find(all_[i].file.sha256); found != alike.end()) found->second.push_back(i);
    }
    // Backwards, so that a file which has moved twice is followed to its end.
    for (auto from = all_.size(); from-- > 0;) {
      if (!is_gone(all_[from])) continue;
      for (const auto to : alike.at(all_[from].file.sha256)) {
        if (has_moved(from, to))
          std::tie(all_[from].state, all_[from].location) = std::pair(Where::moved, all_[to].location);
      }
    }
  }

  const Campaign& campaign_;
  const plan::State& state_;
  journal::Ledger& ledger_;
  std::vector<Holding> all_;
  std::vector<Facts> facts_;  // For each of those.

  // By site and path: each job that has removed it, and when that job was sealed.
  std::map<std::pair<std::size_t, std::string>, std::vector<std::pair<JobId, Time>>> removers_;
  std::set<std::pair<std::size_t, std::string>> shared_;
};

}  // namespace

std::vector<journal::FileRecord> look_at(const Strings& paths, std::size_t site, host::Host& here,
                                         const AskRunner& ask) {
  journal::Snapshot asked;
  for (const auto& path : paths) asked.files.push_back({.path = path});
  if (site == kHere) return journal::as_they_are(here, std::move(asked.files));
  return journal::decode<journal::Snapshot>(ask(site, "look", journal::encode(asked)), "the runner's report").files;
}

std::vector<Holding> find_holdings(const Campaign& campaign, const plan::State& state, journal::Ledger& ledger,
                                   host::Host& here, const AskRunner& ask) {
  return Finder(campaign, state, ledger).run(here, ask);
}

void Audits::add(std::size_t site, const Holding& holding, bool is_of_copy) {
  const auto& copy = holding.copy;
  const bool is_archived = is_of_copy && copy;
  journal::FileRecord file{.path = is_archived ? copy->name : holding.file.path,
                           .size = holding.file.size,
                           .sha256 = holding.file.sha256,
                           .is_state = !holding.is_last};
  // An archive is asked for one version of a name at a time.
  for (int version = 0;; ++version) {
    auto& group =
        groups_[{site, is_archived ? copy->archive->from : "", is_archived ? copy->archive->to : "", version}];
    if (!group.names.insert(file.path).second) continue;
    group.site = site;
    if (is_archived) group.audit.archive = *copy->archive;
    group.audit.files.push_back(std::move(file));
    return group.holdings.push_back(&holding);
  }
}

}  // namespace stint
