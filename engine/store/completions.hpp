#pragma once

#include <set>

#include "engine/store/store.hpp"

namespace stint::store {

// Which jobs are completed, by their numbers in one revision of the graph. It repeats the table of jobs, in a form
// that is read in a millisecond where that takes a second.
class Completions {
 public:
  Completions(int revision, std::size_t jobs) : key_(fmt::format("{}/{}", revision, jobs)), flags_(jobs) {}

  // Returns the rows of the other jobs. `number_of` is asked about names only if the stored flags are of another graph.
  std::vector<JobRow> load(Store& store,
                           const std::function<std::optional<std::size_t>(const std::string&)>& number_of);

  [[nodiscard]] const std::vector<bool>& flags() const { return flags_; }
  void set(std::size_t job, bool is_completed);
  void save(Store& store);

 private:
  bool read(Store& store);

  std::string key_;
  std::vector<bool> flags_;
  std::set<std::size_t> changed_blocks_;
  bool is_stored_ = false;
};

}  // namespace stint::store
