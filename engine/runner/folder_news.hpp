#pragma once

#include <map>

#include "engine/records/layout.hpp"
#include "host/files.hpp"
#include "support/json.hpp"

namespace stint::runner {

// One job's folder, and how much of it a daemon on another machine has been sent.
class FolderNews {
 public:
  // `holdings` names the job, and the sizes of the logs that the daemon has. Without sizes it is sent no log.
  FolderNews(const records::Layout& layout, const Json& holdings);

  // Nothing if all is as it was.
  std::optional<Json> all_news();
  // It looks only at logs that may still grow.
  std::optional<Json> log_news();
  // Nothing more will change without a note.
  [[nodiscard]] bool is_settled() const { return is_settled_; }

  // A log has more than was sent.
  [[nodiscard]] bool is_behind() const { return is_behind_; }

 private:
  Json new_log_pieces();

  std::string job_;
  host::Path folder_;
  bool sends_logs_;
  std::map<std::string, std::int64_t> log_sizes_;
  Strings live_logs_;
  Strings names_;
  std::map<std::string, host::FileStamp> stamps_;
  bool has_told_ = false;
  bool is_behind_ = false;
  bool is_settled_ = false;
};

}  // namespace stint::runner
