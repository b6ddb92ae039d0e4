// The commands that show jobs and what happened to them.
#include <thread>

#include "engine/cli/commands.hpp"
#include "engine/cli/run_arguments.hpp"
#include "engine/cli/terminal.hpp"
#include "engine/journal/ledger.hpp"
#include "engine/report/jobs.hpp"

namespace stint::cli {
namespace {

constexpr std::chrono::milliseconds kFollowPause{500};

struct JobArguments : SelectionArguments {
  std::string job;
  std::optional<int> number;
  bool follows = false;
  bool wants_script = false;
};

int jobs(const JobArguments& arguments) {
  OpenRun run(arguments.run);
  std::vector<report::JobReport> found;
  const auto chosen = select(run.progress(), arguments.selection);
  // The daemon cannot commit during a transaction, so each is short.
  constexpr std::size_t kAtOnce = 2000;
  while (found.size() < chosen.size()) {
    run.store().read_together([&] {
      for (const auto job : std::span(chosen).subspan(found.size(), std::min(kAtOnce, chosen.size() - found.size())))
        found.push_back(read_job(run.store(), run.progress(), job));
    });
  }
  auto json = Json::array();
  for (const auto& job : arguments.as_json ? std::span(found) : std::span<report::JobReport>())
    json.push_back(job_json(job, run.layout));
  print_now(arguments.as_json ? dump_output(json) : jobs_text(found));
  return kDone;
}

int why(const JobArguments& arguments) {
  OpenRun run(arguments.run);
  const auto found = run.why(report::job_named(run.graph(), arguments.job), true);
  print_now(arguments.as_json ? dump_output(why_json(found)) : why_text(found));
  return kDone;
}

class LogPrinter {
 public:
  LogPrinter(OpenRun& run, const JobArguments& arguments)
      : run_(run),
        arguments_(arguments),
        job_(run.graph().name(report::job_named(run.graph(), arguments.job))),
        ledger_(host_, run.layout) {}

  void print() {
    if (!host::list_folder(run_.layout.links()).empty()) run_.store();  // It fetches what is new there.
    // The database also knows the attempts of a campaign that has yet to be upgraded.
    auto count = std::ssize(ledger_.read(job_).attempts);
    if (count == 0) count = std::ssize(run_.store().attempts(job_));
    if (count == 0 && !arguments_.follows)
      throw Failure("{} has not started, so it has no log yet. `stint why` says what it waits for.", job_);
    attempt_ = arguments_.number.value_or(std::max(static_cast<int>(count), 1));
    if (attempt_ > count && !arguments_.follows)
      throw UserError("{} has had {}. Give --attempt a number up to that.", job_, count_of(count, "attempt"));
    if (arguments_.follows) return follow();
    if (is_behind()) fmt::print(stderr, "stint: warning: the end of this log has not been fetched yet.\n");
    if (arguments_.as_json)
      return print_now(dump_output(
          as_json(ledger_.read_part(job_, attempt_, kind(), 0, ledger_.size_of(job_, attempt_, kind()).value_or(0)))));
    if (!ledger_.size_of(job_, attempt_, kind()) && arguments_.wants_script)
      throw Failure("attempt {} of {} has left no script.", attempt_, job_);
    fmt::print(stderr, "stint: attempt {} of {}{}\n", attempt_, count, place());
    const auto extras = run_.layout.extras(job_, attempt_);
    if (const auto names = host::list_folder(extras); !names.empty())
      fmt::print(stderr, "stint: {} has {}, such as {}\n", extras.string(), count_of(std::ssize(names), "more file"),
                 names[0]);
    print_news();
  }

 private:
  [[nodiscard]] std::string_view kind() const { return arguments_.wants_script ? "cmd" : "log"; }
  [[nodiscard]] host::Path file() const { return run_.layout.attempt_file(job_, attempt_, kind()); }
  [[nodiscard]] std::string place() const { return host::stamp_of(file()) ? ", in " + file().string() : ""; }
  [[nodiscard]] bool is_behind() const { return host::stamp_of(run_.layout.logs_behind(job_)).has_value(); }
  [[nodiscard]] Json as_json(const std::string& text) const {
    return {{"job", job_}, {"attempt", attempt_}, {"log", file().string()}, {"text", text}};
  }

  // The file is opened anew each time, which is when a network file system looks for more.
  void print_news() {
    constexpr std::int64_t kPiece = 1 << 18;
    for (std::string text; !(text = ledger_.read_part(job_, attempt_, kind(), printed_, kPiece)).empty();) {
      printed_ += std::ssize(text);
      print_now(arguments_.as_json ? dump_line(as_json(text)) : text);
    }
  }

