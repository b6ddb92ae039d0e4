// Finds what there is on both sides, without reading any user's file.
#include <algorithm>
#include <set>

#include "transfer/steps.hpp"

namespace stint::transfer {
namespace {

class Lister {
 public:
  Lister(Shipment& shipment, const std::optional<Lock>& lock)
      : shipment_(shipment), source_(*shipment.source), lock_(lock), above_archive_(shipment.target->lineage()) {}

  void list_all() {
    walk(source_, "", [&](const std::string& name, const Stamp& stamp) {
      if (leaf_of(name) == kOwnFolder) refuse_if_archive(parent_of(name));
      if (is_own(name) || is_excluded(name)) return false;
      add(name, stamp);
      return true;
    });
  }

  void list_only(const Strings& only) {
    std::map<std::string, bool> is_parent;
    for (const auto& name : only) {
      if (is_excluded(name) || std::ranges::any_of(split(name, '/'), is_own)) continue;
      is_parent.try_emplace(name, false);
      for (auto parent = parent_of(name); !parent.empty(); parent = parent_of(parent))
        is_parent[std::string(parent)] = true;
    }
    refuse_if_archive("");
    for (auto next = is_parent.begin(); next != is_parent.end();) {
      Strings names;
      for (; next != is_parent.end() && names.size() < kBatchSize; ++next) names.push_back(next->first);
      const auto stamps = source_.look(names);
      for (std::size_t i = 0; i < names.size(); ++i) {
        if (is_parent[names[i]] && stamps[i].kind == Kind::link) {
          throw UserError("{} is a link, and stint follows none. Archive the folder that it leads to.",
                          source_.address(names[i]));
        }
        if (stamps[i].kind != Kind::absent) {
          add(names[i], stamps[i]);
        } else if (!is_parent[names[i]]) {
          shipment_.absent.push_back(names[i]);
        }
      }
    }
  }

  void finish() {
    shipment_.inventory.sort();
    auto& notices = shipment_.report.notices;
    if (!special_.empty()) notices.push_back("neither a file nor a link, and left alone: " + some_of(special_));
    if (!links_.empty()) notices.push_back("a store takes no links, so these are left alone: " + some_of(links_));
    if (const auto& links = shipment_.report.sealed_links; !links.empty() && links_.empty())
      notices.push_back("archived as a link, without the sealed files that it leads to: " + some_of(links));
    if (is_any_fresh_) outwait_second();
  }

 private:
  [[nodiscard]] bool is_excluded(std::string_view name) const { return matches_any(name, shipment_.request.exclude); }

  void refuse_if_archive(std::string_view folder) {
    if (lock_ && source_.look_at(below(folder, lock_->file())).kind != Kind::absent) {
      throw UserError("{} is another name for {}, and so lies inside the source. Choose folders that are apart.",
                      shipment_.target->address(), source_.address(folder));
    }
  }

  void add(const std::string& name, const Stamp& stamp) {
    if (name == kManifestName || name == kBundleFolder) {
      throw UserError("{} has a name that the archive needs for itself. Rename it, or exclude /{}.",
                      source_.address(name), name);
    }
    if (std::ranges::any_of(above_archive_, [&](const Stamp& folder) { return stamp.is_same_object(folder); })) {
      throw UserError("{} lies inside {}, under another name. Choose folders that are apart.",
                      shipment_.target->address(), source_.address(name));
    }
    if (stamp.kind == Kind::other) return special_.push_back(name);
    if (stamp.kind == Kind::link && shipment_.leads_to_seal(name)) shipment_.report.sealed_links.push_back(name);
    if (stamp.kind == Kind::link && shipment_.store != nullptr) return links_.push_back(name);
    is_any_fresh_ = is_any_fresh_ || may_hide_write(stamp);
    shipment_.inventory.add(name, stamp);
  }

