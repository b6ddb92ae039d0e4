#include "host/remote.hpp"

#include <map>

namespace stint::host {
namespace {

constexpr int kProtocol = 1;
constexpr std::string_view kFrameMark = "stint-says ";

Json json_of(const Command& command) {
  return {{"argv", command.argv},
          {"input", command.input},
          {"drop", command.drop},
          {"keep", command.keep},
          {"set", command.set},
          {"seconds", command.deadline ? std::chrono::ceil<std::chrono::seconds>(*command.deadline).count() : 0}};
}

Command command_of(const Json& json) {
  const std::chrono::seconds deadline(json.at("seconds").get<std::int64_t>());
  return {json.at("argv"), json.at("input"),
          json.at("drop"), json.at("keep"),
          json.at("set"),  deadline.count() > 0 ? std::optional<std::chrono::milliseconds>(deadline) : std::nullopt};
}

Json call_on(const char* name, const Path& path, Json with = {}) {
  return {{"do", name}, {"path", path.string()}, {"with", std::move(with)}};
}

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

}  // namespace

std::string frame(Json message) {
  return fmt::format("\n{}{}", kFrameMark, dump_document(std::move(message), kProtocol));
}

std::optional<Json> Frames::next() {
  constexpr std::size_t kMostChatter = 1000;
  for (auto end = buffer_.find('\n', start_); end != std::string::npos; end = buffer_.find('\n', start_)) {
    const auto line = std::string_view(buffer_).substr(start_, end - start_);
    start_ = end + 1;
    if (line.starts_with(kFrameMark))
      return load_document(line.substr(kFrameMark.size()), kProtocol, "a message of the link");
    if (!line.empty()) chatter.append(line).append("\n");
    chatter.erase(0, chatter.size() - std::min(chatter.size(), kMostChatter));
  }
  return std::nullopt;
}

Json serve_call(Host& host, const Json& call) {
  const std::string name = call.at("do");
  const Path path = call.at("path").get<std::string>();
  const auto& with = call.at("with");
  if (name == "run") {
    std::vector<Command> commands;
    for (const auto& command : with) commands.push_back(command_of(command));
    auto results = Json::array();
    for (const auto& result : host.run_commands(commands))
      results.push_back({result.status, result.timed_out, result.out, result.err});
    return results;
  }
  if (name == "count") return host.count_files(with);
  if (name == "start") return host.start_command(command_of(with), path);
  if (name == "alive") return or_null(host.is_alive(with.at(0), with.at(1)));
  if (name == "read") return or_null(host.read_file(path));
  if (name == "create") return host.create_file(path, with.get<std::string>());
  if (name == "list") return host.list_folder(path);
  if (name == "move") return host.move_aside(path, with.get<std::string>()).string();
  if (name == "link") return host.link_of(path);
  if (name == "glob") return host.glob_files(path, with);
  if (name == "tail") return host.read_tail(path, with);
  if (name == "stamp") {
    const auto stamp = host.stamp_of(path);
    return stamp ? Json{stamp->size, stamp->modified_ns, stamp->inode} : Json();
  }
  if (name == "write") {
    host.write_file(path, with.at(0).get<std::string>(), with.at(1) ? Durability::synced : Durability::cached);
    if (host.read_file(path) != with.at(0).get<std::string>())
      throw Failure("{} does not read back as it was written", path.string());
  } else if (name == "folder") {
    host.make_folder(path);
  } else if (name == "remove") {
    host.remove_file(path);
  } else {
    throw Failure("this stint-runner does not know the call {}. Use one of the same version as stint.", name);
  }
  return {};
}

Json call_to_run(const std::vector<Command>& commands) {
  auto list = Json::array();
  for (const auto& command : commands) list.push_back(json_of(command));
  return call_on("run", {}, std::move(list));
}

std::vector<CommandResult> results_in(const Json& answer) {
  std::vector<CommandResult> results;
  for (const auto& result : answer) results.push_back({result.at(0), result.at(1), result.at(2), result.at(3)});
  return results;
}

std::vector<CommandResult> RemoteHost::run_commands(const std::vector<Command>& commands) {
  return results_in(ask(call_to_run(commands)));
}

std::vector<std::int64_t> RemoteHost::count_files(const Strings& absolute_patterns) {
  return ask(call_on("count", {}, absolute_patterns));
}
std::string RemoteHost::start_command(const Command& command, const Path& log) {
  return ask(call_on("start", log, json_of(command)));
}

std::optional<bool> RemoteHost::is_alive(const std::string& process, const std::string& argument) {
  const auto answer = ask(call_on("alive", {}, Json::array({process, argument})));
  return answer.is_null() ? std::nullopt : std::optional(answer.get<bool>());
}

std::optional<std::string> RemoteHost::read_file(const Path& path) {
  const auto answer = ask(call_on("read", path));
  return answer.is_null() ? std::nullopt : std::optional(answer.get<std::string>());
}

std::optional<FileStamp> RemoteHost::stamp_of(const Path& path) {
  const auto answer = ask(call_on("stamp", path));
  return answer.is_null() ? std::nullopt : std::optional(FileStamp{answer.at(0), answer.at(1), answer.at(2)});
}

void RemoteHost::write_file(const Path& path, std::string_view content, Durability durability) {
  send(call_on("write", path, Json::array({content, durability == Durability::synced})));
}

bool RemoteHost::create_file(const Path& path, std::string_view content) {
  return ask(call_on("create", path, content));
}
void RemoteHost::make_folder(const Path& path) { send(call_on("folder", path)); }
Strings RemoteHost::list_folder(const Path& path) { return ask(call_on("list", path)); }
void RemoteHost::remove_file(const Path& path) { send(call_on("remove", path)); }
Path RemoteHost::move_aside(const Path& from, const Path& to) {
  return ask(call_on("move", from, to.string())).get<std::string>();
}
std::string RemoteHost::link_of(const Path& path) { return ask(call_on("link", path)); }
Strings RemoteHost::glob_files(const Path& base, const std::string& pattern) {
  return ask(call_on("glob", base, pattern));
}
std::string RemoteHost::read_tail(const Path& path, int lines) { return ask(call_on("tail", path, lines)); }

}  // namespace stint::host
