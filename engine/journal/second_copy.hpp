#pragma once

#include "engine/journal/journal.hpp"

namespace stint::journal {

// What a campaign could not make again, kept in the user's state folder, out of a scratch purge's reach. It has the
// layout of a run directory, without logs. Journals that are not yet packed are in recent/, as blocks.
class SecondCopy {
 public:
  // With no folder, it does nothing.
  SecondCopy(host::Host& host, Journal& journal, const host::Path& folder)
      : host_(host), journal_(journal), copy_{folder} {}

  // These three throw a Failure if the folder cannot be written, which must not stop a campaign.
  void add_journals(const std::vector<Block>& blocks);
  // The id, the frozen workflow, the users' decisions, and new segments. A new copy also gets all journals.
  void update();
  // Leaves one file in recent/, with the journals that no segment has, and returns their number.
  std::size_t compact();

  // Whether the run directory is a backup from before a reload.
  bool has_later_workflow();
  // Brings back those of the files of update() that the run directory lacks, other than segments.
  void restore_files();
  [[nodiscard]] bool has_more_segments() { return is_usable() && !segments_only_in(copy_, journal_.layout).empty(); }
  // The journals that have entries which the run directory lacks, as the copy has them.
  std::vector<Block> missing_journals();
  // Writes what missing_journals() has found into the run directory.
  void restore_journals(const std::vector<Block>& missing);

 private:
  [[nodiscard]] host::Path recent() const { return copy_.root / "recent"; }
  // Whether it exists, and is this campaign's.
  bool is_usable();
  std::map<std::string, Block> recent_blocks(const Strings& names);
  std::vector<int> segments_only_in(const Layout& one, const Layout& other);
  void copy_file(const host::Path& from, const host::Path& to);

  host::Host& host_;
  Journal& journal_;
  Layout copy_;
};

}  // namespace stint::journal
