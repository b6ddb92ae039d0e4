#pragma once

#include "transfer/lock.hpp"
#include "transfer/shipment.hpp"

// The steps of an archive, in their order.
namespace stint::transfer {

// refusals.cpp
// Throws if the folders overlap or cannot be used.
void check_folders(Shipment& shipment);
void check_space(Folder& folder, std::int64_t needed, Stage& stage);

// survey.cpp
// If the source holds the file of `lock`, it holds the archive.
void list_source(Shipment& shipment, const std::optional<Lock>& lock);
// Finds what the archive has of each entry, and leaves it pending, doubtful or proven.
void survey_archive(Shipment& shipment);
// The same for entries that are pending again. It does not look into bundles.
void survey_names(Shipment& shipment);

// copying.cpp
void make_folders(Shipment& shipment);
// Proves the doubtful copies outside bundles, or moves them aside.
void compare_copies(Shipment& shipment);
void send_files(Shipment& shipment);

// packing.cpp
void compare_bundles(Shipment& shipment);
void send_bundles(Shipment& shipment);

// commit.cpp
// Makes entries pending again whose copies have changed since their proof. Hold the manifest's lock over both.
void confirm_copies(Shipment& shipment);
void write_manifest(Shipment& shipment, Lock& lock);

// purge.cpp
void choose_purge(Shipment& shipment);
// Every entry must be proven and listed. One that turns out to have changed stays, and gets a state that says so.
void purge(Shipment& shipment);

// For a store: the folder with a file for each bundle that an unfinished run has proven.
std::string proofs_of(const Shipment& shipment);

}  // namespace stint::transfer