  bool will_not_run() {
    run_.refresh();
    const auto state = run_.store().job(job_).state;
    const auto campaign = run_.store().fact("state");
    return state == "completed" || state == "failed" || state == "skipped" || campaign == "failed";
  }

  void follow() {
    run_.require_upgraded();
    for (int announced = 0;; std::this_thread::sleep_for(kFollowPause)) {
      const bool is_over = will_not_run();
      const auto attempts = ledger_.read(job_).attempts;
      for (; attempt_ <= std::ssize(attempts); ++attempt_, printed_ = 0) {
        if (std::exchange(announced, attempt_) != attempt_)
          fmt::print(stderr, "stint: attempt {}{}\n", attempt_, place());
        const bool has_more = is_behind();
        print_news();
        if (has_more || !attempts[static_cast<std::size_t>(attempt_ - 1)].ending) break;
        if (arguments_.number) return;
      }
      if (is_over && attempt_ > std::ssize(attempts)) return;
    }
  }

  OpenRun& run_;
  const JobArguments& arguments_;
  std::string job_;
  host::LocalHost host_;
  journal::Ledger ledger_;
  int attempt_ = 1;
  std::int64_t printed_ = 0;
};

int logs(const JobArguments& arguments) {
  OpenRun run(arguments.run);
  LogPrinter(run, arguments).print();
  return kDone;
}

// Gathered first, since the daemon cannot write while a query waits for a slow reader.
std::vector<store::Event> events_after(store::Store& store, std::int64_t& seen, const std::set<std::string>& jobs) {
  std::vector<store::Event> events;
  store.for_each_event(seen, [&](const store::Event& event) {
    seen = event.id;
    if (jobs.empty() || jobs.contains(event.job)) events.push_back(event);
  });
  return events;
}

int events(const JobArguments& arguments) {
  OpenRun run(arguments.run);
  std::set<std::string> names;
  if (!arguments.selection.is_empty()) {
    for (const auto job : select(run.progress(), arguments.selection)) names.insert(run.graph().name(job));
  }
  std::int64_t seen = arguments.number && names.empty() ? run.store().last_event_id() - *arguments.number : 0;
  for (auto most = static_cast<std::size_t>(arguments.number.value_or(-1));; most = SIZE_MAX, run.refresh()) {
    const auto state = run.store().fact("state");
    const auto found = events_after(run.store(), seen, names);
    auto list = Json::array();
    for (const auto& event : std::span(found).last(std::min(found.size(), most))) {
      if (!arguments.as_json)
        fmt::print("{} {}{}{}\n", local_time(event.time), event.job, event.job.empty() ? "" : " ",
                   printable(event.text));
      if (!arguments.as_json) continue;
      list.push_back({{"id", event.id},
                      {"time", iso_time(event.time)},
                      {"kind", event.kind},
                      {"job", event.job.empty() ? Json() : Json(event.job)},
                      {"text", event.text}});
    }
    std::string lines;
    for (const auto& each : list) lines += dump_line(each);
    print_now(arguments.as_json && !arguments.follows ? dump_output(list) : lines);
    if (!arguments.follows || (state != "running" && state != "stopped")) return kDone;
    std::this_thread::sleep_for(kFollowPause);
  }
}

}  // namespace

void add_job_commands(Command& stint) {
  auto command = stint.add("jobs", "List a campaign's jobs and their attempts",
                           "Example: stint jobs decadal-run --member fc0 --state failed");
  command.does<JobArguments>(jobs).add_to(command);

  const auto add_for_job = [&](const char* name, const char* summary, const char* more, auto work) -> JobArguments& {
    command = stint.add(name, summary, more);
    auto& arguments = command.does<JobArguments>(work);
    command.argument("RUN", arguments.run, "The run directory")
        .argument("JOB", arguments.job, "A job's name")
        .json_flag(arguments.as_json);
    return arguments;
  };
  add_for_job("why", "Say why a job is not running, down to the root cause",
              "Example: stint why decadal-run 19601101_fc0_STORE", why);
  auto& reading = add_for_job("logs", "Print a job's output and errors",
                              "Example: stint logs decadal-run 19601101_fc0_2_ATM -f", logs);
  command.number("--attempt", reading.number, 1, "Which attempt, from 1 (default: the last)")
      .flag("-f,--follow", reading.follows, "Go on, through its retries, until the job ends")
      .flag("--script", reading.wants_script, "Print the script that the attempt ran instead")
      .exclusive("--script", "--follow");

  command =
      stint.add("events", "Print what has happened in a campaign", "Example: stint events decadal-run --last 20 -f");
  auto& listing = command.does<JobArguments>(events);
  listing.add_to(command);
  command.number("--last", listing.number, 0, "Only the last N")
      .flag("-f,--follow", listing.follows, "Go on until the campaign ends");
}

}  // namespace stint::cli
