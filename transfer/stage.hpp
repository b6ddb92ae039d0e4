#pragma once

#include "transfer/folder.hpp"
#include "transfer/inventory.hpp"
#include "transfer/progress.hpp"

namespace stint::transfer {

// What was read back from the disk.
struct Proof {
  Stamp stamp;
  std::optional<Digest> digest;
  [[nodiscard]] bool shows(Kind kind, const Digest& wanted) const { return stamp.kind == kind && digest == wanted; }
};
std::vector<Proof> read_back(Folder& folder, const Strings& names);

// A private part of the destination, where copies wait until they are proven. It outlives a kill, and so does a file
// that was half sent. A host with no shell cannot move files, so there they are sent straight to their names.
//
// Its user holds a lock for its key. Several threads may send at once.
class Stage {
 public:
  enum class Times { kept, fresh };

  Stage(Folder& folder, const std::string& key, Times times);

  // Takes up what a killed run left.
  void open();
  // What is here already, and needs no more space.
  std::int64_t bytes();
  // Relative to the destination.
  [[nodiscard]] std::string name_of(const std::string& name) const { return below(files_, name); }
  // A new folder that does not outlive the next `open`.
  std::string make_temporary_folder();

  // `entries` tells the size of each name. Returns rsync's errors, if it could not send some of them.
  std::string send(Folder& from, const Strings& names, const Parcel& entries, std::int64_t bytes_per_second,
                   Share& share);
  std::vector<Proof> prove(const Strings& names);
  // Gives staged files their names, and returns their marks there. Nothing for one whose name was taken.
  std::vector<std::optional<std::uint64_t>> place(const std::vector<Move>& moves, const std::vector<Proof>& proofs);
  // So that they are sent anew: rsync would pass over a wrong copy that has the right size and time.
  void reject(const Strings& names, const std::vector<Proof>& proofs);
  void clear();

 private:
  [[nodiscard]] bool can_move() const { return folder_.access() != Folder::Access::rsync_only; }
  void keep_orphans(const std::string& temporary, Strings candidates);

  Folder& folder_;
  Times times_;
  std::string root_;
  std::string files_;
  std::string temporary_;
};

}  // namespace stint::transfer
