#pragma once

#include <functional>
#include <unordered_map>

#include "engine/journal/batches.hpp"
#include "engine/journal/entries.hpp"
#include "engine/journal/segments.hpp"

namespace stint::journal {

// The jobs' journals on one machine. Whoever changes a job links entry n+1, having read entries 1 to n. Whoever loses
// reads again.
//
// Entries never change. A journal's first entries may be in a segment, and its later ones in the job's folder. Packing
// removes them from the folder in order, so a folder that has entry 1 has them all. A pool's job starts in a batch.
class Journal {
 public:
  Journal(host::Host& host, Layout paths)
      : layout(std::move(paths)), batches(host, layout), host_(host), segments_(host, layout) {}

  JobRecord read(const std::string& job);
  // As it was last read or written, if it is still in memory. For facts that no other process can have changed.
  JobRecord recall(const std::string& job);
  // Cheaper than read(): for most jobs it lists the folder and reads only the last entry.
  std::optional<Seal> seal(const std::string& job);
  // False if the job does not admit it.
  bool append(const std::string& job, Entry entry);
  // The same for entries of different jobs, which are written side by side.
  void append_all(std::vector<std::pair<std::string, Entry>> entries);

  // Every job that has any record. It reads all folders and segments.
  Strings recorded_jobs();
  // The jobs that have a folder, or more than an order in a batch.
  Strings unpacked_jobs();
  Strings jobs_with_folders() { return names_spread_in(layout.jobs()); }

  // Until the next call, the job's entries go into that turn, if its journal is open there. No other process of this
  // node may do the same meanwhile.
  void write_in_turn(const std::string& job, const Turn& turn);
  [[nodiscard]] bool is_in_own_turn(const std::string& job) const;
  // The file whose time shows when that entry was written, unless a batch has grown since.
  [[nodiscard]] host::Path file_with_last_entry(const std::string& job, int number) const;
  // Whether the job's journal was open in a batch when it was last read.
  [[nodiscard]] std::optional<int> open_batch_of(const std::string& job) const;

  // The job's entries as they are stored.
  Block block(const std::string& job);
  // Like block(), but a finished job's orders are cut down to `job`, `next` and `archive`.
  Block compact_block(const std::string& job);
  // Like compact_block(), but nothing if a segment already has every entry.
  std::optional<Block> unpacked_block(const std::string& job);
  JobRecord fold_block(const Block& block);
  // Writes those of a copy's entries that are missing or damaged here. False if there were none.
  bool put_back(const Block& copy);
  // Removes the entry files up to that number, once a segment has them.
  void remove_entries(const std::string& job, int up_to);
  [[nodiscard]] std::string text_of(const Entry& entry) const;
  [[nodiscard]] Entry entry_in(const std::string& text, const host::Path& file) const;

  // A part of an attempt's log or script, wherever that is. Empty past its end.
  std::string read_part(const std::string& job, int attempt, std::string_view kind, std::int64_t from,
                        std::int64_t most);
  // Nothing if there is no such file.
  std::optional<std::int64_t> size_of(const std::string& job, int attempt, std::string_view kind);
  std::string log_tail(const std::string& job, int attempt, int lines);

  const Layout layout;
  Batches batches;
  // Optional hints from the process that packs. False skips the search of the segments, or of the batches.
  std::function<bool(const std::string& job)> may_be_packed;
  std::function<bool(const std::string& job)> may_be_pooled;

 protected:
  Strings names_spread_in(const host::Path& folder);

  host::Host& host_;

 private:
  struct Known {
    Block block;
    std::vector<std::size_t> orders;  // Their places among the entries.
    JobRecord record;
    int packed = 0;      // How many entries were last seen in a segment.
    int pooled = 0;      // The same for a batch.
    int open_batch = 0;  // The batch that takes its next entry; 0 for the job's folder.
  };

  std::vector<int> entry_numbers(const std::string& job);
  std::optional<Block> find_packed(const std::string& job, bool has_entries);
  [[nodiscard]] Block compact(const Known& known) const;
  Known& load(const std::string& job, int at_least = 0);
  bool try_load(Known& known, int& at_least, int tries);
  void write_again(const Block& block, std::size_t first);
  void add_text(Known& known, std::string text);
  static void add(Known& known, std::string text, const Entry& entry);
  bool has_won(Known& known, const std::string& text);

  bool link(Known& known, const Entry& entry, const std::string& text);
  [[nodiscard]] host::Path logs_file_of(const PackedFile& file) const;
  void forget_if_settled(const std::string& job);
  std::optional<PackedFile> packed_file(const std::string& job, int attempt, std::string_view kind);

  Segments segments_;
  std::unordered_map<std::string, Known> known_;
  std::string last_settled_;
  std::string own_job_;
  Turn own_turn_;
};

}  // namespace stint::journal
