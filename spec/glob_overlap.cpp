#include "spec/glob_overlap.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "base/text.hpp"

namespace stint {
namespace {

// One character, or one of *, ? and [...].
struct Piece {
  std::string_view text;
  bool is_wild = false;

  [[nodiscard]] bool is_star() const { return is_wild && text == "*"; }
  [[nodiscard]] bool takes(const Piece& letter) const {
    return is_wild ? ::fnmatch(std::string(text).c_str(), std::string(letter.text).c_str(), 0) == 0
                   : text == letter.text;
  }
};

std::vector<Piece> pieces_in(std::string_view glob) {
  std::vector<Piece> pieces;
  while (!glob.empty()) {
    const bool is_escaped = glob.size() > 1 && glob[0] == '\\';
    if (is_escaped) glob.remove_prefix(1);
    const auto end_of_set = !is_escaped && glob[0] == '[' ? glob.find(']', 2) : std::string_view::npos;
    const bool is_set = end_of_set != std::string_view::npos;
    pieces.push_back(
        {glob.substr(0, is_set ? end_of_set + 1 : 1), is_set || (!is_escaped && (glob[0] == '*' || glob[0] == '?'))});
    glob.remove_prefix(pieces.back().text.size());
  }
  return pieces;
}

enum class Relation { meets, covers };

bool piece_fits(const Piece& a, const Piece& b, Relation relation) {
  if (!b.is_wild) return a.takes(b);
  if (relation == Relation::meets) return a.is_wild || b.takes(a);
  return a.is_wild && !b.is_star() && (a.text == "?" || a.text == b.text);
}

// For one name of each path. It marks how far the two can have got through the same text.
bool name_fits(std::string_view one, std::string_view other, Relation relation) {
  if (one == other) return true;
  const auto a = pieces_in(one);
  const auto b = pieces_in(other);
  const auto width = b.size() + 1;
  std::vector<bool> reached((a.size() + 1) * width);
  reached[0] = true;
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      if (!reached[i * width + j]) continue;
      const bool at_star =
          (i < a.size() && a[i].is_star()) || (relation == Relation::meets && j < b.size() && b[j].is_star());
      if (at_star && i < a.size()) reached[(i + 1) * width + j] = true;
      if (at_star && j < b.size()) reached[i * width + j + 1] = true;
      if (!at_star && i < a.size() && j < b.size() && piece_fits(a[i], b[j], relation))
        reached[(i + 1) * width + j + 1] = true;
    }
  }
  return reached.back();
}

bool path_fits(std::string_view one, std::string_view other, Relation relation) {
  const auto a = split(one, '/');
  const auto b = split(other, '/');
  for (std::size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
    if (i + 1 == a.size() && one.ends_with('/')) return true;
    if (i + 1 == b.size() && other.ends_with('/')) return relation == Relation::meets;
    if (!name_fits(a[i], b[i], relation)) return false;
  }
  return a.size() == b.size();
}

}  // namespace

bool globs_meet(std::string_view one, std::string_view other) { return path_fits(one, other, Relation::meets); }
bool glob_covers(std::string_view wide, std::string_view narrow) { return path_fits(wide, narrow, Relation::covers); }

std::string fixed_start(std::string_view glob) {
  std::string start;
  for (const auto& piece : pieces_in(glob)) {
    if (piece.is_wild) break;
    start += piece.text;
  }
  return start;
}

bool has_wildcard(std::string_view glob) {
  return glob.ends_with('/') || std::ranges::any_of(pieces_in(glob), &Piece::is_wild);
}

}  // namespace stint
