#pragma once

#include <atomic>

#include "engine/journal/layout.hpp"
#include "host/host.hpp"

namespace stint::runner {

// This machine, for a runner that must change nothing once its run directory has been deleted. A new campaign in the
// same place has jobs of the same names.
class CampaignHost : public host::LocalHost {
 public:
  // Throws if the slot is another campaign's.
  void serve(const journal::Layout& layout, const std::string& slot_token);
  // Stops the runner, and throws, if its campaign is gone.
  void confirm() const;

  void write_file(const host::Path& path, std::string_view content, host::Durability durability) override;
  bool create_file(const host::Path& path, std::string_view content) override;
  std::int64_t append_file(const host::Path& path, std::string_view content, host::Durability durability) override;
  void remove_file(const host::Path& path) override;
  host::Path move_aside(const host::Path& from, const host::Path& to) override;

 private:
  void confirm_now() const;

  journal::Layout layout_;
  std::string id_;  // Empty until it serves one.
  mutable std::atomic<Time> confirmed_ = 0;
};

}  // namespace stint::runner
