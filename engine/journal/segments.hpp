#pragma once

#include "engine/journal/layout.hpp"
#include "host/host.hpp"

namespace stint::journal {

// A log or script, in the segment's file of logs.
struct PackedFile {
  std::string name;
  int segment = 0;
  std::int64_t offset = 0;
  std::int64_t size = 0;
  std::string pooled;  // In place of a segment: the file in pool/ that has it.
};

struct BlockHead {
  std::string job;
  int entries = 0;
  std::vector<PackedFile> files;
  int batch = 0;
};

// The first entries of one job's journal, outside its folder. As text, it is the head and each entry on a line.
struct Block {
  std::string job;
  Strings entries;  // Each ends its line. One that is lost is empty.
  std::vector<PackedFile> files;
  int batch = 0;  // Only of a block in pool/.

  [[nodiscard]] std::string text() const;
  // Takes the entries that it lacks from another copy of the same journal. False if there are none.
  bool complete_from(const Block& other);
};
// Parses blocks up to the first that is damaged or cut short.
std::vector<Block> blocks_in(std::string_view text);

// The packed records of a run directory. Segments never change, and only the holder of the lease adds one.
//
// N.records has blocks, and N.logs their files. index/N finds a job's block in the last 2^k segments up to N, where 2^k
// is the largest power of two that divides N. So a search reads a few lines of a few files, however many jobs there
// are.
class Segments {
 public:
  Segments(host::Host& host, const Layout& layout) : Segments(host, layout.packed()) {}
  Segments(host::Host& host, host::Path folder) : host_(&host), folder_(std::move(folder)) {}

  // The newest block of the job.
  [[nodiscard]] std::optional<Block> find(const std::string& job) const;
  [[nodiscard]] std::vector<int> numbers() const;
  [[nodiscard]] std::vector<Block> blocks(int segment) const;
  [[nodiscard]] host::Path records_file(int segment) const { return folder_ / (std::to_string(segment) + ".records"); }
  [[nodiscard]] host::Path logs_file(int segment) const { return folder_ / (std::to_string(segment) + ".logs"); }

  [[nodiscard]] int next_number() const;
  void add(int segment, const std::vector<Block>& blocks) const;
  // Rebuilds the indexes that a crash or a purge has left missing. False if none was.
  bool mend_indexes() const;
  // Rebuilds every index, as is needed after a segment has been restored.
  void renew_indexes() const;

 private:
  [[nodiscard]] int last_number() const;
  [[nodiscard]] host::Path index_file(int segment) const { return folder_ / "index" / std::to_string(segment); }
  [[nodiscard]] std::vector<int> indexes() const;
  [[nodiscard]] Strings own_lines(int segment) const;
  [[nodiscard]] Strings index_lines(int segment) const;
  void write_index(int segment, Strings lines) const;
  // The lines with that hash. Nothing if the index is gone.
  [[nodiscard]] std::optional<Strings> search(int index, std::uint64_t hash) const;

  host::Host* host_;
  host::Path folder_;
};

}  // namespace stint::journal