  Shipment& shipment_;
  Folder& source_;
  const std::optional<Lock>& lock_;
  std::vector<Stamp> above_archive_;
  Strings special_;
  Strings links_;
  bool is_any_fresh_ = false;
};

void survey_name(Shipment& shipment, Entry& entry, const std::string& name, const Stamp& copy) {
  if (copy.kind == Kind::absent) return;
  if (copy.inode != 0 && copy.mark() == entry.mark) {
    throw UserError("{} is the same file as its source, not a copy. Remove that link or mount.",
                    shipment.target->address(name));
  }
  if (entry.kind == Kind::folder && copy.kind == Kind::link) {
    throw UserError("{} is a link, so copies below it would lie outside the archive. Remove it.",
                    shipment.target->address(name));
  }
  if ((entry.kind == Kind::folder) != (copy.kind == Kind::folder)) {
    throw UserError("only one of {} and {} is a folder. Rename one of them.", shipment.source->address(name),
                    shipment.target->address(name));
  }
  entry.loose = true;
  const bool stands = entry.state == State::journaled && entry.copy_mark == copy.mark();
  entry.state = stands || entry.kind == Kind::folder ? State::proven : State::doubtful;
}

// A run that was killed leaves bundles that no manifest lists yet.
void add_unlisted_bundles(Shipment& shipment) {
  std::set<std::string> listed;
  for (const auto& bundle : shipment.bundles) listed.insert(bundle.tar());
  for (const auto& name : names_in(*shipment.target, kBundleFolder)) {
    const auto bundle = bundle_named(name);
    if (bundle && leaf_of(name).starts_with(shipment.key) && !listed.contains(name))
      shipment.bundles.push_back(*bundle);
  }
}

void survey_bundles(Shipment& shipment) {
  auto& bundles = shipment.bundles;
  add_unlisted_bundles(shipment);
  Strings names;
  for (const auto& bundle : bundles) names.push_back(bundle.tar());
  const auto stamps = shipment.target->look(names);
  for (std::size_t i = 0; i < bundles.size(); ++i) bundles[i].mark = stamps[i].mark();

  read_indexes(*shipment.target, bundles, [&](std::uint32_t number, const Member& member) {
    auto* entry = shipment.inventory.find(member.name);
    if (entry == nullptr || entry->kind != Kind::file || entry->loose || entry->bundle != 0) return;
    auto& bundle = bundles[number - 1];
    const bool stands =
        entry->state == State::journaled && entry->copy_mark == bundle.mark && entry->digest == member.digest;
    bundle.is_proven = bundle.is_proven || stands;
    entry->state = stands ? State::proven : State::doubtful;
    entry->bundle = number;
    entry->digest = member.digest;
  });
}

}  // namespace

void list_source(Shipment& shipment, const std::optional<Lock>& lock) {
  shipment.meter.begin("listing");
  Lister lister(shipment, lock);
  if (shipment.request.only) {
    lister.list_only(*shipment.request.only);
  } else {
    lister.list_all();
  }
  lister.finish();
}

void survey_names(Shipment& shipment) {
  if (shipment.store != nullptr) return;
  const auto is_open = [](const Entry& entry) {
    return entry.state == State::pending || entry.state == State::journaled;
  };
  shipment.inventory.in_batches(is_open, [&](const Parcel& parcel) {
    const auto names = shipment.inventory.names_of(parcel);
    const auto copies = shipment.target->look(names);
    for (std::size_t i = 0; i < parcel.size(); ++i) survey_name(shipment, *parcel[i], names[i], copies[i]);
  });
}

void survey_archive(Shipment& shipment) {
  if (shipment.store != nullptr) shipment.store->fetch_lists();
  // A copy may have rotted since a run that finished long ago, so a purge does not rest on that.
  if (shipment.store == nullptr)
    shipment.journal.load(shipment.request.purge ? Journal::Trust::unfinished_runs : Journal::Trust::all);
  survey_names(shipment);
  read_manifest(*shipment.target, kManifestName, [&](const std::string& name, const Digest& digest) {
    if (note_bundle(shipment.bundles, name, digest)) return;
    if (auto* entry = shipment.inventory.find(name)) entry->loose = true;
  });
  survey_bundles(shipment);
  for (auto& entry : shipment.inventory.entries()) {
    if (entry.state == State::journaled) entry.state = State::pending;
    if (entry.state == State::proven && shipment.breaks_seal(entry)) entry.state = State::differs;
  }
}

}  // namespace stint::transfer
