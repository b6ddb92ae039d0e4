#pragma once

#include <map>

#include "base/json.hpp"
#include "engine/journal/journal.hpp"

namespace stint::runner {

// One job's records, and how much of them a daemon on another machine has been sent.
class FolderNews {
 public:
  // `holdings` names the job, the number of entries that the daemon has, and the sizes of its logs. Without sizes it is
  // sent no log.
  FolderNews(journal::Journal& journal, const Json& holdings);

  // Nothing if all is as it was.
  std::optional<Json> all_news(bool has_runner_ended);
  // It looks only at logs that may still grow.
  std::optional<Json> log_news();
  // Nothing more will change without a note.
  [[nodiscard]] bool is_settled() const { return is_settled_; }

  // A log has more than was sent.
  [[nodiscard]] bool is_behind() const { return is_behind_; }

 private:
  Json new_log_pieces();
  Json changed_files(const Strings& names);

  journal::Journal& journal_;
  std::string job_;
  host::Path folder_;
  bool sends_logs_;
  int entries_;
  std::map<std::string, std::int64_t> log_sizes_;
  Strings live_logs_;
  std::map<std::string, host::FileStamp> stamps_;
  bool has_runner_ended_ = false;
  bool has_told_ = false;
  bool is_behind_ = false;
  bool is_settled_ = false;
};

}  // namespace stint::runner
