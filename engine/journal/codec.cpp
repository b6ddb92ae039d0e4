#include "engine/journal/codec.hpp"

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/names.hpp"
#include "engine/journal/entries.hpp"
#include "engine/journal/lease.hpp"
#include "engine/journal/segments.hpp"

template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& out, const std::optional<T>& value) { out = value ? json(*value) : json(); }
  static void from_json(const json& in, std::optional<T>& value) {
    value = in.is_null() ? std::nullopt : std::optional(in.get<T>());
  }
};

// A field's name is its key on disk. A key that is missing keeps its default, so that fields can be added; the
// defaults are thus part of the format. The records that only stint reads, and that each job has, leave out what is
// blank.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and members.
#define STINT_GET(field) \
  if (const auto found = in.find(#field); found != in.end()) found->get_to(record.field);
#define STINT_PUT(field) out[#field] = record.field;
#define STINT_PUT_UNLESS_BLANK(field) \
  if (!is_blank(record.field) || !is_blank(usual.field)) STINT_PUT(field)
#define STINT_CONVERT(put, Record, ...)                               \
  inline void to_json(Json& out, const Record& record) {              \
    [[maybe_unused]] static const Record usual;                       \
    out = Json::object();                                             \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(put, __VA_ARGS__))       \
  }                                                                   \
  inline void from_json(const Json& in, Record& record) {             \
    require_object(in);                                               \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(STINT_GET, __VA_ARGS__)) \
  }
// NOLINTEND(bugprone-macro-parentheses)
#define STINT_FIELDS(...) STINT_CONVERT(STINT_PUT, __VA_ARGS__)
#define STINT_SPARSE_FIELDS(...) STINT_CONVERT(STINT_PUT_UNLESS_BLANK, __VA_ARGS__)

namespace stint {
namespace {

template <class T>
bool is_blank(const T& value) {
  if constexpr (requires { value.empty(); }) {
    return value.empty();
  } else if constexpr (std::is_same_v<T, Trial>) {
    return value == Trial::none;
  } else if constexpr (std::is_constructible_v<bool, T> && !std::is_enum_v<T>) {
    return !value;
  } else {
    return false;
  }
}

void require_object(const Json& value) { std::ignore = value.get_ref<const Json::object_t&>(); }

}  // namespace

STINT_FIELDS(Expected, count, is_optional)
STINT_SPARSE_FIELDS(OwnCheckpoints, globs, count, verify, pointers)
STINT_SPARSE_FIELDS(FileRules, restarts, outputs, state, expected, takes_declarations, seals_all, ignored, is_tracked,
                    inputs, consumes, watched, checkpoints, verify, fingerprint, on_rollback, on_warning)
STINT_SPARSE_FIELDS(Via, put, get, sha256, timeout_seconds, lists)
STINT_FIELDS(Stripe, folder, count, bytes)
STINT_SPARSE_FIELDS(JobSetup, modules, spack, variables, sets_threads_by_rank, records_binding, profiler, stripes,
                    has_local_scratch)
}  // namespace stint

