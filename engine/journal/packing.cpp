#include "engine/journal/packing.hpp"

#include <set>

namespace stint::journal {
namespace {

// The daemon waits for the copy, and a file this large is worth an inode.
constexpr std::int64_t kLargestPackedLog = std::int64_t{64} << 20;
constexpr std::int64_t kSegmentBytes = std::int64_t{1} << 30;

class SegmentDraft {
 public:
  SegmentDraft(host::Host& host, Journal& journal) : host_(host), journal_(journal), segments_(host, journal.layout) {}

  void add(Finished finished, const Strings& live_slots) {
    const auto& layout = journal_.layout;
    const auto& job = blocks_.emplace_back(std::move(finished.block)).job;
    const auto folder = layout.job(job);
    for (std::size_t place = 0; place < finished.slots.size(); ++place) {
      const auto name = [&](std::string_view kind) { return fmt::format("{}.{}", place + 1, kind); };
      for (const auto* kind : {"cmd", "log"}) {
        add_file(folder / name(kind), name(kind));
        if (has_pools_) add_file(layout.loose_file(job, static_cast<int>(place) + 1, kind), name(kind));
      }
      if (const auto& slot = finished.slots[place];
          slots_.insert(slot).second && std::ranges::count(live_slots, slot) == 0)
        add_file(layout.slot_log(slot), name("slot"));
    }
  }

  [[nodiscard]] bool is_full() const { return bytes_ >= kSegmentBytes; }

  void write(const std::set<host::Path>& needed_folders, int after) {
    if (blocks_.empty()) return;
    const int segment = std::max(segments_.next_number(), after + 1);
    const auto sizes = host_.join_files(paths_, segments_.logs_file(segment));
    std::int64_t offset = 0;
    for (std::size_t i = 0; i < paths_.size(); offset += sizes[i++]) {
      auto& files = blocks_[owners_[i].first].files;
      std::erase_if(files, [&](const PackedFile& file) { return file.name == owners_[i].second; });
      files.push_back({owners_[i].second, segment, offset, sizes[i]});
    }
    segments_.add(segment, blocks_);
    for (const auto& path : paths_) host_.remove_file(path);
    for (const auto& block : blocks_) clear_folder(block);
    for (const auto& token : slots_) {
      if (const auto folder = journal_.layout.slot_log(token).parent_path(); !needed_folders.contains(folder))
        host_.remove_empty_folder(folder);
    }
  }

 private:
  void add_file(const host::Path& path, std::string name) {
    const auto stamp = host_.stamp_of(path);
    if (!stamp || stamp->size > kLargestPackedLog) return;
    bytes_ += stamp->size;
    paths_.push_back(path);
    owners_.emplace_back(blocks_.size() - 1, std::move(name));
  }

  void clear_folder(const Block& block) {
    const auto folder = journal_.layout.job(block.job);
    for (const auto& name : host_.list_folder(folder)) {
      if (name.ends_with(".beat")) host_.remove_file(folder / name);
      if (name != kHelpersFolder) continue;
      const auto helpers = folder / name;
      for (const auto& helper : host_.list_folder(helpers)) host_.remove_file(helpers / helper);
      host_.remove_empty_folder(helpers);
    }
    journal_.remove_entries(block.job, static_cast<int>(block.entries.size()));
    host_.remove_empty_folder(folder);
    host_.remove_empty_folder(folder.parent_path());
  }

  host::Host& host_;
  Journal& journal_;
  Segments segments_;
  std::vector<Block> blocks_;
  std::vector<host::Path> paths_;
  std::vector<std::pair<std::size_t, std::string>> owners_;  // For each path: its block, and its name there.
  std::set<std::string> slots_;
  std::int64_t bytes_ = 0;
  bool has_pools_ = journal_.batches.are_in_use();
};

}  // namespace

std::optional<Finished> as_finished(const JobRecord& record, std::optional<Block> unpacked) {
  if (!unpacked || std::ssize(unpacked->entries) != record.entries || record.has_open_attempt() || !record.loss.empty())
    return std::nullopt;
  Finished finished{std::move(*unpacked)};
  for (const auto& attempt : record.attempts) finished.slots.push_back(attempt.claim.slot);
  return finished;
}

std::optional<Finished> read_finished(Journal& journal, const std::string& job) {
  const auto record = journal.read(job);
  return as_finished(record, journal.unpacked_block(job));
}

void pack_records(host::Host& host, Journal& journal, std::vector<Finished> jobs, const Strings& live_slots,
                  int after) {
  std::set<host::Path> needed_folders;
  for (const auto& token : live_slots) needed_folders.insert(journal.layout.slot_log(token).parent_path());
  Segments(host, journal.layout).mend_indexes();
  for (auto job = jobs.begin(); job != jobs.end();) {
    SegmentDraft draft(host, journal);
    for (; job != jobs.end() && !draft.is_full(); ++job) draft.add(std::move(*job), live_slots);
    draft.write(needed_folders, after);
  }
}

}  // namespace stint::journal
