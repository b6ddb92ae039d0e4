#include "engine/runner/calls/agent.hpp"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <mutex>
#include <set>
#include <thread>

#include "engine/journal/codec.hpp"
#include "engine/journal/ledger.hpp"
#include "engine/journal/packing.hpp"
#include "engine/runner/calls/folder_news.hpp"
#include "host/remote.hpp"
#include "host/ticker.hpp"

namespace stint::runner {
namespace {

constexpr Time kInboxTick = 200;
constexpr Time kLogTick = 2 * kSecond;
// Longer than any command may take.
constexpr Time kLongestStep = 70 * kSecond;

// The daemon's earlier session may still be at work here, with calls that it has given up on. Only the newest acts.
class Turn : public host::LocalHost {
 public:
  explicit Turn(const journal::Layout& layout) : holder_(layout.root / "session"), busy_(layout.root / "busy") {}

  void take() {
    host::write_file(holder_, own_);
    for (const auto until = host::now() + kLongestStep; host::now() < until;
         std::this_thread::sleep_for(std::chrono::milliseconds(100))) {
      const auto other = words(host::read_file(busy_).value_or(""));
      if (other.empty() || is_alive(other[0], "serve") == false) break;
      moved = host::now();
    }
    host::remove_file(busy_);
  }

  void confirm() {
    moved = host::now();
    if (is_cut_off || host::read_file(holder_) != own_) throw Failure("a newer session has taken over");
  }

  host::CommandResult run_command(const host::Command& command) override {
    confirm();
    return host::run_command(command);
  }

  std::vector<host::CommandResult> run_commands(const std::vector<host::Command>& commands) override {
    confirm();
    const bool submits =
        std::ranges::any_of(commands, [](const host::Command& command) { return !command.input.empty(); });
    if (!submits) return Host::run_commands(commands);
    host::write_file(busy_, own_, host::Durability::cached);
    const std::unique_ptr<const host::Path, void (*)(const host::Path*)> remover(
        &busy_, [](const host::Path* file) { ::unlink(file->c_str()); });
    return Host::run_commands(commands);
  }

  std::atomic<Time> moved = host::now();
  std::atomic<bool> is_cut_off = false;

 private:
  host::Path holder_;
  host::Path busy_;
  std::string own_ = fmt::format("{}:{} {}", host::host_name(), ::getpid(), host::random_hex(12));
};

class Agent {
 public:
  explicit Agent(const journal::Layout& layout) : layout_(layout), turn_(layout), ledger_(turn_, layout) {}

  void run() {
    say({{"hello", true}});
    // The pulse stops if the main thread is stuck, so the daemon notices a hung file system too.
    const host::Ticker pulse(std::chrono::milliseconds(kSecond), [this] {
      if (is_visited_ || host::now() - turn_.moved < kLongestStep) say(Json::object());
    });
    try {
      while (read_calls()) {
        turn_.moved = host::now();
        if (has_begun_) send_news();
      }
    } catch (const UserError& error) {
      say({{"refusal", error.what()}});
    } catch (const std::exception& error) {
      say({{"broken", error.what()}});
    }
  }

 private:
  void say(Json message) {
    const auto bytes = host::frame(std::move(message));
    const std::scoped_lock lock(output_);
    std::fwrite(bytes.data(), 1, bytes.size(), stdout);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) turn_.is_cut_off = true;
  }

  void tell(Json news) { say({{"news", std::move(news)}}); }

  bool read_calls() {
    pollfd input{STDIN_FILENO, POLLIN, 0};
    if (::poll(&input, 1, kInboxTick) <= 0) return true;
    std::array<char, 65536> buffer{};
    const auto count = ::read(STDIN_FILENO, buffer.data(), buffer.size());
    if (count <= 0) return false;
    frames_.add({buffer.data(), static_cast<std::size_t>(count)});
    while (const auto call = frames_.next()) carry_out(*call);
    return true;
  }

