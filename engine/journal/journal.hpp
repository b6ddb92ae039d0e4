#pragma once

#include <functional>
#include <unordered_map>

#include "engine/journal/entries.hpp"
#include "engine/journal/segments.hpp"

namespace stint::journal {

// The jobs' journals on one machine. Whoever changes a job links entry n+1, having read entries 1 to n. Whoever loses
// reads again.
//
// Entries never change. A journal's first entries may be in a segment, and its later ones in the job's folder. Packing
// removes them from the folder in order, so a folder that has entry 1 has them all.
class Journal {
 public:
  Journal(host::Host& host, Layout paths) : layout(std::move(paths)), host_(host), segments_(host, layout) {}

  JobRecord read(const std::string& job);
  // As it was last read or written, if it is still in memory. For facts that no other process can have changed.
  JobRecord recall(const std::string& job);
  // It costs three looks at the disk for most jobs.
  std::optional<Seal> seal(const std::string& job);
  // False if the job does not admit it.
  bool append(const std::string& job, Entry entry);
  // The same for entries of different jobs, which are written side by side.
  void append_all(std::vector<std::pair<std::string, Entry>> entries);

  // Every job that has any record. It reads all folders and segments.
  Strings recorded_jobs();
  Strings jobs_with_folders() { return names_spread_in(layout.jobs()); }

  // The job's entries as they are stored.
  Block block(const std::string& job);
  // The same without the scripts of orders that no slot can run any more.
  Block compact_block(const std::string& job);
  // The same, unless a segment has it all.
  std::optional<Block> unpacked_block(const std::string& job);
  JobRecord fold_block(const Block& block);
  // Writes those of a copy's entries that are missing or damaged here. False if there were none.
  bool put_back(const Block& copy);
  // For a job whose first entries are in a segment now.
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
  // Lets the process that packs spare itself the search for a job that it knows to be new.
  std::function<bool(const std::string& job)> may_be_packed;

 protected:
  Strings names_spread_in(const host::Path& folder);

  host::Host& host_;

 private:
  struct Known {
    Block block;
    std::vector<std::size_t> orders;  // Their places among the entries.
    JobRecord record;
    int packed = 0;  // So many of them were last seen in a segment.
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
  void forget_if_settled(const std::string& job);
  std::optional<PackedFile> packed_file(const std::string& job, int attempt, std::string_view kind);

  Segments segments_;
  std::unordered_map<std::string, Known> known_;
  std::string last_settled_;
};

}  // namespace stint::journal
