#pragma once

#include "engine/campaign/holdings.hpp"
#include "engine/ops/machines.hpp"
#include "engine/ops/open_run.hpp"
#include "transfer/progress.hpp"

namespace stint::ops {

// A campaign's sealed files, wherever they are now.
class Catalogue {
 public:
  // Of the completed jobs among those selected.
  Catalogue(OpenRun& run, const report::Selection& selection);

  struct Fault {
    std::string kind;  // missing, changed, unreadable or displaced.
    std::string path;
    std::string job;
    std::string location;
    std::string remedy;
  };
  struct Verified {
    std::int64_t files = 0;  // Those that were checked, each once.
    std::int64_t bytes = 0;
    std::int64_t earlier_jobs = 0;  // A run that was cut short had found their files sound.
    std::vector<Fault> faults;
  };
  struct Depth {
    bool is_quick = false;
    int percent = 100;  // The share of the files that is read. The others go by size.
  };
  // Holds each file, and each archived copy, against its seal.
  Verified verify(Depth depth, const std::function<void(const transfer::Progress&)>& on_progress);
  // Deletes the files that were purged once and are back, as far as no job may still read them. Returns those.
  std::vector<const Holding*> purge_again(bool is_dry_run);

  const std::unique_ptr<Campaign> campaign;
  std::vector<Holding> holdings;

 private:
  using Batch = std::vector<const Holding*>;
  void audit(const Batch& batch, bool is_quick, std::vector<Fault>& faults);
  [[nodiscard]] Fault fault_of(const Holding& holding, std::string kind, bool is_of_copy) const;

  OpenRun& run_;
  Machines machines_;
};

}  // namespace stint::ops
