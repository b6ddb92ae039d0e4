#pragma once

#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "engine/journal/journal.hpp"

namespace stint::journal {

// Orders are written side by side, and each may hold a large script.
inline constexpr std::size_t kMostOrdersAtOnce = 64;

Note read_note(const std::string& text);

// The journals, and the few other records of a campaign on one machine. Each is written whole or not at all.
class Ledger : public Journal {
 public:
  using Journal::Journal;

  // For the records on another machine. Throws a UserError if they are another campaign's.
  void claim_folder(const std::string& campaign_id);

  // Nothing before the first daemon has written it, or if a purge has taken it.
  std::optional<Control> control();
  void put_control(const Control& control);

  void beat(const std::string& job, int attempt, Time now);
  // The text of the last heartbeat. Compare it only for change, since clocks differ between nodes.
  std::string last_beat(const std::string& job, int attempt);

  // What the last job to look at one of SEAL.INPUTS has found.
  std::optional<FileRecord> known_input(const std::string& path);
  void put_known_input(const FileRecord& file);

  // Appends the entry to another job's journal, and tells the daemon.
  void relocate(const std::string& job, const Relocated& entry);
  // Adds the journal to the second copy, if this node can reach one. A daemon does so too, but may be weeks away.
  void copy_journal(const std::string& job);
  // For a pool's jobs, copy_journal only gathers. This writes them to the second copy as one file.
  void copy_gathered_journals();
  // Whether a file that was purged under its present seal has not been restored.
  bool lacks_purged_files(const std::string& job);
  // The archive that must still be there before a job adds to `to`: that one, if the campaign has filled it, or else
  // one that it has filled in the nearest folder above. Empty if there is none.
  std::string filled_archive(const std::string& to);
  void add_filled_archive(const std::string& to);
  // The archive jobs of a group that have left files for unfinished readers; of all groups, if none is named.
  Strings leftovers(const std::string& group = {});
  void set_leftover(const std::string& group, const std::string& job, bool has_left_files);

  Decisions decisions();
  void put_decisions(const Decisions& decisions);
  // Names sort by `now`, so one user's requests are applied in order.
  std::string put_request(const Request& request, Time now);
  Strings requests() { return host_.list_folder(layout.requests()); }
  std::optional<Request> request(const std::string& name);
  // It also removes the request.
  void put_answer(const std::string& name, const Answer& answer);
  std::optional<Answer> answer(const std::string& name);

  // The last lines of what Slurm said in a slot.
  std::string slot_log_tail(const std::string& token) { return host_.read_tail(layout.slot_log(token), 10); }

  // Returns the note's name.
  std::string post(const Note& note);
  std::vector<std::pair<std::string, Note>> notes(const std::set<std::string>& except);
  void remove_note(const std::string& name);

 private:
  template <class Record>
  std::optional<Record> read_record(const host::Path& file);

  std::optional<std::string> second_copy_;
  // Shared, so that a copy of the ledger costs little.
  std::shared_ptr<std::vector<Block>> gathered_ = std::make_shared<std::vector<Block>>();
};

}  // namespace stint::journal
