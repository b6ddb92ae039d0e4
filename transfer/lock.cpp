#include "transfer/lock.hpp"

#include <unistd.h>

#include <map>
#include <thread>

#include "base/error.hpp"
#include "host/process.hpp"

namespace stint::transfer {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kHeartbeat = 15s;
// Longer than NFS caches a file's time.
constexpr auto kSilenceOfTheDead = 120s;

// Names this host, user, boot and PID namespace. Process ids can be compared only within one such space.
std::string process_space() {
  std::error_code unknown;
  return sha256_of_text(host::host_name() + host::user_name() +
                        host::read_file("/proc/sys/kernel/random/boot_id").value_or("") +
                        std::filesystem::read_symlink("/proc/self/ns/pid", unknown).string())
      .substr(0, 12);
}

// A contender's file is named PURPOSE.SPACE.PID.START.RANDOM.
bool is_known_dead(const std::string& file) {
  const auto parts = split(leaf_of(file), '.');
  if (parts.size() != 5 || parts[1] != process_space()) return false;
  const auto pid = static_cast<pid_t>(parse_integer(parts[2]).value_or(0));
  return !host::is_alive({pid, parse_integer(parts[3]).value_or(0)});
}

// Watches the files of other contenders, and removes those of the dead.
class Rivals {
 public:
  Rivals(Folder& folder, std::string prefix) : folder_(folder), prefix_(std::move(prefix)) {}

  Strings alive_besides(const std::string& own) {
    Strings alive;
    for (const auto& file : names_in(folder_, kOwnFolder)) {
      if (!file.starts_with(prefix_) || file == own) continue;
      if (is_known_dead(file) || has_gone_silent(file)) {
        folder_.discard({file});
      } else {
        alive.push_back(file);
      }
    }
    return alive;
  }

 private:
  bool has_gone_silent(const std::string& file) {
    const auto mark = folder_.look_at(file).mark();
    auto& [last_mark, since] = seen_.try_emplace(file, mark, Clock::now()).first->second;
    if (std::exchange(last_mark, mark) != mark) since = Clock::now();
    return Clock::now() - since > kSilenceOfTheDead;
  }

  Folder& folder_;
  std::string prefix_;
  std::map<std::string, std::pair<std::uint64_t, Clock::time_point>> seen_;
};

}  // namespace

Lock::Lock(Folder& folder, const std::string& purpose) : folder_(folder) {
  const auto prefix = below(kOwnFolder, "lock-" + purpose + '.');
  const auto start = host::live_process(::getpid()).value_or(host::Process{}).start_ticks;
  Rivals rivals(folder, prefix);
  const auto begun = Clock::now();
  bool has_told = false;
  for (int longest_pause_ms = 50;;) {
    file_ = fmt::format("{}{}.{}.{}.{}", prefix, process_space(), ::getpid(), start, host::random_hex(8));
    folder.touch(file_);
    auto others = rivals.alive_besides(file_);
    if (others.empty()) break;
    folder.discard({file_});
    for (; !others.empty(); others = rivals.alive_besides(file_)) {
      if (Clock::now() - begun > 5s && !std::exchange(has_told, true))
        fmt::print(stderr, "stint: waiting for the stint that holds {}\n", folder.address(others[0]));
      longest_pause_ms = std::min(longest_pause_ms * 2, 3000);
      const auto pause = std::stoi(host::random_hex(4), nullptr, 16) % longest_pause_ms;
      std::this_thread::sleep_for(std::chrono::milliseconds(pause));
    }
  }
  heartbeat_.emplace(kHeartbeat, [this] {
    if (folder_.look_at(file_).kind == Kind::file) folder_.touch(file_);
  });
}

Lock::~Lock() {
  heartbeat_.reset();
  try {
    folder_.discard({file_});
  } catch (const std::exception&) {  // The next contender finds it dead.
  }
}

void Lock::confirm() {
  if (folder_.look_at(file_).kind != Kind::file)
    throw Failure("another stint has taken over {}. Run the same command again.", folder_.address(file_));
}

}  // namespace stint::transfer
