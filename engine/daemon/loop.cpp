#include "engine/daemon/loop.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <unistd.h>

#include "engine/daemon/run_directory.hpp"
#include "host/machine.hpp"

namespace stint::daemon {
namespace {

namespace asio = boost::asio;
using namespace std::chrono_literals;

// Parallel file systems send no word of changes, so the inbox is listed this often.
constexpr auto kTick = 200ms;
constexpr auto kShortestPause = 5s;

// An engine with its store. After any failure both are dropped, and made anew from what is on disk.
class Session {
 public:
  Session(const Campaign& campaign, const records::Lease& lease, const LoopOptions& options)
      : campaign_(campaign), lease_(lease), options_(options) {}

  template <class Use>
  auto with_engine(Use use) {
    for (bool is_rebuilt = false;; is_rebuilt = true) {
      try {
        return use(engine());
      } catch (const store::Damaged&) {
        drop();
        if (is_rebuilt) throw;
        set_database_aside();
      } catch (...) {
        drop();
        throw;
      }
    }
  }

 private:
  Engine& engine() {
    if (!engine_ || lease_.is_known_lost()) lease_.confirm();
    if (engine_) return *engine_;
    auto& store = store_.emplace(campaign_.layout.database(), store::Store::Access::write);
    // A daemon that a person starts frees the retries that were held. Passes and restarts keep them.
    if (!options_.once && !std::exchange(has_freed_retries_, true)) store.put_fact("breaker", "");
    return engine_.emplace(campaign_, campaign_id(campaign_.layout),
                           Surroundings{host_, store, host::now, [this] { lease_.confirm(); }, options_.on_event},
                           options_.max_redo.value_or(campaign_.config.max_redo));
  }

  void drop() {
    engine_.reset();
    store_.reset();
  }

  void set_database_aside() {
    const auto file = campaign_.layout.database().string();
    for (const char* suffix : {"-journal", ""}) {
      if (host::stamp_of(file + suffix)) host::move_aside(file + suffix, file + suffix + ".damaged");
    }
  }

  const Campaign& campaign_;
  const records::Lease& lease_;
  const LoopOptions& options_;
  bool has_freed_retries_ = false;
  host::LocalHost host_;
  std::optional<store::Store> store_;
  std::optional<Engine> engine_;
};

class Loop {
 public:
  Loop(const Campaign& campaign, const records::Lease& lease, const LoopOptions& options)
      : session_(campaign, lease, options),
        options_(options),
        longest_pause_(std::max(kShortestPause, std::chrono::seconds(campaign.config.poll_seconds))) {}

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
    bool has_more = false;
    bool must_stay = false;
    try {
      session_.with_engine([&](Engine& engine) {
        standing_ = engine.step();
        has_more = engine.has_more();
        // Under scrontab, whatever a pass has started dies with it.
        must_stay = engine.has_local_runners() && !host::environment_value("SLURM_JOB_ID").empty();
      });
    } catch (const UserError&) {
      throw;
    } catch (const std::runtime_error& error) {
      // A full disk, or a file system that is away. Nothing unrecorded was submitted, so waiting loses nothing.
      if (options_.once) throw;
      if (pause_ == 0s) options_.on_alarm(fmt::format("paused until this passes: {}", error.what()));
      pause_ = std::clamp(pause_ * 2, kShortestPause, longest_pause_);  // Each try also asks Slurm.
      return step_after(pause_);
    }
    if (std::exchange(pause_, 0s) > 0s) options_.on_alarm("going on");
    if (standing_ != Standing::running || (options_.once && !has_more && !must_stay)) return context_.stop();
    step_after(has_more ? 0ms : kTick);
  }

  Session session_;
  const LoopOptions& options_;
  std::chrono::seconds longest_pause_;
  asio::io_context context_{1};
  asio::signal_set signals_{context_};
  asio::steady_timer timer_{context_};
  Standing standing_ = Standing::running;
  std::chrono::seconds pause_{};
};

bool is_behind(const records::Layout& layout) {
  if (!host::list_folder(layout.inbox()).empty() || !host::stamp_of(layout.database())) return true;
  try {
    return store::Store(layout.database(), store::Store::Access::read).fact("state").empty();
  } catch (const store::Damaged&) {
    return true;
  }
}

}  // namespace

Standing run_loop(const Campaign& campaign, const records::Lease& lease, const LoopOptions& options) {
  return Loop(campaign, lease, options).run();
}

void catch_up(const records::Layout& layout) {
  if (::access(layout.lease().c_str(), W_OK) != 0 || !is_behind(layout) || frozen_source(layout).run_dir != layout.root)
    return;
  const auto lease = records::Lease::try_briefly(layout);
  if (!lease) return;
  const auto campaign = frozen_campaign(layout);
  const LoopOptions options{.once = true};
  Session(*campaign, *lease, options).with_engine([](Engine& engine) { engine.catch_up(); });
}

}  // namespace stint::daemon
