#pragma once

#include "engine/remote/link.hpp"
#include "engine/remote/mirror.hpp"

namespace stint::remote {

enum class Logins {
  none,
  unattended,  // Only if the last one needed no person. Each try may count towards a lock-out.
  any,
  as_guest  // For commands and users' files only. It leaves the records and the daemon's session alone.
};

// Another machine that runs some of a campaign's jobs. It is for one thread, and but for a guest, for the holder of the
// lease.
class Cluster : public host::RemoteHost {
 public:
  Cluster(std::string platform, const journal::Layout& here, std::string campaign_id, LinkOptions options,
          Logins logins);

  // Brings the mirror up to date with what has arrived, and waits for nothing.
  void take_news();
  // Waits until it is up, or in trouble.
  void await_news(Time patience);
  // Has every open job's records looked at anew.
  void look_again();
  // Waits until all that was sent has been done.
  void flush();

  // These three do there what the journal's functions do, and do not wait.
  void append(const std::string& job, const journal::Entry& entry);
  void put_back(const journal::Block& copy);
  void pack(const Strings& jobs, const Strings& live_slots);

  // Starts commands, and waits for them only so long. If they take longer, the cluster is busy until a later call has
  // taken the results. With the same purpose, that call's commands are ignored; with another, the results are.
  std::optional<std::vector<host::CommandResult>> run_aside(std::string_view purpose,
                                                            const std::vector<host::Command>& commands, Time patience);
  [[nodiscard]] bool is_busy_with(std::string_view purpose) const { return is_busy() && aside_purpose_ == purpose; }
  [[nodiscard]] bool is_busy() const { return aside_.has_value(); }
  [[nodiscard]] bool has_result() const { return aside_ && !aside_->is_null(); }

  [[nodiscard]] bool has_asked_person() const { return has_asked_person_; }
  [[nodiscard]] bool is_up() const { return is_up_; }
  // Another number after each drop, and 0 while it is down.
  [[nodiscard]] int session() const { return is_up_ ? session_ : 0; }
  [[nodiscard]] const std::optional<Trouble>& trouble() const { return trouble_; }
  [[nodiscard]] const std::string& host() const { return host_; }
  [[nodiscard]] bool is_fetching_logs() const { return is_up_ && !behind_.empty(); }
  [[nodiscard]] bool has_sent_changes_to(const std::string& job) const { return unanswered_by_job_.contains(job); }
  // Whether the job's records there may still change without a note. If not, the mirror is complete.
  [[nodiscard]] bool is_open(const std::string& job) const { return mirror_.is_open(job); }

  const std::string name;
  const journal::Layout layout;  // There.

 private:
  void send(Json call) override;
  Json ask(Json call) override;
  void send_about(const std::string& job, Json call);
  void require_up();
  void post(Json call, const std::string& job = {});
  void handle(Link::Event event);
  void forget_calls();
  void begin_session();
  void take(const Json& news);
  [[nodiscard]] bool awaits_answers() const { return unanswered_.size() > (is_busy() && !has_result() ? 1 : 0); }
  [[noreturn]] void throw_unreachable() const;

  host::Path own_folder_;
  std::string campaign_id_;
  Mirror mirror_;
  std::optional<Link> link_;

  bool is_guest_;
  int session_ = 0;
  bool is_up_ = false;
  bool has_lost_calls_ = false;
  bool has_asked_person_ = false;
  std::string host_;
  std::optional<Trouble> trouble_;
  std::deque<std::string> unanswered_;  // For each call, the job whose records it changes, if any.
  std::multiset<std::string> unanswered_by_job_;
  std::set<std::string> behind_;
  Json last_answer_;
  std::optional<Json> aside_;  // Null until it is answered.
  std::string aside_purpose_;
};

}  // namespace stint::remote