namespace stint::journal {

constexpr int kFormat = 2;

void to_json(Json& out, Outcome outcome) { out = kOutcomeNames[index_of(outcome)]; }
void from_json(const Json& in, Outcome& outcome) {
  outcome = enum_named<Outcome>(kOutcomeNames, in.get<std::string>()).value_or(Outcome::lost);
}

void to_json(Json& out, Verb verb) { out = kVerbNames[index_of(verb)]; }
void from_json(const Json& in, Verb& verb) {
  const auto known = enum_named<Verb>(kVerbNames, in.get<std::string>());
  if (!known) throw Unreadable("this daemon does not know the command {}. Start a newer one.", in.get<std::string>());
  verb = *known;
}

STINT_SPARSE_FIELDS(Budget, retrials, delay_seconds, backoff, timeouts, can_roll_back, seconds, max_seconds, growth,
                    heartbeat_seconds)
STINT_SPARSE_FIELDS(Guard, job, outputs, restarts, by_stamp, is_previous)
STINT_SPARSE_FIELDS(Rival, job, glob, is_narrower)
STINT_FIELDS(Text, path, pieces)
STINT_SPARSE_FIELDS(SealedSource, job, next, readers, is_awaited, only_renews)
STINT_FIELDS(ArchiveOrder, from, to, purge, bandwidth, exclude, streams, bundle_bytes, ssh_config, only_master, mounted,
             only_sealed, far_folder, purges_newest_restarts, sources, unfinished, has_more_unfinished, group, is_stage,
             via)
STINT_FIELDS(PurgedUnsealed, from, to, ssh_config, files, via)
STINT_FIELDS(Purged, from, to, ssh_config, digest, names, copied, via)
STINT_FIELDS(SealRef, job, digest)
STINT_FIELDS(Outdated, job, readers)
STINT_FIELDS(Consumed, by, attempt, paths)
STINT_SPARSE_FIELDS(Share, cores, nodes, tasks, tasks_per_node, threads, is_step, gpus)
STINT_SPARSE_FIELDS(Remedy, match, tries, command, values, script, additional_files)
STINT_SPARSE_FIELDS(Branch, run, job, campaign_id, digest, work_dir, kept_dir)
STINT_SPARSE_FIELDS(Decided, until, chunk, remedy, remedy_changes, left_out, settings, branch)
STINT_SPARSE_FIELDS(Order, job, next, lane, starts_chain, is_per_chunk, parents, far_parents, guards, rivals, budget,
                    interpreter, script, additional_files, archive, root_dir, work_dir, aside_dir, name,
                    autosubmit_stem, step_prefix, files, setup, share, chunk, makers, outdated, retained, expired,
                    stall_seconds, grace_seconds, warn_seconds, concurrent, peers_token, epoch, retired_slots, trial,
                    pool, until, outlives_until, may_resubmit, remedies, decided)
STINT_SPARSE_FIELDS(Claim, slot, slurm_id, nodes, started, queued, cores, user, account, partition, is_packed)

STINT_SPARSE_FIELDS(FileRecord, path, size, modified_ns, inode, is_restart, sha256, is_state, is_retained, link,
                    has_grown, is_auto, fingerprint)
STINT_FIELDS(BadInput, job, attempt, found)
STINT_SPARSE_FIELDS(Ending, outcome, ended, exit_code, detail, by_runner, is_free, is_hopeless, disk_full,
                    stopped_cleanly, is_quiet, is_question, bad_inputs, billed, unsealed_job, remedy)
STINT_SPARSE_FIELDS(Snapshot, files, parents, globs, empty_folders, inputs, removed, resumed, tracked_from, is_in_sight)
STINT_SPARSE_FIELDS(Writes, paths, originals, made_folders, removed_folders, elsewhere, shared, young, blind, habits,
                    is_final)
STINT_FIELDS(Declaration, globs, is_restart, before)
STINT_FIELDS(Checkpoint, snapshot, resume, seen, earlier, time, absent, unlisted)
STINT_FIELDS(Acceptance, path, sealed_sha256, by, why)
STINT_SPARSE_FIELDS(Seal, attempt, sealed, snapshot, digest, accepted, decided)
STINT_FIELDS(Verdict, is_skipped, cause)
STINT_SPARSE_FIELDS(Note, slot, job, has_ended, why_empty, is_excused, has_request, notice, idle_core_ms, awaited,
                    is_last, has_begun_pool)
STINT_FIELDS(BatchHead, pool, epoch, jobs)
STINT_FIELDS(Request, verb, jobs, by, ends_running, keeps_queued, frozen, revision, removed, staged, project_dir,
             project_files, files, why)
STINT_FIELDS(Answer, changed, refusal, is_final, has_reached_slurm)
STINT_FIELDS(Decisions, held, cancelled, skipped)
STINT_FIELDS(Control, epoch, mode, last_request, last_changed, second_copy)
STINT_SPARSE_FIELDS(PackedFile, name, segment, offset, size, pooled)
STINT_SPARSE_FIELDS(BlockHead, job, entries, files, batch)
STINT_FIELDS(LeaseRecord, host, pid, start_ticks, beat, beat_seconds, is_brief, is_released, ready_at_byte)

void to_json(Json& out, Mark mark) { out = kMarkNames[index_of(mark)]; }
void from_json(const Json& in, Mark& mark) {
  const auto known = enum_named<Mark>(kMarkNames, in.get<std::string>());
  if (!known) throw Unreadable("it has the unknown mark {}", in.dump());
  mark = *known;
}

STINT_SPARSE_FIELDS(Ordered, order, is_before_work)
STINT_SPARSE_FIELDS(Blocked, ending, verdict, is_before_work)
STINT_FIELDS(Claimed, attempt, claim)
STINT_FIELDS(Started, attempt, before, claimed_ns)
STINT_FIELDS(Marked, attempt, mark, time)
STINT_FIELDS(Declared, attempt, declaration)
STINT_FIELDS(InputsChanged, attempt, changes)
STINT_FIELDS(Checkpointed, attempt, checkpoint)
STINT_SPARSE_FIELDS(Exited, attempt, files, writes)
STINT_FIELDS(Tracked, attempt, writes)
STINT_FIELDS(Left, attempt, files)
STINT_FIELDS(Ended, attempt, ending)
STINT_SPARSE_FIELDS(Sealed, seal, writes, billed)
STINT_FIELDS(Revoked, not_before, is_cleared, stopped)
STINT_FIELDS(Reset, not_before, is_cleared, stopped, attempts)
STINT_FIELDS(Accepted, attempt, files, by, why)
STINT_SPARSE_FIELDS(Relocated, by, purged, purged_unsealed, consumed, freed)
STINT_FIELDS(Awaited, time, has_come)
STINT_FIELDS(Lost, what)

void to_json(Json& out, const Entry& entry) {
  std::visit(
      [&]<class Kind>(const Kind& fields) {
        if constexpr (!std::is_empty_v<Kind>) out = fields;
      },
      entry);
  out["entry"] = kEntryNames[entry.index()];
}

template <std::size_t Index = 0>
Entry entry_from(const Json& in, const std::string& name) {
  if constexpr (Index == std::variant_size_v<Entry>) {
    throw Unreadable("it is of the unknown kind {}", name);
  } else {
    using Kind = std::variant_alternative_t<Index, Entry>;
    if (name != kEntryNames[Index]) return entry_from<Index + 1>(in, name);
    Kind fields;
    if constexpr (!std::is_empty_v<Kind>) in.get_to(fields);
    return fields;
  }
}

void from_json(const Json& in, Entry& entry) { entry = entry_from(in, in.at("entry")); }

template <class Record>
std::string encode(const Record& record) {
  return dump_document(record, kFormat);
}

template <class Record>
Record decode(std::string_view text, const std::filesystem::path& file) {
  try {
    return load_document(text, kFormat, file.string()).template get<Record>();
  } catch (const Json::exception& error) {
    throw Unreadable("{} is damaged ({}). Restore it from a backup.", file.string(), error.what());
  } catch (const Failure& error) {
    throw Unreadable("{}", error.what());
  }
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define STINT_RECORD(Record)                  \
  template std::string encode(const Record&); \
  template Record decode<Record>(std::string_view, const std::filesystem::path&);
// NOLINTEND(bugprone-macro-parentheses)
STINT_RECORD(Order)
STINT_RECORD(Entry)
STINT_RECORD(Control)
STINT_RECORD(BlockHead)
STINT_RECORD(BatchHead)
STINT_RECORD(Snapshot)
STINT_RECORD(Note)
STINT_RECORD(Via)
STINT_RECORD(Purged)
STINT_RECORD(FileRecord)
STINT_RECORD(Request)
STINT_RECORD(Answer)
STINT_RECORD(Decisions)
STINT_RECORD(LeaseRecord)

}  // namespace stint::journal