  void carry_out(const Json& call) {
    const std::string name = call.at("do");
    if (name == "forget") return ledger_.remove_note(call.at("note"));
    Json news{{"answer", nullptr}};
    if (name == "visit" || is_visited_) {
      host::LocalHost host;
      if (is_visited_.exchange(true)) news["answer"] = host::serve_call(host, call);
      return tell(std::move(news));
    }
    name == "begin" ? begin(call) : turn_.confirm();
    if (name == "begin" || name == "look") {
      send_notes();
      for (auto next = watched_.begin(); next != watched_.end();)
        send_folder(std::string(next++->first), name == "begin");
    } else if (name == "append") {
      append(call);
    } else if (name == "put_back") {
      ledger_.put_back({call.at("watch").at("job"), call.at("entries")});
    } else if (name == "pack") {
      std::vector<journal::Finished> jobs;
      for (const auto& job : call.at("jobs")) {
        if (auto finished = read_finished(ledger_, job)) jobs.push_back(std::move(*finished));
      }
      pack_records(turn_, ledger_, std::move(jobs), call.at("live_slots"));
    } else {
      news["answer"] = host::serve_call(turn_, call);
    }
    if (call.contains("watch")) {
      const std::string job = call["watch"].at("job");
      const bool is_new = watched_.try_emplace(job, ledger_, call["watch"]).second;
      if (auto folder = news_of(job, is_new)) news["folder"] = std::move(*folder);
    }
    tell(std::move(news));
  }

  // After a purge, the entry would take a number that the daemon knows as another. It then puts the others back.
  void append(const Json& call) {
    const std::string job = call.at("watch").at("job");
    if (ledger_.read(job).entries >= call.at("watch").at("entries"))
      ledger_.append(job, journal::decode<journal::Entry>(call.at("entry").get<std::string>(), "the daemon's entry"));
  }

  void begin(const Json& call) {
    const std::string id = call.at("id");
    if (call.at("is_known") && !host::stamp_of(layout_.id()) && !std::filesystem::is_directory(layout_.jobs()))
      throw UserError(
          "the campaign's records in {} are gone. Bring that folder back, or start anew in another run directory.",
          layout_.root.string());
    ledger_.claim_folder(id);
    turn_.take();
    for (const auto& holdings : call.at("jobs")) watched_.try_emplace(holdings.at("job"), ledger_, holdings);
    has_begun_ = true;
  }

  std::optional<Json> news_of(const std::string& job, bool has_runner_ended) {
    turn_.moved = host::now();
    const auto found = watched_.find(job);
    if (found == watched_.end()) return FolderNews(ledger_, {{"job", job}}).all_news(true);
    auto news = found->second.all_news(has_runner_ended);
    if (found->second.is_settled()) watched_.erase(found);
    return news;
  }

  void send_folder(const std::string& job, bool has_runner_ended) {
    if (auto folder = news_of(job, has_runner_ended)) tell({{"folder", std::move(*folder)}});
  }

  void send_notes() {
    std::set<std::string> present;
    for (const auto& name : host::list_folder(layout_.inbox())) {
      present.insert(name);
      const auto text = sent_notes_.contains(name) ? std::nullopt : host::read_file(layout_.inbox() / name);
      if (!text) continue;
      if (const auto note = journal::read_note(*text); !note.job.empty()) send_folder(note.job, note.is_last);
      tell({{"note", name}, {"text", *text}});
    }
    sent_notes_ = std::move(present);
  }

  void send_news() {
    const auto now = host::now();
    if (now < next_inbox_) return;
    next_inbox_ = now + kInboxTick / 2;
    send_notes();
    turn_.reap_commands();
    const bool is_due = now >= next_logs_;
    if (is_due) next_logs_ = now + kLogTick;
    if (is_due) turn_.confirm();
    if (is_due && !host::stamp_of(layout_.runner()))
      throw Failure("a purge has taken stint-runner, so a new session puts it back");
    for (auto& [job, folder] : watched_) {
      if (auto logs = is_due || folder.is_behind() ? folder.log_news() : std::nullopt)
        tell({{"folder", std::move(*logs)}});
    }
  }

  journal::Layout layout_;
  Turn turn_;
  journal::Ledger ledger_;
  host::Frames frames_;
  std::mutex output_;
  std::map<std::string, FolderNews> watched_;
  std::set<std::string> sent_notes_;
  bool has_begun_ = false;
  std::atomic<bool> is_visited_ = false;  // By a user's command, which may take hours.
  Time next_inbox_ = 0;
  Time next_logs_ = 0;
};

}  // namespace

void serve_daemon(const journal::Layout& layout) {
  // It must outlive its link for as long as an sbatch runs, so that the next session waits for that.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGHUP, SIG_IGN);
  Agent(layout).run();
}

}  // namespace stint::runner
