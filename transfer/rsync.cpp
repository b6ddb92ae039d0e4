#include "transfer/rsync.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/paths.hpp"
#include "transfer/ssh.hpp"

namespace stint::transfer {
namespace {

constexpr int kSomeFailed = 23;
constexpr int kSomeVanished = 24;

bool is_full(std::string_view errors) {
  return contains(errors, "No space left") || contains(errors, "quota exceeded");
}

bool may_pass(const host::CommandResult& result) {
  if (contains(result.err, "Another instance of rrsync")) return true;
  if (is_lasting_refusal(result.err) || contains(result.err, "rrsync error")) return false;
  // A broken socket, a broken stream, a lost child, a signal, a silent peer, or the end of ssh.
  const int status = result.status;
  return status == 10 || status == 12 || status == 14 || status == 15 || status == 16 || status == 19 || status == 20 ||
         status == 30 || status == 35 || status > 128;
}

const char* remedy_for(const host::CommandResult& result) {
  if (is_full(result.err)) return "Make room there, and run the same command again.";
  if (contains(result.err, "invalid file mode 00"))
    return "That build of rsync fails on --delete-missing-args, which a host without a shell needs. Update it there.";
  return result.status == 2     ? "See that the login scripts there print nothing."
         : result.status == 127 ? "Install rsync 3.1 or later on both sides."
                                : "Mend that, and run the same command again.";
}

[[noreturn]] void fail(const RsyncCall& call, const host::CommandResult& result) {
  throw Failure("rsync ended with status {} on the way from {} to {}: {}\n{}", result.status, call.from,
                call.to.empty() ? "here" : call.to, trim(result.err).substr(0, 2000), remedy_for(result));
}

// The other host's rsync expands wildcards, even with -s. It takes a backslash as an escape only beside one.
std::string as_argument(const std::string& address) {
  const auto colon = end_of_host(address);
  if (!colon || address.find_first_of("*?[", *colon) == std::string::npos) return address + '/';
  auto escaped = address.substr(0, *colon);
  for (const char c : address.substr(*colon)) {
    if (c == '\\' || c == '*' || c == '?' || c == '[') escaped += '\\';
    escaped += c;
  }
  return escaped + '/';
}

host::Command command_for(const RsyncCall& call) {
  host::Command command{.argv = {"rsync", "--from0", "--files-from=-", "--no-implied-dirs"},
                        .drop = {"RSYNC_"},
                        .set = {"LC_ALL=C", "TZ=UTC"}};
  auto& argv = command.argv;
  argv.insert(argv.end(), call.options.begin(), call.options.end());
  if (call.bytes_per_second > 0)
    argv.push_back(fmt::format("--bwlimit={}", std::clamp<std::int64_t>(call.bytes_per_second / 1024, 1, INT32_MAX)));
  if (call.on_progress) argv.insert(argv.end(), {"--info=progress2", "--outbuf=N"});
  if (call.ssh != nullptr) {
    for (auto& option : call.ssh->rsync_options()) argv.push_back(std::move(option));
  }
  argv.push_back(as_argument(call.from));
  // With a list of names rsync wants a destination, even where it writes nothing.
  if (call.to.empty()) argv.emplace_back("--list-only");
  argv.push_back(call.to.empty() ? "./" : as_argument(call.to));
  // Without the ./ rsync drops a name that starts with # or ; as a comment, and breaks off if all names are missing.
  for (const auto& name : call.names) command.input.append("./").append(name).push_back('\0');
  return command;
}

// Takes the whole records off `output`. Each starts with a carriage return and a count of bytes, with commas.
void report_progress(std::string& output, const std::function<void(std::int64_t)>& on_progress) {
  const auto end = output.rfind('%');
  if (end == std::string::npos) return;
  const auto start = output.rfind('\r', end) + 1;
  const auto fields = words(std::string_view(output).substr(start, end - start));
  if (!fields.empty()) {
    if (const auto bytes = parse_integer(replace_all(fields[0], ",", ""))) on_progress(*bytes);
  }
  output.erase(0, end + 1);
}

}  // namespace

host::CommandResult rsync(const RsyncCall& call) {
  const auto command = command_for(call);
  bool is_retry = false;
  const auto run = [&] {
    if (std::exchange(is_retry, true) && call.before_retry) call.before_retry();
    const auto turn = call.ssh != nullptr ? call.ssh->take_turn() : std::unique_lock<std::mutex>();
    std::string output;
    auto result = host::stream_command(command, [&](std::string_view piece) {
      output += piece;
      if (call.on_progress) report_progress(output, call.on_progress);
    });
    result.out = std::move(output);
    return result;
  };
  auto result = with_retries(run, may_pass);
  const bool only_some_failed = result.status == kSomeFailed || result.status == kSomeVanished;
  if (!result.ok() && (!only_some_failed || is_full(result.err))) fail(call, result);
  return result;
}

void rsync_all(const RsyncCall& call) {
  if (const auto result = rsync(call); !result.ok()) fail(call, result);
}

}  // namespace stint::transfer
