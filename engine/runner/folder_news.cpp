#include "engine/runner/folder_news.hpp"

#include <fstream>

namespace stint::runner {

FolderNews::FolderNews(const records::Layout& layout, const Json& holdings)
    : job_(holdings.at("job")),
      folder_(layout.job(job_)),
      sends_logs_(holdings.contains("logs")),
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
    std::string text(static_cast<std::size_t>(std::min(unsent, kMostAtOnce)), '\0');
    std::ifstream log(folder_ / name, std::ios::binary);
    text.resize(static_cast<std::size_t>(log.seekg(sent).read(text.data(), std::ssize(text)).gcount()));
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

std::optional<Json> FolderNews::all_news() {
  auto listed = host::list_folder(folder_);
  // A seal is written before its attempt's end, but a listing taken meanwhile may show only the later file.
  if (std::ranges::count(listed, records::kSealFile) == 0) listed.emplace_back(records::kSealFile);
  Strings names;
  Strings logs;
  auto files = Json::object();
  for (const auto& name : listed) {
    if (name.ends_with(".log")) logs.push_back(name);
    const auto stamp = name.ends_with(".log") ? std::nullopt : host::stamp_of(folder_ / name);
    if (!stamp) continue;
    if (stamps_[name] != *stamp) {
      const auto content = host::read_file(folder_ / name);
      if (!content) continue;
      files[name] = *content;
      stamps_[name] = *stamp;
    }
    names.push_back(name);
  }
  const auto has = [&](const std::string& name) { return std::ranges::count(names, name) > 0; };
  std::erase_if(stamps_, [&](const auto& entry) { return !has(entry.first); });
  if (sends_logs_) live_logs_ = logs;
  auto pieces = new_log_pieces();
  Strings open_logs;
  for (const auto& name : names) {
    const auto attempt = name.substr(0, name.find('.'));
    if (name.ends_with(".claim") && !has(attempt + ".end")) open_logs.push_back(attempt + ".log");
  }
  is_settled_ = !is_behind_ && open_logs.empty() && (has(records::kSealFile) || !has(records::kOrderFile));
  if (sends_logs_ && !is_behind_) live_logs_ = open_logs;
  const bool is_same = std::exchange(names_, names) == names && files.empty() && pieces.empty();
  if (std::exchange(has_told_, true) && is_same) return std::nullopt;
  return Json{{"job", job_},
              {"names", names},
              {"files", std::move(files)},
              {"logs", std::move(pieces)},
              {"is_behind", is_behind_},
              {"is_settled", is_settled_ && sends_logs_}};
}

}  // namespace stint::runner
