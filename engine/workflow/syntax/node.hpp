#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"
#include "engine/workflow/diagnostics.hpp"

namespace stint::workflow {

// A value of the configuration tree. Scalars stay the text that was written.
struct Node {
  enum class Kind : std::uint8_t { scalar, list, mapping };
  enum class Style : std::uint8_t { plain, quoted, block };

  Kind kind = Kind::scalar;
  Style style = Style::plain;
  mutable bool used = false;  // A placeholder has named it, so its key is no typo.
  std::string key;            // In upper case. Empty in a list.
  std::string text;
  std::vector<Node> children;
  Origin where;
  Origin key_where;
  std::string written;  // The text before other keys' values were put in, if any were.

  static Node scalar(std::string value, const Origin& origin = {});
  static Node mapping(const Origin& origin = {});

  [[nodiscard]] bool is_scalar() const { return kind == Kind::scalar; }
  [[nodiscard]] bool is_list() const { return kind == Kind::list; }
  [[nodiscard]] bool is_mapping() const { return kind == Kind::mapping; }
  [[nodiscard]] bool is_empty() const { return text.empty() && children.empty(); }

  // The entry under a key or a dotted path of keys, in upper case, even if it is empty.
  [[nodiscard]] const Node* find(std::string_view path) const;
  Node* find(std::string_view path);
  // The same, but an empty value counts as not set.
  [[nodiscard]] const Node* get(std::string_view path) const;
  // Empty if it is not set.
  [[nodiscard]] std::string text_at(std::string_view path) const;

  // Takes another value and keeps its own key.
  void assign(Node value);
  // Makes the mappings on the way.
  void put(std::string_view path, Node value);
};

// Mappings merge key by key; in any other pairing `over` replaces, except that nothing never replaces a mapping.
enum class Empty { unsets, yields };
void merge(Node& base, Node over, Empty empty = Empty::unsets);

struct TreeSize {
  std::size_t values = 0;
  std::size_t bytes = 0;
  std::size_t depth = 0;
};
TreeSize size_of(const Node& node);

// Counts what aliases, placeholders and loops add to a tree, and throws once that passes a limit.
class SizeBudget {
 public:
  void spend(const TreeSize& size, const Origin& where);

 private:
  TreeSize spent_;
};

// As a template shows it: booleans read True and False, and lists read ['a', 'b'].
std::string template_text(const Node& node);

// A selector as it was typed. Unquoted, YAML reads [1:3] as a list of "1:3", and [2:] as a list of a mapping.
std::string selection_text(const Node& node);

// A list's items, or else the node itself.
std::vector<const Node*> items_of(const Node& node);
// The pieces of a scalar, or of each item of a list, between any of the separators.
Strings words_of(const Node& node, std::string_view separators = kBlanks);

std::optional<bool> parse_boolean(std::string_view text);

}  // namespace stint::workflow
