#include "engine/upgrade/old_job.hpp"

#include "engine/journal/codec.hpp"
#include "engine/journal/layout.hpp"
#include "host/machine.hpp"

namespace stint::upgrade {
namespace {

using journal::Entry;
using journal::Mark;

constexpr int kOldFormat = 1;

// The fields of the records have kept their names, so an entry is an old record under a key.
auto under(const char* kind, const char* key, const Json& more = Json::object()) {
  return [=](Json record) {
    Json entry = more;
    entry.update({{"entry", kind}, {key, std::move(record)}});
    return entry;
  };
}

}  // namespace

// An empty object if it is damaged.
Json OldJob::read(const std::string& name) const {
  try {
    return load_document(host::read_file(folder_ / name).value_or(""), kOldFormat, (folder_ / name).string());
  } catch (const Failure&) {
    return Json::object();
  }
}

std::int64_t OldJob::written_ns(const std::string& name) const {
  return host::stamp_of(folder_ / name).value_or(host::FileStamp{}).modified_ns;
}

int OldJob::attempts() const {
  int last = 0;
  for (const auto& name : names_) {
    if (name.ends_with(".claim"))
      last = std::max(last, static_cast<int>(parse_integer(split(name, '.')[0]).value_or(0)));
  }
  return last;
}

void OldJob::add(std::vector<Entry>& entries, const std::string& name,
                 const std::function<Json(Json)>& as_entry) const {
  if (!host::stamp_of(folder_ / name)) return;
  const auto record = read(name);
  entries.emplace_back(journal::Lost{(folder_ / name).string() + " was damaged"});
  if (record.empty()) return;
  try {
    entries.back() = journal::decode<Entry>(dump_document(as_entry(record), kOldFormat), folder_ / name);
  } catch (const journal::Unreadable&) {
    return;
  }
}

void OldJob::add_attempt(std::vector<Entry>& entries, int number) const {
  const auto file = [&](std::string_view kind) { return fmt::format("{}.{}", number, kind); };
  const Json own{{"attempt", number}};
  add(entries, file("claim"), under("claimed", "claim", own));
  if (const auto text = host::read_file(folder_ / file("changed")))
    entries.emplace_back(journal::InputsChanged{number, words(*text, "\n")});
  add(entries, file("before"),
      under("started", "before", {{"attempt", number}, {"claimed_ns", written_ns(file("claim"))}}));
  for (const auto& name : host::list_folder(folder_ / file("declared")))
    add(entries, file("declared") + "/" + name, under("declared", "declaration", own));
  for (auto steps = parse_integer(host::read_file(folder_ / file("steps")).value_or("")).value_or(0); steps > 0;
       --steps)
    entries.emplace_back(journal::Marked{number, Mark::stepped});
  for (const auto mark : {Mark::progressed, Mark::finished, Mark::examined, Mark::rolled_back, Mark::answered}) {
    if (const auto name = file(journal::kMarkNames[static_cast<std::size_t>(mark)]); has(name))
      entries.emplace_back(journal::Marked{number, mark, written_ns(name) / 1'000'000});
  }
  add(entries, file("exit"), under("exited", "files", own));
  add(entries, file("left"), under("left", "files", own));
  add(entries, file("end"), under("ended", "ending", own));
  add_withdrawal(entries, number);
  if (has(file("forgiven"))) entries.emplace_back(journal::Retried{});
}

void OldJob::add_withdrawal(std::vector<Entry>& entries, int of_attempt) const {
  const auto withdrawal = read("withdrawn.json");
  if (!has("withdrawn.json") || withdrawal.value("/seal/attempt"_json_pointer, 0) != of_attempt) return;
  add(entries, "withdrawn.json",
      [](const Json& record) { return under("sealed", "seal")(record.value("seal", Json())); });
  entries.push_back(
      withdrawal.value("must_rerun", true)
          ? Entry(journal::Revoked{withdrawal.value("not_before", Time{0}), withdrawal.value("is_cleared", false)})
          : Entry(journal::Suspended{}));
}

std::vector<Entry> OldJob::entries() const {
  std::vector<Entry> entries;
  // A slot walks along the order's `next`, but must not run what the old daemon has ordered.
  if (!read("order.json").empty()) {
    add(entries, "order.json", under("ordered", "order"));
    entries.emplace_back(journal::Blocked{});
  }
  add_withdrawal(entries, 0);
  for (int number = 1; number <= attempts(); ++number) add_attempt(entries, number);
  add(entries, "checkpoint.json", under("checkpointed", "checkpoint"));
  add(entries, "verdict.json", under("blocked", "verdict"));
  add(entries, "seal.json", under("sealed", "seal"));
  if (const auto record = fold(entries);
      !record.seal && !record.since_last_seal().empty() &&
      record.attempts.back().ending.value_or(journal::Ending{}).outcome == journal::Outcome::completed)
    entries.emplace_back(journal::Lost{"its seal was gone from " + folder_.string()});
  for (const auto& name : names_) {
    for (const auto* kind : {"purged", "consumed"}) {
      if (const auto prefix = std::string(kind) + "."; name.starts_with(prefix))
        add(entries, name, under("relocated", kind, {{"by", name.substr(prefix.size())}}));
    }
  }
  add(entries, "purged-unsealed.json", under("relocated", "purged_unsealed"));
  if (has("freed")) entries.emplace_back(journal::Relocated{.freed = 0});
  return entries;
}

std::optional<OldJob::OpenAttempt> OldJob::open_attempt() const {
  const auto file = [last = attempts()](std::string_view kind) { return fmt::format("{}.{}", last, kind); };
  if (!has(file("claim")) || has(file("end"))) return std::nullopt;
  const auto claim = read(file("claim"));
  const auto order = read("order.json");
  const Time silence = host::now() - std::max(written_ns(file("claim")), written_ns(file("beat"))) / 1'000'000;
  return OpenAttempt{claim.value("slurm_id", ""), claim.value("slot", ""),
                     silence < 3 * order.value("/budget/heartbeat_seconds"_json_pointer, Time{10}) * kSecond};
}

void OldJob::hold_order() const {
  auto order = read("order.json");
  if (order.empty() || has("seal.json") || order.value("is_held", false)) return;
  order["is_held"] = true;
  host::write_file(folder_ / "order.json", dump_document(std::move(order), kOldFormat));
}

void OldJob::remove_records() const {
  for (const auto& name : names_) {
    const auto stays = [&](std::string_view suffix) {
      return is_digits(name.substr(0, name.find('.'))) && name.ends_with(suffix);
    };
    if (!stays(".log") && !stays(".cmd") && !stays(".beat") && !stays(".extras") && !stays(journal::kEntrySuffix))
      std::filesystem::remove_all(folder_ / name);
  }
}

}  // namespace stint::upgrade
