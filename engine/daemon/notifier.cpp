#include "engine/daemon/notifier.hpp"

#include "base/json.hpp"

namespace stint::daemon {
namespace {

constexpr std::size_t kMostEvents = 100;
constexpr std::string_view kAlwaysWanted[] = {"ended", "question", "alarm", "daemon_stopped", "input_changed"};
constexpr std::pair<const char*, const char*> kVerbs[] = {{"job_failed", "failed"},   {"job_held", "held"},
                                                          {"job_skipped", "skipped"}, {"completed", "completed"},
                                                          {"started", "started"},     {"submitted", "submitted"}};

}  // namespace

void Notifier::start() {
  auto& store = table_.ports.store;
  seen_ = parse_integer(store.fact("notified")).value_or(store.last_event_id());
  store.put_fact("notified", is_on() ? std::to_string(seen_) : "");
}

bool Notifier::is_wanted(const store::Event& event) const {
  if (std::ranges::count(kAlwaysWanted, event.kind) > 0) return true;
  const auto job = table_.graph.find(event.job);
  if (!job) return false;
  const auto& kinds = settings_.kinds[table_.graph.section_of(*job)];
  return kinds.empty() ? event.kind == "job_failed" && !table_.campaign.workflow.is_autosubmit
                       : kinds.contains(event.kind);
}

void Notifier::gather() {
  if (!is_on()) return;
  table_.ports.store.for_each_event(seen_, [&](const store::Event& event) {
    seen_ = event.id;
    if (!is_wanted(event)) return;
    ++counts_[event.kind];
    if (first_.size() < kMostEvents || event.job.empty()) first_.push_back(event);
  });
  if (first_.empty()) table_.ports.store.put_fact("notified", std::to_string(seen_));
}

std::string Notifier::subject() const {
  Strings parts;
  if (counts_.contains("ended")) parts.push_back("campaign " + table_.ports.store.fact("state"));
  if (counts_.contains("daemon_stopped")) parts.emplace_back("the daemon has stopped");
  if (counts_.contains("question") || counts_.contains("alarm")) parts.emplace_back("it needs you");
  if (counts_.contains("input_changed")) parts.emplace_back("an input has changed");
  for (const auto& [kind, verb] : kVerbs) {
    if (counts_.contains(kind)) parts.push_back(fmt::format("{} {}", count_of(counts_.at(kind), "job"), verb));
  }
  return fmt::format("[stint] {}: {}", table_.campaign.workflow.expid, join(parts, ", "));
}

std::string Notifier::mail() const {
  auto text = fmt::format(
      "To: {}\nSubject: {}\nAuto-Submitted: auto-generated\nMIME-Version: 1.0\nContent-Type: text/plain; "
      "charset=UTF-8\n\n",
      join(settings_.addresses, ", "), subject());
  std::int64_t unlisted = -std::ssize(first_);
  for (const auto& [kind, count] : counts_) unlisted += count;
  for (const auto& event : first_)
    text += fmt::format("{} {}{}{}\n", local_time(event.time), event.job, event.job.empty() ? "" : " ", event.text);
  if (unlisted > 0) text += fmt::format("and {} more\n", unlisted);
  return text +
         fmt::format("\nTo see where it stands: stint status {}\n", shell_quote(table_.campaign.layout.root.string()));
}

std::string Notifier::json() const {
  Json message{{"campaign", table_.campaign.workflow.expid},
               {"run_dir", table_.campaign.layout.root.string()},
               {"state", table_.ports.store.fact("state")},
               {"subject", subject()},
               {"kinds", counts_}};
  for (const auto& event : first_)
    message["events"].push_back({{"time", iso_time(event.time)},
                                 {"kind", event.kind},
                                 {"job", event.job.empty() ? Json() : Json(event.job)},
                                 {"text", event.text}});
  return dump_output(message);
}

void Notifier::deliver(const std::string& topic, const host::Command& command) {
  const auto result = table_.ports.host.run_command(command);
  const auto why = result.timed_out ? "it did not end in time"
                                    : fmt::format("status {}. {:.200}", result.status, join(words(result.err), " "));
  table_.events.notice(topic,
                       result.ok() ? "" : fmt::format("{} failed, so a message was not delivered: {}", topic, why));
}

void Notifier::send_if_due(bool is_last_chance) {
  if (first_.empty()) return;
  auto& store = table_.ports.store;
  const auto now = table_.ports.now();
  const auto last_sent = parse_integer(store.fact("notified_at"));
  const auto due = std::max(first_.front().time + settings_.delay_seconds * kSecond,
                            last_sent ? *last_sent + settings_.every_seconds * kSecond : 0);
  if (!is_last_chance && now < due) return;
  constexpr std::chrono::seconds kPatience{30};
  if (!settings_.addresses.empty())
    deliver("sendmail", {.argv = {"/bin/sh", "-c", "PATH=$PATH:/usr/sbin:/usr/lib; exec sendmail -t -i"},
                         .input = mail(),
                         .deadline = kPatience});
  if (!settings_.command.empty()) {
    deliver("NOTIFY.COMMAND", {.argv = {"/bin/bash", "-c", "cd -- \"$STINT_RUN_DIR\" || exit\n" + settings_.command},
                               .input = json(),
                               .set = {"STINT_RUN_DIR=" + table_.campaign.layout.root.string()},
                               .deadline = kPatience});
  }
  first_.clear();
  counts_.clear();
  store.put_fact("notified", std::to_string(seen_));
  store.put_fact("notified_at", std::to_string(now));
  table_.commit();
}

}  // namespace stint::daemon
