#include "engine/runner/calls/folder_news.hpp"

#include "host/machine.hpp"

namespace stint::runner {

FolderNews::FolderNews(journal::Journal& journal, const Json& holdings)
    : journal_(journal),
      job_(holdings.at("job")),
      folder_(journal.layout.job(job_)),
      sends_logs_(holdings.contains("logs")),
      entries_(holdings.value("entries", 0)),
      log_sizes_(holdings.value("logs", decltype(log_sizes_){})) {}

Json FolderNews::new_log_pieces() {
  // So that a chatty job does not hold up the answers.
  constexpr std::int64_t kMostAtOnce = 256 << 10;
  auto pieces = Json::object();
  is_behind_ = false;
  for (const auto& name : live_logs_) {
    auto& sent = log_sizes_[name];
    const auto unsent = host::stamp_of(folder_ / name).value_or(host::FileStamp{}).size - sent;
    if (unsent <= 0) continue;
    const auto text = host::read_part(folder_ / name, sent, std::min(unsent, kMostAtOnce));
    pieces[name] = Json::array({sent, text});
    sent += std::ssize(text);
    is_behind_ = is_behind_ || unsent > kMostAtOnce;
  }
  return pieces;
}

std::optional<Json> FolderNews::log_news() {
  const bool was_behind = is_behind_;
  auto pieces = new_log_pieces();
  if (pieces.empty()) return std::nullopt;
  if (was_behind && !is_behind_) has_told_ = false;
  return Json{{"job", job_}, {"logs", std::move(pieces)}, {"is_behind", is_behind_}};
}

Json FolderNews::changed_files(const Strings& names) {
  auto files = Json::object();
  for (const auto& name : names) {
    const auto stamp =
        name.ends_with(".cmd") || name.ends_with(".beat") ? host::stamp_of(folder_ / name) : std::nullopt;
    if (stamp && std::exchange(stamps_[name], *stamp) != *stamp)
      files[name] = host::read_file(folder_ / name).value_or("");
  }
  return files;
}

std::optional<Json> FolderNews::all_news(bool has_runner_ended) {
  // A runner adds to the log after its seal, and its last note may be lost.
  constexpr Time kLongestTidying = 600 * kSecond;
  const auto block = journal_.block(job_);
  const auto record = journal_.fold_block(block);
  const auto names = host::list_folder(folder_);
  auto files = changed_files(names);
  live_logs_.clear();
  std::ranges::copy_if(names, std::back_inserter(live_logs_),
                       [&](const std::string& name) { return sends_logs_ && name.ends_with(".log"); });
  auto pieces = new_log_pieces();
  const int first = std::exchange(entries_, std::max(entries_, record.entries));
  const Strings entries(block.entries.begin() + std::min(first, record.entries), block.entries.end());
  has_runner_ended_ = !record.has_open_attempt() && (has_runner_ended_ || has_runner_ended);
  const bool is_tidying = record.seal && record.seal->attempt > 0 && !has_runner_ended_ &&
                          host::now() - record.seal->sealed < kLongestTidying;
  const bool is_at_work = record.has_open_attempt() || is_tidying;
  const bool was_settled =
      std::exchange(is_settled_, !is_behind_ && !is_at_work && (record.seal || !record.is_ordered));
  if (!is_behind_ && !is_at_work) live_logs_.clear();
  const bool is_same = entries.empty() && files.empty() && pieces.empty() && was_settled == is_settled_;
  if (std::exchange(has_told_, true) && is_same) return std::nullopt;
  return Json{{"job", job_},
              {"after", first},
              {"entries", entries},
              {"files", std::move(files)},
              {"logs", std::move(pieces)},
              {"is_behind", is_behind_},
              {"is_settled", is_settled_ && sends_logs_}};
}

}  // namespace stint::runner
