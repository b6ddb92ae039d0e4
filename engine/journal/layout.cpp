#include "engine/journal/layout.hpp"

#include <fmt/core.h>

#include <cstdint>

#include "base/paths.hpp"

namespace stint::journal {

namespace {

// FNV-1a. It is part of the stored format, which std::hash could not be.
std::uint32_t hash_of(std::string_view text) {
  std::uint32_t hash = 2166136261U;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 16777619U;
  return hash;
}

std::uint32_t folder_for(std::string_view name) {
  const auto hash = hash_of(name);
  return (hash ^ (hash >> 16U)) & 0xFFFU;
}

std::string name_for(std::string_view path) {
  return fmt::format("{:08x}.{}", hash_of(path), std::filesystem::path(path).filename().string().substr(0, 100));
}

}  // namespace

std::filesystem::path spread(std::string_view name) { return fmt::format("{:03x}/{}", folder_for(name), name); }

// These are made as one text, since each `/` between paths takes both apart again.
std::filesystem::path Layout::job(std::string_view name) const {
  return fmt::format("{}/jobs/{:03x}/{}", root.native(), folder_for(name), name);
}

std::filesystem::path Layout::entry(std::string_view name, int number) const {
  return attempt_file(name, number, kEntrySuffix.substr(1));
}

std::filesystem::path Layout::loose_file(std::string_view name, int attempt, std::string_view kind) const {
  return fmt::format("{}/pool/running/{:x}/{}.{}.{}", root.native(), folder_for(name) % 16, name, attempt, kind);
}

std::filesystem::path Layout::attempt_file(std::string_view name, int attempt, std::string_view kind) const {
  if (name == without_folder && (kind == "log" || kind == "cmd")) return loose_file(name, attempt, kind);
  return fmt::format("{}/jobs/{:03x}/{}/{}.{}", root.native(), folder_for(name), name, attempt, kind);
}

std::filesystem::path Layout::slot_log(const std::string& token) const {
  return fmt::format("{}/slots/{:03x}/{}.log", root.native(), folder_for(token.substr(0, token.find('_')) + ".log"),
                     token);
}

std::filesystem::path Layout::input(std::string_view file) const { return root / "inputs" / spread(name_for(file)); }

std::filesystem::path Layout::filled(std::string_view folder) const {
  return root / "filled" / spread(name_for(folder));
}

std::filesystem::path Aside::quarantined(std::string_view job, int attempt, const std::filesystem::path& file,
                                         const std::filesystem::path& work_dir) const {
  return quarantine() / spread(job) / std::to_string(attempt) /
         path_below(file, work_dir).value_or(file.relative_path());
}

}  // namespace stint::journal
