#include "engine/workflow/syntax/loops.hpp"

#include <algorithm>

#include "engine/workflow/syntax/placeholder.hpp"

namespace stint::workflow {
namespace {

const Node* loop_of(const Node& node) {
  const auto* loop = node.get("FOR");
  return loop != nullptr && loop->is_mapping() ? loop : nullptr;
}

bool holds_placeholder(const Node& node) {
  return std::ranges::count(node.text, '%') >= 2 || std::ranges::any_of(node.children, holds_placeholder);
}

// A list, or a string such as "[a, b]" or "a, b".
std::vector<Node> loop_items(const Node& values) {
  if (values.is_list()) return values.children;
  if (values.is_mapping()) return {values};
  auto text = trim(values.text);
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  std::vector<Node> items;
  if (trim(text).empty()) return items;
  for (const auto& item : cut_at_commas(text))
    items.push_back(Node::scalar(std::string(trim(item, " \t\n'\"")), values.where));
  return items;
}

void fill_name(Node& node, const std::string& name, bool is_dependency = false) {
  const Filler filler{
      [&](const Placeholder& found) { return found.name == "NAME" ? std::optional(name) : std::nullopt; },
      [](const Placeholder&) { return false; }};
  node.text = fill_placeholders(node.text, filler);
  if (is_dependency) node.key = upper(fill_placeholders(node.key, filler));
  // A nested loop has its own %NAME%, so the outer name is filled in only within that loop's FOR lists.
  const bool has_own_loop = loop_of(node) != nullptr;
  for (auto& child : node.children) {
    if (!has_own_loop || child.key == "FOR") fill_name(child, name, node.key == "DEPENDENCIES");
  }
}

std::vector<Node> copies_of(const Node& original, const Node& loop, SizeBudget& budget, Diagnostics& diagnostics) {
  const auto* name_list = loop.find("NAME");
  if (name_list == nullptr) {
    diagnostics.error(loop.key_where, "the FOR of {} has no NAME. Add one, such as \"NAME: [a, b]\".", original.key);
    return {};
  }
  auto body = original;
  std::erase_if(body.children, [](const Node& entry) { return entry.key == "FOR"; });
  const auto names = loop_items(*name_list);
  const auto size = size_of(body);
  budget.spend({size.values * names.size(), size.bytes * names.size()}, loop.key_where);
  std::vector<Node> copies(names.size(), body);
  for (const auto& list : loop.children) {
    auto items = loop_items(list);
    if (items.size() < names.size()) {
      diagnostics.error(list.where, "FOR.{} has {}, but FOR.NAME has {}. {}", list.key,
                        count_of(std::ssize(items), "item"), names.size(),
                        holds_placeholder(list) ? "Define what its placeholder names in this file or an earlier one."
                                                : "Give one for each name.");
      return {};
    }
    for (std::size_t i = 0; i < names.size(); ++i) {
      items[i].key_where = list.key_where;
      copies[i].put(list.key, std::move(items[i]));
    }
  }
  for (std::size_t i = 0; i < names.size(); ++i) {
    copies[i].key = upper(original.key + "_" + names[i].text);
    fill_name(copies[i], names[i].text);
  }
  return copies;
}

bool is_ready(const Node& node) {
  const auto* loop = loop_of(node);
  return loop != nullptr && (loop->find("NAME") == nullptr || !holds_placeholder(*loop->find("NAME")));
}

}  // namespace

bool expand_loops(Node& tree, SizeBudget& budget, Diagnostics& diagnostics) {
  bool expanded = tree.is_mapping() && std::ranges::any_of(tree.children, is_ready);
  if (expanded) {
    auto entries = Node::mapping();
    for (auto& child : std::exchange(tree.children, {})) {
      if (is_ready(child)) {
        std::ranges::move(copies_of(child, *loop_of(child), budget, diagnostics), std::back_inserter(entries.children));
      } else {
        entries.children.push_back(std::move(child));
      }
    }
    merge(tree, std::move(entries));  // A copy and an entry of the same name become one, the later over the earlier.
  }
  for (auto& child : tree.children) {
    if (loop_of(child) == nullptr) expanded = expand_loops(child, budget, diagnostics) || expanded;
  }
  return expanded;
}

void drop_waiting_loops(Node& tree, Diagnostics& diagnostics) {
  std::erase_if(tree.children, [&](const Node& child) {
    const auto* loop = tree.is_mapping() ? loop_of(child) : nullptr;
    if (loop == nullptr) return false;
    diagnostics.warn(loop->key_where,
                     "{} is left out, since its FOR.NAME holds a placeholder that has no value. Define it.", child.key);
    return true;
  });
  for (auto& child : tree.children) drop_waiting_loops(child, diagnostics);
}

}  // namespace stint::workflow
