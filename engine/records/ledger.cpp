#include "engine/records/ledger.hpp"

#include <algorithm>
#include <map>

#include "engine/records/codec.hpp"
#include "support/error.hpp"
#include "support/names.hpp"
#include "support/paths.hpp"

namespace stint::records {
namespace {

using host::Durability;

constexpr const char* kWithdrawal = "withdrawn.json";
constexpr const char* kVerdict = "verdict.json";
constexpr const char* kCheckpoint = "checkpoint.json";
constexpr const char* kPurgedBy = "purged.";
constexpr const char* kConsumedBy = "consumed.";
constexpr const char* kPurgedUnsealed = "purged-unsealed.json";
constexpr const char* kFreed = "freed";
constexpr std::string_view kMarks[] = {"progressed", "finished", "answered", "rolled_back", "forgiven", "examined"};
constexpr std::string_view kMoments[] = {"before", "exit", "left"};

void complete_attempt(History& history, const Seal& seal) {
  for (auto& attempt : history.attempts) {
    if (attempt.number == seal.attempt)
      attempt.ending = {.outcome = Outcome::completed, .ended = seal.sealed, .exit_code = 0, .by_runner = true};
  }
}

}  // namespace

template <class Record>
std::optional<Record> Ledger::read(const host::Path& file) {
  const auto text = host_.read_file(file);
  if (!text) return std::nullopt;
  return decode<Record>(*text, file);
}

void Ledger::put_orders(std::span<const Order> orders) {
  std::vector<host::FileText> files;
  for (const auto& order : orders) files.push_back({layout.job(order.job) / kOrderFile, encode(order)});
  host_.write_files(files);
}
std::optional<Order> Ledger::order(const std::string& job) { return read<Order>(layout.job(job) / kOrderFile); }
bool Ledger::has_order(const std::string& job) { return host_.stamp_of(layout.job(job) / kOrderFile).has_value(); }
void Ledger::remove_order(const std::string& job) { host_.remove_file(layout.job(job) / kOrderFile); }

void Ledger::set_orders_held(const Strings& jobs, bool is_held) {
  std::vector<Order> changed;
  for (const auto& job : jobs) {
    auto found = order(job);
    if (found && std::exchange(found->is_held, is_held) != is_held) changed.push_back(std::move(*found));
    if (changed.size() == kMostOrdersAtOnce) put_orders(std::exchange(changed, {}));
  }
  put_orders(changed);
}

History Ledger::history(const std::string& job) {
  const auto folder = layout.job(job);
  const auto names = host_.list_folder(folder);
  const auto has = [&](const std::string& name) { return std::ranges::binary_search(names, name); };
  History history;
  if (has(kSealFile)) history.seal = seal(job);
  for (int number = 1; has(fmt::format("{}.claim", number)); ++number) {
    const auto file = [&](std::string_view kind) { return fmt::format("{}.{}", number, kind); };
    Attempt attempt{.number = number,
                    .claim = read<Claim>(folder / file("claim")).value_or(Claim{}),
                    .has_started_script = has(file(kMoments[index_of(Moment::before)])),
                    .has_rolled_back = has(file(kMarks[index_of(Mark::rolled_back)])),
                    .has_progressed = has(file(kMarks[index_of(Mark::progressed)])),
                    .is_answered = has(file(kMarks[index_of(Mark::answered)])),
                    .is_forgiven = has(file(kMarks[index_of(Mark::forgiven)]))};
    const bool is_sealed = history.seal && history.seal->attempt == number;
    if (!is_sealed && has(file("end"))) attempt.ending = read<Ending>(folder / file("end"));
    if (has(file("changed")))
      attempt.changed_inputs = words(host_.read_file(folder / file("changed")).value_or(""), "\n");
    if (has(file("steps")))
      attempt.steps = static_cast<int>(parse_integer(host_.read_file(folder / file("steps")).value_or("")).value_or(0));
    history.attempts.push_back(std::move(attempt));
  }
  // A seal is written before its attempt's end, but a listing taken meanwhile may show only the later file.
  if (!history.seal && !history.attempts.empty()) history.seal = seal(job);
  if (has(kWithdrawal)) history.withdrawal = read<Withdrawal>(folder / kWithdrawal);
  if (has(kVerdict)) history.verdict = read<Verdict>(folder / kVerdict);

  // The seal is what counts, also if the runner died just after writing it.
  if (history.seal) complete_attempt(history, *history.seal);
  if (history.withdrawal) complete_attempt(history, history.withdrawal->seal);
  return history;
}

void Ledger::claim_folder(const std::string& campaign_id) {
  host_.create_file(layout.id(), campaign_id + "\n");
  if (trim(host_.read_file(layout.id()).value_or("")) == campaign_id) return;
  throw UserError(
      "{} holds the files of another campaign, which this one would overwrite. Give it another DEFAULT.EXPID, or "
      "move that folder away.",
      layout.root.parent_path().parent_path().string());
}

Strings Ledger::names_spread_in(const host::Path& folder) {
  Strings names;
  for (const auto& part : host_.list_folder(folder))
    std::ranges::move(host_.list_folder(folder / part), std::back_inserter(names));
  return names;
}

bool Ledger::claim(const std::string& job, int attempt, const Claim& claim) {
  return host_.create_file(layout.attempt_file(job, attempt, "claim"), encode(claim));
}

bool Ledger::end(const std::string& job, int attempt, const Ending& ending) {
  return host_.create_file(layout.attempt_file(job, attempt, "end"), encode(ending));
}

bool Ledger::has_ended(const std::string& job, int attempt) {
  return host_.read_file(layout.attempt_file(job, attempt, "end")).has_value();
}

void Ledger::beat(const std::string& job, int attempt, Time now) {
  host_.write_file(layout.attempt_file(job, attempt, "beat"), std::to_string(now), Durability::cached);
}

std::string Ledger::last_beat(const std::string& job, int attempt) {
  return host_.read_file(layout.attempt_file(job, attempt, "beat")).value_or("");
}

void Ledger::mark(const std::string& job, int attempt, Mark mark) {
  host_.write_file(layout.attempt_file(job, attempt, kMarks[index_of(mark)]), "", Durability::synced);
}

bool Ledger::has_mark(const std::string& job, int attempt, Mark mark) {
  return host_.stamp_of(layout.attempt_file(job, attempt, kMarks[index_of(mark)])).has_value();
}

void Ledger::unmark(const std::string& job, int attempt, Mark mark) {
  host_.remove_file(layout.attempt_file(job, attempt, kMarks[index_of(mark)]));
}

int Ledger::add_step(const std::string& job, int attempt) {
  const auto file = layout.attempt_file(job, attempt, "steps");
  const auto step = parse_integer(host_.read_file(file).value_or("")).value_or(0) + 1;
  host_.write_file(file, std::to_string(step), Durability::synced);
  return static_cast<int>(step);
}

void Ledger::put_snapshot(const std::string& job, int attempt, Moment moment, const Snapshot& snapshot) {
  host_.write_file(layout.attempt_file(job, attempt, kMoments[index_of(moment)]), encode(snapshot), Durability::synced);
}

std::optional<Snapshot> Ledger::snapshot(const std::string& job, int attempt, Moment moment) {
  return read<Snapshot>(layout.attempt_file(job, attempt, kMoments[index_of(moment)]));
}

std::optional<Snapshot> Ledger::snapshot_before(const std::string& job, const Seal& seal) {
  std::optional<Snapshot> before;
  for (int attempt = seal.attempt; attempt > 0 && !before; --attempt) before = snapshot(job, attempt, Moment::before);
  return before;
}

void Ledger::remove_snapshot(const std::string& job, int attempt, Moment moment) {
  host_.remove_file(layout.attempt_file(job, attempt, kMoments[index_of(moment)]));
}

// A file for each, since several processes may call at once.
void Ledger::add_declaration(const std::string& job, int attempt, const Declaration& declaration) {
  host_.write_file(layout.attempt_file(job, attempt, "declared") / host_.random_hex(12), encode(declaration),
                   Durability::synced);
}

std::vector<Declaration> Ledger::declarations(const std::string& job, int attempt) {
  const auto folder = layout.attempt_file(job, attempt, "declared");
  std::vector<Declaration> found;
  for (const auto& name : host_.list_folder(folder))
    found.push_back(read<Declaration>(folder / name).value_or(Declaration{}));
  return found;
}

std::optional<FileRecord> Ledger::known_input(const std::string& path) {
  auto found = read<FileRecord>(layout.input(path));
  return found && found->path == path ? found : std::nullopt;
}

void Ledger::put_known_input(const FileRecord& file) {
  host_.write_file(layout.input(file.path), encode(file), Durability::synced);
}

void Ledger::put_changed_inputs(const std::string& job, int attempt, const Strings& changes) {
  host_.write_file(layout.attempt_file(job, attempt, "changed"), join(changes, "\n"), Durability::synced);
}

void Ledger::put_checkpoint(const std::string& job, const Checkpoint& checkpoint) {
  host_.write_file(layout.job(job) / kCheckpoint, encode(checkpoint), Durability::synced);
}
std::optional<Checkpoint> Ledger::checkpoint(const std::string& job) {
  return read<Checkpoint>(layout.job(job) / kCheckpoint);
}
void Ledger::remove_checkpoint(const std::string& job) { host_.remove_file(layout.job(job) / kCheckpoint); }

bool Ledger::put_seal(const std::string& job, const Seal& seal) {
  return host_.create_file(layout.job(job) / kSealFile, encode(seal));
}
std::optional<Seal> Ledger::seal(const std::string& job) { return read<Seal>(layout.job(job) / kSealFile); }
void Ledger::amend_seal(const std::string& job, const Seal& seal) {
  host_.write_file(layout.job(job) / kSealFile, encode(seal), Durability::synced);
}

// In this order, since a withdrawal is written before its seal is removed.
bool Ledger::may_be_sealed(const std::string& job) {
  if (seal(job)) return true;
  const auto withdrawal = read<Withdrawal>(layout.job(job) / kWithdrawal);
  return withdrawal && !withdrawal->must_rerun;
}

void Ledger::withdraw(const std::string& job, const Withdrawal& withdrawal) {
  if (withdrawal.must_rerun) {
    host_.write_file(layout.redone() / spread(job), "", Durability::synced);
    host_.remove_file(layout.job(job) / kFreed);
  }
  host_.write_file(layout.job(job) / kWithdrawal, encode(withdrawal), Durability::synced);
  host_.remove_file(layout.job(job) / kSealFile);
}

std::vector<FileRecord> Ledger::redone_files(const std::string& except) {
  std::vector<FileRecord> files;
  for (const auto& job : redone_jobs()) {
    if (auto found = job == except ? std::nullopt : seal(job))
      std::ranges::move(found->snapshot.files, std::back_inserter(files));
  }
  return files;
}

void Ledger::put_verdict(const std::string& job, const Verdict& verdict) {
  remove_order(job);
  host_.write_file(layout.job(job) / kVerdict, encode(verdict), Durability::synced);
}

void Ledger::remove_verdict(const std::string& job) { host_.remove_file(layout.job(job) / kVerdict); }

void Ledger::put_consumed(const std::string& job, const Consumed& consumed) {
  host_.write_file(layout.job(job) / (kConsumedBy + consumed.by), encode(consumed), Durability::synced);
  post({.slot = consumed.by, .job = job});
}

std::vector<Consumed> Ledger::consumed(const std::string& job, int attempt) {
  std::vector<Consumed> found;
  for (const auto& name : host_.list_folder(layout.job(job))) {
    if (auto record = name.starts_with(kConsumedBy) ? read<Consumed>(layout.job(job) / name) : std::nullopt;
        record && record->attempt == attempt)
      found.push_back(std::move(*record));
  }
  return found;
}

bool Ledger::is_freed(const std::string& job) { return host_.stamp_of(layout.job(job) / kFreed).has_value(); }
void Ledger::set_freed(const std::string& job) {
  host_.write_file(layout.job(job) / kFreed, "", Durability::cached);
  post({.slot = job, .job = job});
}

void Ledger::add_purged(const std::string& job, const std::string& by, Purged purged) {
  const auto file = layout.job(job) / (kPurgedBy + by);
  auto earlier = read<Purged>(file).value_or(Purged{});
  if (earlier.from != purged.from || earlier.to != purged.to || earlier.digest != purged.digest) earlier = {};
  const auto add = [](Strings& all, const Strings& more) {
    all.insert(all.end(), more.begin(), more.end());
    std::ranges::sort(all);
    all.erase(std::ranges::unique(all).begin(), all.end());
  };
  add(purged.names, earlier.names);
  add(purged.copied, earlier.copied);
  host_.write_file(file, encode(purged), Durability::synced);
  post({.slot = by, .job = job});
}

std::vector<Purged> Ledger::purged(const std::string& job) {
  std::vector<Purged> found;
  for (const auto& name : host_.list_folder(layout.job(job))) {
    if (auto record = name.starts_with(kPurgedBy) ? read<Purged>(layout.job(job) / name) : std::nullopt;
        record && record->digest == seal(job).value_or(Seal{}).digest)
      found.push_back(std::move(*record));
  }
  return found;
}

bool Ledger::lacks_purged_files(const std::string& job) {
  return std::ranges::any_of(purged(job), [&](const Purged& record) {
    return std::ranges::any_of(
        record.names, [&](const std::string& name) { return !host_.stamp_of(host::Path(record.from) / name); });
  });
}

void Ledger::add_purged_unsealed(const std::string& job, PurgedUnsealed purged) {
  const auto earlier = purged_unsealed(job).value_or(PurgedUnsealed{});
  std::map<std::string, std::string> files(purged.files.begin(), purged.files.end());
  if (earlier.from == purged.from && earlier.to == purged.to) files.insert(earlier.files.begin(), earlier.files.end());
  purged.files.assign(files.begin(), files.end());
  host_.write_file(layout.job(job) / kPurgedUnsealed, encode(purged), Durability::synced);
}

std::optional<PurgedUnsealed> Ledger::purged_unsealed(const std::string& job) {
  return read<PurgedUnsealed>(layout.job(job) / kPurgedUnsealed);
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

Decisions Ledger::decisions() { return read<Decisions>(layout.decisions()).value_or(Decisions{}); }
void Ledger::put_decisions(const Decisions& decisions) {
  host_.write_file(layout.decisions(), encode(decisions), Durability::synced);
}

std::string Ledger::put_request(const Request& request, Time now) {
  auto name = fmt::format("{:015}.{}", now, host_.random_hex(8));
  host_.write_file(layout.requests() / name, encode(request), Durability::synced);
  post({.slot = "request", .has_request = true});
  return name;
}

std::optional<Request> Ledger::request(const std::string& name) { return read<Request>(layout.requests() / name); }

void Ledger::put_answer(const std::string& name, const Answer& answer) {
  host_.write_file(layout.answers() / name, encode(answer), Durability::synced);
  host_.remove_file(layout.requests() / name);
}

std::optional<Answer> Ledger::answer(const std::string& name) { return read<Answer>(layout.answers() / name); }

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

}  // namespace stint::records
