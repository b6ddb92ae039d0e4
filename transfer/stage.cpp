#include "transfer/stage.hpp"

#include <algorithm>

#include "transfer/lines.hpp"
#include "transfer/replaced.hpp"
#include "transfer/rsync.hpp"

namespace stint::transfer {
namespace {

// rsync's temporary file does not tell which folder it is for, so a note beside it lists the large files on their way.
constexpr const char* kNote = "names";
constexpr Format kNoteFormat{"sending", 1};

// rsync adds a dot and six letters to the last part of the name, which it cuts if that is long.
bool is_temporary_for(std::string_view orphan, std::string_view name) {
  constexpr std::size_t kAdded = 7;
  constexpr std::size_t kLongestUncut = 240;
  if (leaf_of(orphan).size() <= kAdded) return false;
  const auto stem = leaf_of(orphan).substr(0, leaf_of(orphan).size() - kAdded);
  return stem.size() > kLongestUncut ? leaf_of(name).starts_with(stem) : leaf_of(name) == stem;
}

}  // namespace

std::vector<Proof> read_back(Folder& folder, const Strings& names) {
  // The stamp is taken first, so that it cannot cover a change that the hash missed.
  const auto stamps = folder.look(names);
  const auto digests = folder.hash(names, Reading::from_disk);
  std::vector<Proof> proofs;
  for (std::size_t i = 0; i < names.size(); ++i) proofs.push_back({stamps[i], digests[i]});
  return proofs;
}

Stage::Stage(Folder& folder, const std::string& key, Times times)
    : folder_(folder),
      times_(times),
      root_(below(kOwnFolder, "stage-" + key)),
      files_(can_move() ? below(root_, "files") : ""),
      temporary_(below(root_, "temporary")) {}

void Stage::open() {
  // rsync would write through a link here if its source has since become a folder.
  Strings links;
  walk(folder_, root_, [&](const std::string& name, const Stamp& stamp) {
    if (stamp.kind == Kind::link) links.push_back(name);
    return true;
  });
  folder_.discard(links);
  for (const auto& temporary : can_move() ? names_in(folder_, temporary_) : Strings()) {
    const auto note = below(temporary, kNote);
    if (folder_.look_at(note).kind != Kind::file) continue;
    Strings names;
    read_records(Fetched(folder_, {note}).root() / note, folder_.address(note), kNoteFormat, 0,
                 [&](const Record& record) { names.push_back(record.name); });
    keep_orphans(temporary, std::move(names));
  }
  folder_.make_folder(root_, Folder::Privacy::owner_only);
  folder_.discard({temporary_});
  NewFolders parts{{temporary_, 0777}};
  if (can_move()) parts.emplace(files_, 0777);
  folder_.make_folders(parts);
}

// A receiver that gets SIGKILL leaves its temporary file, where rsync never looks again.
void Stage::keep_orphans(const std::string& temporary, Strings candidates) {
  // In the order of sending, so that of two files with the same last part the first that is missing is meant.
  std::ranges::sort(candidates, {}, [](const std::string& name) { return std::string(parent_of(name)) + '/'; });
  for (const auto& orphan : names_in(folder_, temporary)) {
    const auto name = std::ranges::find_if(candidates, [&](const std::string& candidate) {
      return is_temporary_for(orphan, candidate) && folder_.look_at(name_of(candidate)).kind == Kind::absent;
    });
    if (name == candidates.end()) continue;
    const auto partial = below(below(name_of(std::string(parent_of(*name))), kPartialFolder), leaf_of(*name));
    const auto stamps = folder_.look({orphan, partial});
    if (stamps[0].size <= stamps[1].size) continue;
    folder_.discard({partial});
    folder_.make_folder(std::string(parent_of(partial)), Folder::Privacy::usual);
    folder_.move({{orphan, partial}});
  }
}

std::int64_t Stage::bytes() {
  std::int64_t bytes = 0;
  walk(folder_, root_, [&](const std::string&, const Stamp& stamp) {
    if (stamp.kind == Kind::file) bytes += stamp.size;
    return true;
  });
  return bytes;
}

std::string Stage::make_temporary_folder() {
  auto name = below(temporary_, host::random_hex(12));
  folder_.make_folders({{name, 0777}});
  return name;
}

std::string Stage::send(Folder& from, const Strings& names, const Parcel& entries, std::int64_t bytes_per_second,
                        Share& share) {
  RsyncCall call{.from = from.address(),
                 .to = folder_.address(files_),
                 .ssh = from.is_local() ? folder_.ssh() : from.ssh(),
                 .names = names,
                 .options = {"--links", "--perms"},
                 .bytes_per_second = bytes_per_second,
                 .on_progress = [&](std::int64_t bytes) { share.reach(bytes); }};
  const auto add = [&](const Strings& more) { call.options.insert(call.options.end(), more.begin(), more.end()); };
  const auto run = [&] {
    const auto result = rsync(call);
    return result.ok() ? "" : std::string(trim(result.err));
  };
  const bool has_holes = std::ranges::any_of(entries, &Entry::sparse);
  if (has_holes) add({"--sparse"});
  if (times_ == Times::kept) add({"--times"});
  Strings large;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (can_move() && is_large(*entries[i])) large.push_back(names[i]);
  }
  // For a small file, a temporary one would double rsync's work, and the stage hides it anyway. rsync 3.1 cannot keep
  // holes in this way.
  if (can_move() && large.empty() && !has_holes) {
    add({"--inplace", "--whole-file"});
    return run();
  }

  const auto temporary = make_temporary_folder();
  if (!large.empty()) {
    Draft note;
    note.add(kNoteFormat.first_line());
    for (const auto& name : large) note.add(format_record({.name = name}));
    note.store(folder_, below(temporary, kNote));
  }
  // Between local folders rsync would otherwise ignore the partial file.
  add({"--no-whole-file", "--temp-dir=" + folder_.option_path(temporary),
       "--partial-dir=" + (can_move() ? kPartialFolder : folder_.option_path(below(root_, "partial")))});
  if (!can_move()) add({"--ignore-existing"});
  call.before_retry = [&] { keep_orphans(temporary, large); };
  auto errors = run();
  folder_.discard({temporary});
  return errors;
}

std::vector<Proof> Stage::prove(const Strings& names) { return read_back(folder_, all_below(files_, names)); }

std::vector<std::optional<std::uint64_t>> Stage::place(const std::vector<Move>& moves,
                                                       const std::vector<Proof>& proofs) {
  std::vector<Move> whole;
  Strings names;
  for (const auto& [from, to] : moves) {
    whole.push_back({name_of(from), to});
    names.push_back(to);
  }
  if (can_move()) folder_.move_in(whole);
  const auto stamps = folder_.look(names);
  std::vector<std::optional<std::uint64_t>> marks;
  for (std::size_t i = 0; i < stamps.size(); ++i) {
    auto proven = proofs[i].stamp;
    proven.changed_ns = stamps[i].changed_ns;  // A rename sets it.
    marks.push_back(proven.mark() == stamps[i].mark() ? std::optional(proven.mark()) : std::nullopt);
  }
  return marks;
}

void Stage::reject(const Strings& names, const std::vector<Proof>& proofs) {
  if (can_move()) return folder_.discard(all_below(files_, names));
  // Under its real name, the file may be another archive's.
  std::vector<Displaced> files;
  for (std::size_t i = 0; i < names.size(); ++i) files.push_back({names[i], proofs[i].stamp, proofs[i].digest});
  set_aside(folder_, files);
}

void Stage::clear() { folder_.discard({root_}); }

}  // namespace stint::transfer
