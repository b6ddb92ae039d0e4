#pragma once

#include "engine/ops/machines.hpp"
#include "engine/ops/open_run.hpp"

namespace stint::ops {

// The quarantined files and kept copies that nothing needs any more.
class Cleaning {
 public:
  struct Kinds {
    bool quarantine = true;
    bool kept = true;
  };
  // It changes nothing.
  Cleaning(OpenRun& run, const report::Selection& selection, Kinds kinds);
  void apply();

  struct Folder {
    std::size_t site = kHere;
    std::filesystem::path path;
    std::map<std::string, std::int64_t> files;  // With their sizes.
    bool has_spared_files = false;
  };
  std::vector<Folder> folders;
  // The last sound copies of sealed files, each with the path that it belongs at. They are in no folder's list.
  std::vector<std::pair<std::string, std::string>> spared;

 private:
  std::unique_ptr<Campaign> campaign_;
  Machines machines_;
};

}  // namespace stint::ops
