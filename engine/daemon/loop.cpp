#include "engine/daemon/loop.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <unistd.h>

#include <thread>

#include "engine/campaign/environment.hpp"
#include "engine/campaign/experiment_folder.hpp"
#include "engine/campaign/run_directory.hpp"
#include "engine/campaign/state_folder.hpp"
#include "engine/daemon/giving_way.hpp"
#include "host/machine.hpp"
#include "host/questions.hpp"

namespace stint::daemon {
namespace {

namespace asio = boost::asio;
using namespace std::chrono_literals;

constexpr auto kShortestPause = 5s;
constexpr Time kPatienceWithLinks = 60 * kSecond;

// An engine with its store. After any failure both are dropped, and made anew from what is on disk.
class Session {
 public:
  Session(std::unique_ptr<Campaign> campaign, const journal::Lease& lease, Links& links, const LoopOptions& options)
      : campaign_(std::move(campaign)), layout_(campaign_->layout), lease_(lease), links_(links), options_(options) {}

  template <class Use>
  auto with_engine(Use use) {
    std::size_t drops = 0;
    for (bool is_rebuilt = false;;) {
      try {
        return use(engine());
      } catch (const Restart&) {
        drop();
      } catch (const host::Unreachable&) {
        // It is as after a crash, and the next engine leaves that machine alone. Another may drop meanwhile.
        drop();
        if (++drops > links_.clusters().size()) throw;
      } catch (const store::Damaged&) {
        drop();
        if (std::exchange(is_rebuilt, true)) throw;
        set_database_aside();
      } catch (...) {
        drop();
        throw;
      }
    }
  }

  // A scratch purge goes by age, so it takes the campaign's oldest files first. If one is gone, drop the engine: the
  // next one restores from the second copy.
  void look_for_purge() {
    if (host::now() < next_look_) return;
    next_look_ = host::now() + campaign_->config.heartbeat_seconds * kSecond;
    std::vector files{layout_.runner(), layout_.id(), layout_.frozen(), layout_.control(), layout_.database()};
    if (!second_copy_.empty()) files.push_back(journal::Layout{second_copy_}.id());
    const auto is_there = [](const host::Path& file) {
      return host::stamp_of(file).value_or(host::FileStamp{}).size > 0;
    };
    if (!engine_ || std::ranges::all_of(files, is_there)) return;
    lease_.confirm();
    drop();
    second_copy_.clear();
    install_runner(layout_);
  }

 private:
  Engine& engine() {
    if (!engine_ || lease_.is_known_lost()) lease_.confirm();
    if (engine_) return *engine_;
    restore_own_files(layout_);
    if (frozen_source(layout_).revision != campaign_->workflow.source.revision) {
      campaign_ = frozen_campaign(layout_);
      links_.follow(*campaign_);
    }
    if (host::is_environment_replaced()) enter_environment(layout_);  // A reload may have changed it.
    write_merged_configuration(*campaign_);
    const auto folder = make_second_copy(layout_);
    auto& store = store_.emplace(layout_.database(), store::Store::Access::write);
    // A daemon that a person starts frees the retries that were held. Passes and restarts keep them.
    if (!options_.once && !has_begun_) store.put_fact("breaker", "");
    auto& engine = engine_.emplace(*campaign_, campaign_id(layout_),
                                   Ports{.host = links_.records(),
                                         .store = store,
                                         .now = host::now,
                                         .confirm_lease = [this] { lease_.confirm(); },
                                         .on_event = options_.on_event,
                                         .clusters = links_.clusters(),
                                         .is_lasting = !options_.once,
                                         .second_copy = folder,
                                         .awaits_release = options_.awaits_release},
                                   options_.max_redo.value_or(campaign_->config.max_redo));
    if (!folder.empty() && host::stamp_of(journal::Layout{folder}.id())) second_copy_ = folder;
    if (options_.resumes && !has_begun_) engine.resume();
    if (options_.tends_only) engine.tend_only();
    has_begun_ = true;
    return engine;
  }

  void drop() {
    engine_.reset();
    store_.reset();
  }

  void set_database_aside() {
    const auto file = layout_.database().string();
    for (const char* suffix : {"-journal", ""}) {
      if (host::stamp_of(file + suffix)) host::move_aside(file + suffix, file + suffix + ".damaged");
    }
  }

  std::unique_ptr<Campaign> campaign_;
  journal::Layout layout_;
  const journal::Lease& lease_;
  Links& links_;
  const LoopOptions& options_;
  bool has_begun_ = false;
  Time next_look_ = 0;
  host::Path second_copy_;  // Once it has been written.

  std::optional<store::Store> store_;
  std::optional<Engine> engine_;
};

class Loop {
 public:
  Loop(std::unique_ptr<Campaign> campaign, const journal::Lease& lease, Links& links, const LoopOptions& options)
      : longest_pause_(std::max(kShortestPause, std::chrono::seconds(campaign->config.poll_seconds))),
        layout_(campaign->layout),
        session_(std::move(campaign), lease, links, options),
        options_(options) {}

  Standing run() {
    signals_.add(SIGINT);
    signals_.add(SIGTERM);
    struct sigaction hang_up {};
    ::sigaction(SIGHUP, nullptr, &hang_up);
    if (hang_up.sa_handler != SIG_IGN) signals_.add(SIGHUP);  // Under nohup it must stay ignored.
    signals_.async_wait([this](const boost::system::error_code& /*error*/, int /*signal*/) { context_.stop(); });
    step_after(0ms);
    context_.run();
    return standing_;
  }

