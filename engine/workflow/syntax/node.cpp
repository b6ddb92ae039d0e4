#include "engine/workflow/syntax/node.hpp"

#include <algorithm>
#include <unordered_map>

#include "engine/workflow/limits.hpp"

namespace stint::workflow {
namespace {

std::string python_literal(const Node& node) {
  if (!node.is_scalar()) return template_text(node);
  const bool plain = node.style == Node::Style::plain;
  if (plain && node.text.empty()) return "None";
  const bool is_number = parse_integer(node.text) && (node.text == "0" || !node.text.starts_with('0'));
  if (plain && (is_number || parse_boolean(node.text).has_value())) return template_text(node);
  return fmt::format("'{}'", replace_all(replace_all(node.text, "\\", "\\\\"), "'", "\\'"));
}

}  // namespace

Node Node::scalar(std::string value, const Origin& origin) {
  return {.text = std::move(value), .where = origin, .key_where = origin};
}
Node Node::mapping(const Origin& origin) { return {.kind = Kind::mapping, .where = origin, .key_where = origin}; }

const Node* Node::find(std::string_view path) const {
  if (!is_mapping()) return nullptr;
  for (const auto& child : children) {
    if (!path.starts_with(child.key)) continue;
    if (path.size() == child.key.size()) return &child;
    if (path[child.key.size()] != '.') continue;
    if (const auto* found = child.find(path.substr(child.key.size() + 1))) return found;
  }
  return nullptr;
}

Node* Node::find(std::string_view path) { return const_cast<Node*>(std::as_const(*this).find(path)); }

const Node* Node::get(std::string_view path) const {
  const auto* found = find(path);
  return found != nullptr && !found->is_empty() ? found : nullptr;
}

std::string Node::text_at(std::string_view path) const {
  const auto* found = find(path);
  return found != nullptr ? found->text : "";
}

void Node::assign(Node value) {
  value.key = std::move(key);
  value.used = value.used || used;
  *this = std::move(value);
}

void Node::put(std::string_view path, Node value) {
  if (!is_mapping()) assign(mapping(value.where));
  const auto dot = path.find('.');
  const auto first = path.substr(0, dot);
  auto* entry = find(first);
  if (entry == nullptr) entry = &children.emplace_back(Node{.key = std::string(first)});
  if (dot == std::string_view::npos) {
    entry->assign(std::move(value));
  } else {
    entry->put(path.substr(dot + 1), std::move(value));
  }
}

void merge(Node& base, Node over, Empty empty) {
  if ((base.is_mapping() || empty == Empty::yields) && over.is_scalar() && over.is_empty()) return;
  if (!base.is_mapping() || !over.is_mapping()) return base.assign(std::move(over));
  std::unordered_map<std::string, std::size_t> positions;
  for (std::size_t i = 0; i < base.children.size(); ++i) positions.emplace(base.children[i].key, i);
  for (auto& entry : over.children) {
    const auto [position, is_new] = positions.emplace(entry.key, base.children.size());
    if (is_new) {
      base.children.push_back(std::move(entry));
    } else {
      merge(base.children[position->second], std::move(entry), empty);
    }
  }
}

TreeSize size_of(const Node& node) {
  TreeSize size{1, node.key.size() + node.text.size(), 0};
  for (const auto& child : node.children) {
    const auto below = size_of(child);
    size = {size.values + below.values, size.bytes + below.bytes, std::max(size.depth, below.depth + 1)};
  }
  return size;
}

void SizeBudget::spend(const TreeSize& size, const Origin& where) {
  spent_.values += size.values;
  spent_.bytes += size.bytes;
  if (spent_.values > limits::kValues || spent_.bytes > limits::kTreeBytes) {
    throw Fatal(where,
                "the workflow grows here past the limit of {} values or {} MiB. Look for aliases, placeholders or FOR "
                "loops that multiply each other, and write long lists as ranges.",
                limits::kValues, limits::kTreeBytes >> 20U);
  }
  if (size.depth > limits::kNesting) {
    throw Fatal(where, "values are nested past the limit of {} levels. Flatten them.", limits::kNesting);
  }
}

std::string template_text(const Node& node) {
  if (node.is_scalar()) {
    const auto truth = node.style == Node::Style::plain ? parse_boolean(node.text) : std::nullopt;
    return !truth ? node.text : *truth ? "True" : "False";
  }
  Strings parts;
  for (const auto& child : node.children) {
    parts.push_back((node.is_list() ? "" : fmt::format("'{}': ", child.key)) + python_literal(child));
  }
  return node.is_list() ? fmt::format("[{}]", join(parts, ", ")) : fmt::format("{{{}}}", join(parts, ", "));
}

std::string selection_text(const Node& node) {
  if (node.is_scalar()) return node.text;
  Strings items;
  for (const auto& child : node.children)
    items.push_back((node.is_mapping() ? child.key + ":" : "") + selection_text(child));
  return join(items, ",");
}

std::vector<const Node*> items_of(const Node& node) {
  if (!node.is_list()) return {&node};
  std::vector<const Node*> items;
  items.reserve(node.children.size());
  for (const auto& child : node.children) items.push_back(&child);
  return items;
}

Strings words_of(const Node& node, std::string_view separators) {
  Strings all;
  for (const auto* item : items_of(node)) std::ranges::move(words(item->text, separators), std::back_inserter(all));
  return all;
}

std::optional<bool> parse_boolean(std::string_view text) {
  if (text.size() > 5) return std::nullopt;
  const auto word = lower(text);
  if (word != "true" && word != "false") return std::nullopt;
  return word == "true";
}

}  // namespace stint::workflow
