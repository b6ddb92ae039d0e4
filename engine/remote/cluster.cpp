#include "engine/remote/cluster.hpp"

#include "engine/journal/codec.hpp"

namespace stint::remote {

Cluster::Cluster(std::string platform, const journal::Layout& here, std::string campaign_id, LinkOptions options,
                 Logins logins)
    : name(std::move(platform)),
      layout{options.far_root},
      own_folder_(here.links() / name),
      campaign_id_(std::move(campaign_id)),
      mirror_(here, own_folder_ / "open"),
      is_guest_(logins == Logins::as_guest) {
  mirror_.load_open_jobs();
  const bool is_unattended = logins == Logins::unattended || (is_guest_ && options.terminal.empty());
  if (is_unattended && host::stamp_of(own_folder_ / "needs_person")) {
    trouble_ = {Trouble::Kind::person, "a login there needs a person."};
  } else if (logins != Logins::none) {
    link_.emplace(std::move(options));
  }
}

void Cluster::take_news() {
  while (auto event = link_ ? link_->next_event(0) : std::nullopt) handle(std::move(*event));
}

void Cluster::await_news(Time patience) {
  take_news();
  for (const auto until = host::now() + patience; link_ && !is_up_ && !trouble_ && host::now() < until;) {
    if (auto event = link_->next_event(100)) handle(std::move(*event));
  }
}

void Cluster::handle(Link::Event event) {
  try {
    const auto marker = own_folder_ / "needs_person";
    if (event.trouble) {
      has_lost_calls_ = has_lost_calls_ || (is_up_ && awaits_answers());
      is_up_ = false;
      session_ = 0;
      trouble_ = std::move(event.trouble);
      if (trouble_->kind == Trouble::Kind::person && !is_guest_) host::write_file(marker, "");
    } else if (!event.host.empty()) {
      session_ = event.session;
      host_ = event.host;
      has_asked_person_ = event.has_needed_person || event.has_unlocked_key;
      if (!is_guest_) event.has_needed_person ? host::write_file(marker, "") : host::remove_file(marker);
      begin_session();
    } else if (event.session == session_) {
      take(event.message);
    }
    if (session_ == 0) forget_calls();
  } catch (const std::exception& error) {
    // The far runner assumes that all it has sent has arrived, so only a new session resends what was dropped.
    if (link_) link_->restart_session();
    is_up_ = false;
    session_ = 0;
    forget_calls();
    throw Failure("{}", error.what());
  }
}

void Cluster::forget_calls() {
  unanswered_.clear();
  unanswered_by_job_.clear();
  aside_.reset();
}

void Cluster::begin_session() {
  if (is_guest_) return post({{"do", "visit"}});
  behind_.clear();
  auto jobs = Json::array();
  for (const auto& job : mirror_.load_open_jobs()) jobs.push_back(mirror_.holdings(job));
  post({{"do", "begin"},
        {"id", campaign_id_},
        {"is_known", host::read_file(own_folder_ / "begun") == layout.root.string()},
        {"jobs", std::move(jobs)}});
}

void Cluster::take(const Json& news) {
  if (news.contains("answer")) {
    if (unanswered_.empty()) throw Failure("{} sent an answer to no call", name);
    if (!unanswered_.front().empty()) unanswered_by_job_.erase(unanswered_by_job_.find(unanswered_.front()));
    unanswered_.pop_front();
    (is_busy() && !has_result() ? aside_.emplace() : last_answer_) = news["answer"];
  }
  if (news.contains("folder")) {
    const auto job = mirror_.update(news["folder"]);
    behind_.erase(job);
    if (news["folder"].at("is_behind")) behind_.insert(job);
    if (news["folder"].value("is_settled", false) && !has_sent_changes_to(job)) mirror_.set_open(job, false);
  }
  if (news.contains("note") && link_) {
    mirror_.add_note(news["note"], news.at("text"));
    link_->send(session_, {{"do", "forget"}, {"note", news["note"]}});
  }
  if (is_up_ || !news.contains("answer")) return;
  if (!is_guest_ && host::read_file(own_folder_ / "begun") != layout.root.string())
    host::write_file(own_folder_ / "begun", layout.root.string());
  is_up_ = true;
  trouble_.reset();
}

void Cluster::post(Json call, const std::string& job) {
  unanswered_.push_back(job);
  if (!job.empty()) unanswered_by_job_.insert(job);
  if (link_) link_->send(session_, std::move(call));
}

void Cluster::throw_unreachable() const {
  throw host::Unreachable("{} is unreachable: {}", name, trouble_ ? trouble_->why : "stint has not logged in yet");
}

void Cluster::require_up() {
  if (std::exchange(has_lost_calls_, false) || !is_up_) throw_unreachable();
}

void Cluster::send(Json call) {
  require_up();
  post(std::move(call));
}

// The answer brings the job's records as they are after the call.
void Cluster::send_about(const std::string& job, Json call) {
  require_up();
  mirror_.set_open(job, true);
  call["watch"] = mirror_.holdings(job);
  post(std::move(call), job);
}

void Cluster::append(const std::string& job, const journal::Entry& entry) {
  send_about(job, {{"do", "append"}, {"entry", journal::encode(entry)}});
}

void Cluster::put_back(const journal::Block& copy) {
  send_about(copy.job, {{"do", "put_back"}, {"entries", copy.entries}});
}

void Cluster::pack(const Strings& jobs, const Strings& live_slots) {
  send({{"do", "pack"}, {"jobs", jobs}, {"live_slots", live_slots}});
}

void Cluster::flush() {
  // The link's own thread gives up on a silent peer, so this wait has an end.
  while (link_ && is_up_ && awaits_answers()) {
    if (auto event = link_->next_event(kSecond)) handle(std::move(*event));
  }
  if (std::exchange(has_lost_calls_, false)) throw_unreachable();
}

Json Cluster::ask(Json call) {
  send(std::move(call));
  flush();
  return std::exchange(last_answer_, {});
}

std::optional<std::vector<host::CommandResult>> Cluster::run_aside(std::string_view purpose,
                                                                   const std::vector<host::Command>& commands,
                                                                   Time patience) {
  if (has_result() && !is_busy_with(purpose)) aside_.reset();
  if (!is_busy()) {
    flush();
    send(host::call_to_run(commands));
    aside_purpose_ = purpose;
    aside_.emplace();
    for (const auto until = host::now() + patience; link_ && is_busy() && !has_result() && host::now() < until;) {
      if (auto event = link_->next_event(100)) handle(std::move(*event));
    }
    if (!is_up_) throw_unreachable();
  }
  if (!has_result()) return std::nullopt;
  return host::results_in(std::exchange(aside_, std::nullopt).value_or(Json()));
}

void Cluster::look_again() { ask({{"do", "look"}}); }

}  // namespace stint::remote
