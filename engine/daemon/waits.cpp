#include "engine/daemon/waits.hpp"

#include "engine/campaign/branches.hpp"
#include "engine/remote/cluster.hpp"
#include "host/descriptor.hpp"
#include "transfer/sha256.hpp"

namespace stint::daemon {

std::string Waits::note_of(const Waiting& waiting) {
  return fmt::format("waits for {}{}", waiting.what, waiting.since ? ", since " + local_time(*waiting.since) : "");
}

Waits::Waiting& Waits::waiting_of(JobId job) {
  const auto [known, is_new] = waiting_.try_emplace(job);
  if (is_new) {
    workflow::Diagnostics diagnostics;
    workflow::Scope scope(table_.campaign.workflow, table_.graph.place(job), diagnostics);
    known->second = {read_wait_for(scope).value_or(workflow::WaitFor{}), read_job_files(scope).work_dir,
                     read_branch(scope)};
    if (diagnostics.has_errors())
      known->second.error =
          fmt::format("{}: {}", to_string(diagnostics.all().back().where), diagnostics.all().back().message);
  }
  return known->second;
}

std::string Waits::look_for_file(JobId job, Waiting& waiting) {
  // A file whose time is this old is not being written, whatever the two clocks differ by.
  constexpr Time kLongAgo = 600 * kSecond;
  const auto& glob = waiting.rule.file;
  auto& host = table_.sites.host_of(job);
  const auto shown = (waiting.work_dir / glob).lexically_normal().string();
  Strings paths;
  std::string stamps;
  Time newest = 0;
  for (const auto& match : host.glob_files(waiting.work_dir, glob)) {
    const auto stamp = host.stamp_of(waiting.work_dir / match);
    if (!stamp) continue;
    paths.push_back(waiting.work_dir / match);
    stamps += fmt::format("{} {} {} ", match, stamp->size, stamp->modified_ns);
    newest = std::max(newest, stamp->modified_ns / 1'000'000);
  }
  const auto growing_since = std::exchange(waiting.growing_since, {});
  if (paths.empty()) return "the file " + shown;

  // It is kept in the store, so that separate --once passes can add up to it.
  const Time now = table_.ports.now();
  const auto fact = "still:" + table_.graph.name(job);
  const auto seen = words(table_.ports.store.fact(fact));
  const auto signature = transfer::sha256_of_text(stamps).substr(0, 16);
  const Time since = seen.size() == 2 && seen[0] == signature ? parse_integer(seen[1]).value_or(now) : now;
  table_.ports.store.put_fact(fact, fmt::format("{} {}", signature, since));
  if (now - since < waiting.rule.still && now - newest < waiting.rule.still + kLongAgo) {
    waiting.next_look = std::min(waiting.next_look, since + waiting.rule.still);
    waiting.growing_since = growing_since.value_or(now);
    return shown + " to stop growing";
  }
  const auto runner = table_.campaign.sites[table_.campaign.site_of(job)].layout.runner();
  for (const auto& path : paths) {
    const auto result = host.run_command({.argv = {runner, "defect", path}});
    if (!result.ok() || !result.out.empty())
      return fmt::format("{} to be whole ({})", path, trim(result.ok() ? result.out : result.err));
  }
  table_.ports.store.put_fact(fact, "");
  return {};
}

// It runs beside the daemon, and leaves its status in a file.
std::string Waits::ask_command(JobId job, Waiting& waiting) {
  constexpr int kMostCommands = 8;
  constexpr const char* kAsk =
      R"sh(mkdir -p "$2" && cd "$2" && timeout 600 bash -c "$1" >"$0.log" 2>&1 </dev/null; echo $? >"$0.new" && mv "$0.new" "$0")sh";
  auto& host = table_.sites.host_of(job);
  const auto file = table_.campaign.sites[table_.campaign.site_of(job)].layout.look(table_.graph.name(job));
  const auto log = file.string() + ".log";
  const auto what = fmt::format("`{}` to exit 0", waiting.rule.command);
  const auto soon = [&] {
    waiting.next_look = table_.ports.now() + kSecond / 4;
    return waiting.what.starts_with(what) ? waiting.what : what;
  };
  if (waiting.asking.empty()) {
    if (asking_ >= kMostCommands) return soon();
    host.make_folder(file.parent_path());
    host.remove_file(file);
    const host::Command command{.argv = {"/bin/bash", "-c", kAsk, file, waiting.rule.command, waiting.work_dir},
                                .deadline = std::nullopt};
    if (table_.ports.is_lasting) {
      waiting.asking = host.start_command(command, "/dev/null");
      ++asking_;
      return soon();
    }
    host.run_command(command);
  } else if (!host.stamp_of(file) && host.is_alive(waiting.asking, file).value_or(false)) {
    return soon();
  }
  waiting.asking.clear();
  const auto status = parse_integer(trim(host.read_file(file).value_or("")));
  const auto said = host.read_tail(log, 1);
  host.remove_file(file);
  host.remove_file(log);
  if (status == 126 || status == 127)
    throw UserError("its WAIT_FOR.COMMAND cannot be run: {}. Mend it, and `stint retry` the job.", said);
  return status == 0             ? ""
         : status && status != 1 ? fmt::format("{} (it exits {}: {:.200})", what, *status, said)
                                 : what;
}

void Waits::look_for(JobId job, Waiting& waiting) {
  const auto& rule = waiting.rule;
  const Time now = table_.ports.now();
  if (!waiting.error.empty()) throw UserError("{}", waiting.error);
  if (rule.time && now < *rule.time) {
    waiting.next_look = *rule.time;
    waiting.what = fmt::format("the time {}", local_time(*rule.time));
    return;
  }
  if (!waiting.since) {
    table_.refresh(job);
    if (table_.state.let_through.contains(job) || !table_.state.is_ready(job)) return;
    waiting.since = table_.ledger.read(table_.graph.name(job)).awaited_since.value_or(now);
    if (waiting.since == now && !(rule.file.empty() && rule.command.empty())) table_.append(job, journal::Awaited{now});
  }
  const Time since = waiting.since.value_or(now);
  waiting.next_look =
      now + std::clamp<Time>((now - since) / 10, kSecond, table_.campaign.config.poll_seconds * kSecond);
  std::string what;
  try {
    if (!rule.file.empty() && !(waiting.has_file && !waiting.asking.empty())) what = look_for_file(job, waiting);
    waiting.has_file = what.empty();
    if (what.empty() && !rule.command.empty()) what = ask_command(job, waiting);
    if (const auto& branch = waiting.branch;
        what.empty() && branch && look_up_branch(table_.campaign, *branch).digest.empty())
      what = fmt::format("{} in {} to complete", branch->job, branch->run.string());
  } catch (const host::SystemFailure& error) {  // Such as a folder that may not be entered. Other jobs go on.
    what = fmt::format("a look to succeed ({})", error.what());
  } catch (const std::filesystem::filesystem_error& error) {
    what = fmt::format("a look to succeed ({}: {})", error.path1().string(), error.code().message());
  }
  const bool has_waited = !waiting.what.empty() && !waiting.lacks_room;
  const bool asks_for_room = what.empty() && table_.campaign.declares(job).needs_room;
  if (asks_for_room) what = disk_.reserve(job);
  waiting.lacks_room = asks_for_room && !what.empty();
  waiting.what = what;
  if (what.empty()) {
    table_.append(job, journal::Awaited{now, true});
    if (auto* cluster = table_.sites.cluster_of(job)) cluster->look_again();
    if (has_waited) table_.events.log("arrived", job, "what it has waited for has come");
    return table_.refresh(job);
  }
  // A file that has come during an outage gets the time to be checked.
  const bool is_checking =
      !waiting.asking.empty() || (waiting.growing_since && now - *waiting.growing_since < 2 * rule.still);
  if (!waiting.lacks_room && rule.timeout && now - since >= *rule.timeout && !is_checking)
    throw UserError("it has waited for {} since {}, and WAIT_FOR.TIMEOUT is {}. Once that has come, `stint retry` it.",
                    what, local_time(since), spoken_duration(*rule.timeout));
}

void Waits::tell(std::size_t section) {
  const auto first = waiting_.lower_bound(table_.graph.section_begin(section));
  const auto count = std::distance(first, waiting_.lower_bound(table_.graph.section_end(section)));
  const auto& name = table_.campaign.workflow.sections[section].name;
  table_.ports.store.put_fact(
      "notice:awaited:" + name,
      count == 0 || first->second.what.empty()
          ? ""
          : fmt::format("{} {}.{}", table_.graph.name(first->first), note_of(first->second),
                        count > 1 ? fmt::format(" {} of {} wait too.", count_of(count - 1, "more job"), name) : ""));
}

void Waits::look() {
  constexpr int kMostLooks = 100;
  const auto& state = table_.state;
  const Time now = table_.ports.now();
  if (state.mode != plan::State::Mode::running || (!table_.has_changed && !table_.has_moved_on && now < next_look_))
    return;
  const auto waits = [&](JobId job) { return state.is_ready(job) && !state.let_through.contains(job); };
  const auto drop_others = [&] { std::erase_if(waiting_, [&](const auto& each) { return !waits(each.first); }); };
  drop_others();
  asking_ =
      static_cast<int>(std::ranges::count_if(waiting_, [](const auto& each) { return !each.second.asking.empty(); }));
  next_look_ = now + kHour;
  // Measuring takes time for each job and file, so a large campaign does it seldom. Meanwhile, room stays promised.
  is_disk_measured_ = now >= next_measuring_;
  if (!table_.campaign.config.disk_budget) {
    table_.ports.store.put_fact("disk_budget", "");
  } else if (is_disk_measured_) {
    disk_.measure();
    next_measuring_ = now + Time{table_.graph.size()} / 1000 * 100;
  } else {
    next_look_ = next_measuring_;
  }
  int looks = 0;
  for (std::size_t section = 0; section < table_.campaign.rules.sections.size(); ++section) {
    if (!table_.campaign.rules.sections[section].is_gated) continue;
    for (const auto& [depth, job] : std::vector(state.ready(section).begin(), state.ready(section).end())) {
      if (!waits(job)) continue;
      auto& waiting = waiting_of(job);
      try {
        const bool is_due = (now >= waiting.next_look || waiting.lacks_room) && table_.sites.can_reach(job);
        if (is_due &&
            (waiting.rule.time > now || waiting.lacks_room || !table_.ports.is_lasting || looks++ < kMostLooks))
          look_for(job, waiting);
      } catch (const UserError& error) {
        table_.give_verdict(job, {.cause = error.what()});
      }
      if (!waits(job)) continue;
      if (!waiting.what.empty()) table_.set_awaited(job, "it " + note_of(waiting));
      next_look_ = std::min(next_look_, waiting.next_look);
    }
    drop_others();
    tell(section);
  }
}

bool Waits::is_out_of_room() const {
  std::size_t ready = 0;
  for (std::size_t section = 0; section < table_.campaign.rules.sections.size(); ++section)
    ready += table_.state.ready(section).size();
  return is_disk_measured_ && ready > 0 && ready == waiting_.size() &&
         std::ranges::all_of(waiting_, [](const auto& each) { return each.second.lacks_room; });
}

}  // namespace stint::daemon
