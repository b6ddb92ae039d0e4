#include "engine/journal/ledger.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/paths.hpp"
#include "engine/journal/codec.hpp"
#include "engine/journal/second_copy.hpp"

namespace stint::journal {

using host::Durability;

template <class Record>
std::optional<Record> Ledger::read_record(const host::Path& file) {
  const auto text = host_.read_file(file);
  if (!text) return std::nullopt;
  return decode<Record>(*text, file);
}

std::optional<Control> Ledger::control() {
  auto found = read_record<Control>(layout.control());
  if (found) second_copy_ = found->second_copy;
  return found;
}

void Ledger::put_control(const Control& control) {
  host_.write_file(layout.control(), encode(control), Durability::synced);
}

void Ledger::claim_folder(const std::string& campaign_id) {
  host_.create_file(layout.id(), campaign_id + "\n");
  if (trim(host_.read_file(layout.id()).value_or("")) == campaign_id) return;
  throw UserError(
      "{} holds the files of another campaign, which this one would overwrite. Give it another DEFAULT.EXPID, or "
      "move that folder away.",
      layout.root.parent_path().parent_path().string());
}

void Ledger::beat(const std::string& job, int attempt, Time now) {
  host_.write_file(layout.attempt_file(job, attempt, "beat"), std::to_string(now), Durability::cached);
}

std::string Ledger::last_beat(const std::string& job, int attempt) {
  return host_.read_file(layout.attempt_file(job, attempt, "beat")).value_or("");
}

std::optional<FileRecord> Ledger::known_input(const std::string& path) {
  try {
    auto found = read_record<FileRecord>(layout.input(path));
    return found && found->path == path ? found : std::nullopt;
  } catch (const Unreadable&) {  // The input is hashed anew.
    return std::nullopt;
  }
}

void Ledger::put_known_input(const FileRecord& file) {
  host_.write_file(layout.input(file.path), encode(file), Durability::synced);
}

void Ledger::relocate(const std::string& job, const Relocated& entry) {
  while (!append(job, entry)) {
    const auto record = read(job);
    if (record.entries == 0) throw Failure("the records of {} have just gone, as in a scratch purge", job);
    if (!admits(record, entry)) return;
  }
  post({.slot = entry.by, .job = job});
  copy_journal(job);
}

void Ledger::copy_journal(const std::string& job) {
  const bool can_wait = is_in_own_turn(job);
  if (can_wait && recall(job).has_open_attempt()) return;
  try {
    if (auto copy = unpacked_block(job)) gathered_->push_back(std::move(*copy));
  } catch (const Failure&) {
    return;
  }
  if (!can_wait) copy_gathered_journals();
}

void Ledger::copy_gathered_journals() {
  const auto blocks = std::exchange(*gathered_, {});
  try {
    const auto folder = blocks.empty() ? "" : second_copy_ ? *second_copy_ : control().value_or(Control{}).second_copy;
    if (!folder.empty()) SecondCopy(host_, *this, folder).add_journals(blocks);
  } catch (const Failure&) {  // Many centres mount no home on their nodes, or mount it read-only.
    return;
  }
}

bool Ledger::lacks_purged_files(const std::string& job) {
  return std::ranges::any_of(read(job).purged(), [&](const Purged& record) {
    return std::ranges::any_of(
        record.names, [&](const std::string& name) { return !host_.stamp_of(host::Path(record.from) / name); });
  });
}

std::string Ledger::filled_archive(const std::string& to) {
  for (host::Path folder = to; folder.has_relative_path(); folder = folder.parent_path()) {
    const auto archive = host_.read_file(layout.filled(folder.native()));
    if (archive && path_below(*archive, folder)) return *archive;
  }
  return {};
}

void Ledger::add_filled_archive(const std::string& to) {
  if (filled_archive(to) == to) return;
  for (host::Path folder = host::Path(to).parent_path(); folder.has_relative_path(); folder = folder.parent_path()) {
    if (!host_.create_file(layout.filled(folder.native()), to)) break;
  }
  host_.write_file(layout.filled(to), to, Durability::synced);
}

Strings Ledger::leftovers(const std::string& group) {
  if (!group.empty()) return host_.list_folder(layout.leftovers() / spread(group));
  Strings jobs;
  for (const auto& each : names_spread_in(layout.leftovers()))
    std::ranges::move(leftovers(each), std::back_inserter(jobs));
  return jobs;
}

void Ledger::set_leftover(const std::string& group, const std::string& job, bool has_left_files) {
  const auto file = layout.leftovers() / spread(group) / job;
  has_left_files ? host_.write_file(file, "", Durability::synced) : host_.remove_file(file);
}

Decisions Ledger::decisions() { return read_record<Decisions>(layout.decisions()).value_or(Decisions{}); }
void Ledger::put_decisions(const Decisions& decisions) {
  host_.write_file(layout.decisions(), encode(decisions), Durability::synced);
}

std::string Ledger::put_request(const Request& request, Time now) {
  auto name = fmt::format("{:015}.{}", now, host_.random_hex(8));
  host_.write_file(layout.requests() / name, encode(request), Durability::synced);
  post({.slot = "request", .has_request = true});
  return name;
}

std::optional<Request> Ledger::request(const std::string& name) {
  return read_record<Request>(layout.requests() / name);
}

void Ledger::put_answer(const std::string& name, const Answer& answer) {
  host_.write_file(layout.answers() / name, encode(answer), Durability::synced);
  host_.remove_file(layout.requests() / name);
}

std::optional<Answer> Ledger::answer(const std::string& name) { return read_record<Answer>(layout.answers() / name); }

std::string Ledger::post(const Note& note) {
  auto name = note.slot + "." + host_.random_hex(8);
  host_.write_file(layout.inbox() / name, encode(note), Durability::cached);
  return name;
}

// Notes are not synced, so a crash may leave one empty. Slurm's queue tells the same later.
Note read_note(const std::string& text) {
  try {
    return decode<Note>(text, "a note");
  } catch (const Failure&) {
    return {};
  }
}

std::vector<std::pair<std::string, Note>> Ledger::notes(const std::set<std::string>& except) {
  std::vector<std::pair<std::string, Note>> found;
  for (auto& name : host_.list_folder(layout.inbox())) {
    const auto text = except.contains(name) ? std::nullopt : host_.read_file(layout.inbox() / name);
    if (!text) continue;
    found.emplace_back(std::move(name), read_note(*text));
  }
  return found;
}

void Ledger::remove_note(const std::string& name) { host_.remove_file(layout.inbox() / name); }

}  // namespace stint::journal
