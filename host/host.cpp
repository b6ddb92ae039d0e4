#include "host/host.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/paths.hpp"
#include "host/process.hpp"

namespace stint::host {

std::vector<CommandResult> Host::run_commands(const std::vector<Command>& commands) {
  std::vector<CommandResult> results;
  for (const auto& command : commands) {
    if (!results.emplace_back(run_command(command)).ok()) break;
  }
  return results;
}

std::vector<std::int64_t> Host::count_files(const Strings& absolute_patterns) {
  std::vector<std::int64_t> counts;
  for (const auto& pattern : absolute_patterns)
    counts.push_back(std::ranges::count_if(glob_files("/", pattern),
                                           [&](const std::string& match) { return stamp_of(match).has_value(); }));
  return counts;
}

std::set<Path> links_above(Host& host, const Path& file, const Path& base) {
  std::set<Path> links;
  for (auto folder = file.parent_path(); !path_below(base, folder); folder = folder.parent_path()) {
    if (!host.link_of(folder).empty()) links.insert(folder);
  }
  return links;
}

std::vector<char> Host::create_files(const std::vector<FileText>& files) {
  std::vector<char> created;
  created.reserve(files.size());
  for (const auto& [path, content] : files) created.push_back(static_cast<char>(create_file(path, content)));
  return created;
}

std::string Host::read_part(const Path& path, std::int64_t from, std::int64_t most_bytes) {
  const auto text = read_file(path).value_or("");
  return text.substr(std::min(static_cast<std::size_t>(from), text.size()), static_cast<std::size_t>(most_bytes));
}

std::vector<std::int64_t> Host::join_files(const std::vector<Path>& parts, const Path& to) {
  std::string whole;
  std::vector<std::int64_t> sizes;
  for (const auto& part : parts) {
    const auto text = read_file(part).value_or("");
    sizes.push_back(std::ssize(text));
    whole += text;
  }
  write_file(to, whole, Durability::synced);
  return sizes;
}

std::int64_t Host::append_file(const Path& path, std::string_view content, Durability durability) {
  const auto before = read_file(path).value_or("");
  write_file(path, before + std::string(content), durability);
  return std::ssize(before);
}

void Host::replace_file(const Path& from, const Path& to) {
  if (const auto text = read_file(from)) write_file(to, *text, Durability::synced);
  remove_file(from);
}

std::string LocalHost::start_command(const Command& command, const Path& log) {
  children_.push_back(host::start_command(command, log, Session::own));
  return fmt::format("{}:{}", host_name(), children_.back());
}

std::optional<bool> LocalHost::is_alive(const std::string& process, const std::string& argument) {
  const auto parts = split(process, ':');
  if (parts.size() != 2 || parts[0] != host_name()) return std::nullopt;
  const auto pid = static_cast<pid_t>(parse_integer(parts[1]).value_or(0));
  const auto arguments = arguments_of(pid);
  // A process shows no arguments for a moment while it starts a program.
  return arguments.empty() ? live_process(pid).has_value() : std::ranges::count(arguments, argument) > 0;
}

bool LocalHost::reap_commands() {
  bool was_killed = false;
  std::erase_if(children_, [&](pid_t child) {
    const auto status = reap(child);
    was_killed = was_killed || status > 1;
    return status.has_value();
  });
  return was_killed;
}

}  // namespace stint::host
