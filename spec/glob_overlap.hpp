#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

// Globs held against each other, with no look at any file. All are whole, normal paths. One that ends in / stands for
// everything below its folders.
namespace stint {

// Whether some path matches both, as out/a_mean.nc does for out/a_* and out/*_mean.nc.
bool globs_meet(std::string_view one, std::string_view other);
// Whether every path that `narrow` matches is matched by `wide` too, as for out/a_* and out/.
bool glob_covers(std::string_view wide, std::string_view narrow);
// What every match starts with: the text before the first wildcard, without its escapes.
std::string fixed_start(std::string_view glob);
bool has_wildcard(std::string_view glob);

// Finds the globs that meet a given one, without trying those in other folders.
template <class Owner>
class GlobIndex {
 public:
  struct Entry {
    std::string glob;
    Owner owner;
  };

  void add(const std::string& glob, Owner owner) { by_start_.emplace(fixed_start(glob), Entry{glob, owner}); }

  [[nodiscard]] std::vector<const Entry*> meeting(const std::string& glob) const {
    std::vector<const Entry*> found;
    const auto consider = [&](const Entry& entry) {
      if (globs_meet(glob, entry.glob)) found.push_back(&entry);
    };
    const auto start = fixed_start(glob);
    for (std::size_t length = 0; length < start.size(); ++length) {
      for (auto [at, end] = by_start_.equal_range(std::string_view(start).substr(0, length)); at != end; ++at)
        consider(at->second);
    }
    for (auto at = by_start_.lower_bound(start); at != by_start_.end() && at->first.starts_with(start); ++at)
      consider(at->second);
    return found;
  }

 private:
  std::multimap<std::string, Entry, std::less<>> by_start_;
};

}  // namespace stint