 private:
  void step_after(std::chrono::milliseconds delay) {
    timer_.expires_after(delay);
    timer_.async_wait([this](const boost::system::error_code& /*error*/) { step(); });
  }

  void step() {
    std::chrono::milliseconds rest{};
    bool must_stay = false;
    try {
      session_.look_for_purge();
      session_.with_engine([&](Engine& engine) {
        const GivingWay giving_way(engine, layout_, steps_waited_);
        standing_ = engine.step();
        rest = std::chrono::milliseconds(engine.rest());
        // Under scrontab, whatever a pass has started dies with it.
        must_stay = engine.has_local_runners() && !host::environment_value("SLURM_JOB_ID").empty();
      });
    } catch (const journal::LeaseLost&) {
      throw;
    } catch (const UserError& error) {
      session_.with_engine([&](Engine& engine) { engine.give_up(error.what()); });
      throw;
    } catch (const std::runtime_error& error) {
      // A full disk, or a file system that is away. Nothing unrecorded was submitted, so waiting loses nothing.
      if (options_.once) throw;
      if (pause_ == 0s) options_.on_alarm(fmt::format("paused until this passes: {}", error.what()));
      pause_ = std::clamp(pause_ * 2, kShortestPause, longest_pause_);  // Each try also asks Slurm.
      return step_after(pause_);
    }
    if (std::exchange(pause_, 0s) > 0s) options_.on_alarm("going on");
    if (standing_ != Standing::running || (options_.once && rest > 0ms && !must_stay)) return context_.stop();
    step_after(rest);
  }

  std::chrono::seconds longest_pause_;
  journal::Layout layout_;
  std::map<std::string, int> steps_waited_;  // By request.
  Session session_;
  const LoopOptions& options_;
  asio::io_context context_{1};
  asio::signal_set signals_{context_};
  asio::steady_timer timer_{context_};
  Standing standing_ = Standing::running;
  std::chrono::seconds pause_{};
};

bool is_unreadable(const journal::Layout& layout) {
  if (!host::stamp_of(layout.database())) return true;
  try {
    store::Store store(layout.database(), store::Store::Access::read);
    return store.fact("state").empty();
  } catch (const store::Damaged&) {
    return true;
  }
}

bool is_behind(const journal::Layout& layout) {
  return !host::list_folder(layout.inbox()).empty() || is_unreadable(layout);
}

}  // namespace

Standing run_loop(std::unique_ptr<Campaign> campaign, const journal::Lease& lease, Links& links,
                  const LoopOptions& options) {
  // Without this guard, fetching a remote job's log would recreate a run directory that the user has just deleted.
  host::before_making_folder = [layout = campaign->layout] {
    if (!std::filesystem::is_directory(layout.lease()))
      throw journal::LeaseLost("{} has been deleted, so its daemon stops.", layout.root.string());
  };
  return Loop(std::move(campaign), lease, links, options).run();
}

std::optional<journal::Answer> submit_request(const journal::Layout& layout, const journal::Request& request) {
  constexpr auto kPatience = 120s;
  host::LocalHost host;
  journal::Ledger ledger(host, layout);
  const auto name = ledger.put_request(request, host::now());
  std::optional<journal::Answer> answer;
  const auto is_answered = [&] {
    answer = ledger.answer(name);
    return answer && answer->is_final;
  };
  for (const auto until = std::chrono::steady_clock::now() + kPatience;
       !is_answered() && std::chrono::steady_clock::now() < until;) {
    if (const auto lease = journal::Lease::try_patiently(layout, is_answered)) {
      const LoopOptions options{.once = true, .tends_only = true};
      auto campaign = frozen_campaign(layout);
      const auto terminal = request.keeps_queued ? "" : host::terminal_path();
      Links links(*campaign,
                  request.keeps_queued ? remote::Logins::none
                  : terminal.empty()   ? remote::Logins::unattended
                                       : remote::Logins::any,
                  terminal);
      links.await(kPatienceWithLinks);
      Session session(std::move(campaign), *lease, links, options);
      while (
          session.with_engine([](Engine& engine) { return engine.step() == Standing::running && engine.has_more(); })) {
      }
      is_answered();
      break;
    }
    std::this_thread::sleep_for(30ms);
  }
  if (answer) host::remove_file(layout.answers() / name);
  return answer;
}

void catch_up(const journal::Layout& layout, bool may_log_in) {
  const bool logs_in =
      may_log_in && std::ranges::any_of(host::list_folder(layout.links()), [&](const std::string& name) {
        return !host::list_folder(layout.links() / name / "open").empty();
      });
  if (::access(layout.lease().c_str(), W_OK) != 0 || !(logs_in || is_behind(layout)) ||
      frozen_source(layout).run_dir != layout.root)
    return;
  // To tell that a daemon on another host is dead takes several heartbeats. Wait that long only if the database is
  // unreadable.
  const auto lease = is_unreadable(layout) && !journal::Lease::daemon(layout)
                         ? journal::Lease::try_patiently(layout, {})
                         : journal::Lease::try_briefly(layout);
  if (!lease) return;
  const LoopOptions options{.once = true};
  auto campaign = frozen_campaign(layout);
  Links links(*campaign, logs_in ? remote::Logins::unattended : remote::Logins::none, {});
  links.await(kPatienceWithLinks);
  links.fetch_logs();
  Session(std::move(campaign), *lease, links, options).with_engine([](Engine& engine) { engine.catch_up(); });
}

}  // namespace stint::daemon
