#pragma once

#include <mutex>

#include "transfer/inventory.hpp"
#include "transfer/lines.hpp"

namespace stint::transfer {

// Which files of one source have been proven, with the marks that source and copy had then. It lies in the archive,
// and only saves work: a line that is lost, damaged or out of date means that a file is hashed again.
//
// Its user holds a lock for its key. Several threads may add at once.
class Journal {
 public:
  enum class Trust { all, unfinished_runs };

  Journal(Folder& archive, const std::string& key, Inventory& inventory);

  // Gives the state `journaled` to the entries whose source is as it was.
  void load(Trust trust);
  // Records those that are proven.
  void add(const Parcel& parcel);
  // Leaves the proofs of all files that stay in the source, as those of a finished run.
  void finish();
  void clear();

 private:
  std::string next_part();
  void store(const Parcel& parcel, const std::string& name);
  void read(const Strings& parts, const std::function<void(const Record&)>& on_record);

  Folder& archive_;
  Inventory& inventory_;
  std::string root_;
  std::mutex mutex_;
  Strings parts_;
  std::int64_t last_number_ = 0;
};

}  // namespace stint::transfer
