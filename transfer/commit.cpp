// Adds what is proven to the archive's lists.
#include <algorithm>
#include <set>

#include "transfer/catalog.hpp"
#include "transfer/steps.hpp"

namespace stint::transfer {
namespace {

bool is_proven_here(Inventory& inventory, const std::string& name) {
  const auto* entry = inventory.find(name);
  return entry != nullptr && entry->state == State::proven;
}

void write_tree(Shipment& shipment, Lock& lock) {
  auto& inventory = shipment.inventory;
  Draft draft;
  const auto add = [&](const std::string& line) { draft.add(draft.empty() ? kTreeFormat.first_line() + line : line); };
  const bool existed =
      read_tree(*shipment.target, [&](const std::string& name, const Stamp& stamp, const Digest& digest) {
        if (!is_proven_here(inventory, name)) add(tree_line(name, stamp.kind, stamp.mode, digest));
      });
  for (const auto& entry : inventory.entries()) {
    if (entry.state == State::proven && (entry.kind == Kind::link || (entry.kind == Kind::folder && entry.loose)))
      add(tree_line(inventory.name_of(entry), entry.kind, entry.mode, entry.digest));
  }
  lock.confirm();
  if (!draft.empty()) {
    draft.store_proven(*shipment.target, kTreeName);
  } else if (existed) {
    shipment.target->discard({kTreeName});
  }
}

// A kill between the two files of a bundle leaves an index alone.
void discard_lone_indexes(Shipment& shipment) {
  constexpr std::string_view kEnding = ".index";
  if (shipment.request.bundle_bytes == 0) return;
  const auto names = names_in(*shipment.target, kBundleFolder);
  std::set<std::string> known;
  for (const auto& bundle : shipment.bundles) known.insert(bundle.index());
  Strings lone;
  for (const auto& name : names) {
    if (leaf_of(name).starts_with(shipment.key) && name.ends_with(kEnding) && !known.contains(name) &&
        !std::ranges::binary_search(names, name.substr(0, name.size() - kEnding.size()) + ".tar")) {
      lone.push_back(name);
    }
  }
  shipment.target->discard(lone);
}

}  // namespace

void confirm_copies(Shipment& shipment) {
  const auto has_copy = [](const Entry& entry) { return entry.state == State::proven && entry.kind != Kind::folder; };
  shipment.inventory.in_batches(has_copy, [&](const Parcel& parcel) {
    const auto stands = shipment.recheck_copies(parcel);
    for (std::size_t i = 0; i < parcel.size(); ++i) {
      if (stands[i]) continue;
      if (parcel[i]->bundle != 0) shipment.bundles[parcel[i]->bundle - 1].is_proven = false;
      parcel[i]->state = State::pending;
      parcel[i]->bundle = 0;
    }
  });
}

void write_manifest(Shipment& shipment, Lock& lock) {
  auto& inventory = shipment.inventory;
  shipment.meter.begin("writing the manifest");
  discard_lone_indexes(shipment);
  // Reading back synced each file, but not the folders that name them now.
  shipment.target->sync();
  write_tree(shipment, lock);

  // A bundle that was made twice takes its later place.
  std::map<std::string, const Bundle*> fresh;
  for (const auto& bundle : shipment.bundles) {
    if (bundle.is_proven && !bundle.is_listed) fresh[bundle.tar()] = fresh[bundle.index()] = &bundle;
  }
  const auto keep = [&](const std::string& name) {
    const auto* entry = inventory.find(name);
    // Where another archive has put a file since the survey, it stays listed beside our bundle.
    return !fresh.contains(name) && (entry == nullptr || entry->state != State::proven || entry->bundle != 0);
  };
  rewrite_manifest(*shipment.target, kManifestName, lock, keep, [&](Draft& draft) {
    for (const auto& entry : inventory.entries()) {
      if (entry.state == State::proven && entry.kind == Kind::file && entry.bundle == 0)
        draft.add(manifest_line(inventory.name_of(entry), entry.digest));
    }
    for (const auto& bundle : shipment.bundles) {
      if (const auto found = fresh.find(bundle.tar()); found == fresh.end() || found->second != &bundle) continue;
      draft.add(manifest_line(bundle.tar(), bundle.digest));
      draft.add(manifest_line(bundle.index(), bundle.index_digest.value()));
    }
  });
}

}  // namespace stint::transfer
