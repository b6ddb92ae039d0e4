#include "engine/workflow/syntax/substitution.hpp"

#include <algorithm>
#include <unordered_set>

#include "engine/workflow/limits.hpp"
#include "engine/workflow/syntax/placeholder.hpp"

namespace stint::workflow {
namespace {

void add_entries(Node& mapping, std::string_view names, const Node& options) {
  auto entries = Node::mapping();
  for (const auto& name : words(names)) {
    entries.children.emplace_back(options).key = upper(name);
  }
  merge(mapping, std::move(entries));
}

void add_dependencies(Node& mapping, const Node& value) {
  if (value.is_scalar()) return add_entries(mapping, value.text, Node::scalar("", value.where));
  for (const auto& child : value.children) {
    if (value.is_list()) {
      add_dependencies(mapping, child);
    } else {
      add_entries(mapping, child.key, child);
    }
  }
}

template <class Visit>
void for_each_dependencies(Node& tree, Visit visit) {
  auto* jobs = tree.find("JOBS");
  if (jobs == nullptr) return;
  for (auto& section : jobs->children) {
    if (auto* dependencies = section.find("DEPENDENCIES")) visit(*dependencies);
  }
}

class Substituter {
 public:
  Substituter(Node& tree, Node first, Late late, SizeBudget& budget)
      : tree_(tree), first_(std::move(first)), late_(late), budget_(budget) {}

  void run() {
    resolve(tree_);
    for_each_dependencies(tree_, [&](Node& dependencies) {
      for (auto& entry : dependencies.children) {
        if (names_nothing(entry.key)) entry.key.clear();
        if (contains(entry.key, "%")) entry.key = upper(fill(entry.key, entry.key_where, true));
      }
    });
    normalise_dependencies(tree_);
  }

 private:
  void resolve(Node& node) {
    if (!node.is_scalar()) {
      for (auto& child : node.children) resolve(child);
      return;
    }
    if (!contains(node.text, "%") || done_.contains(&node)) return;
    enter(node);
    const auto whole = placeholder_at(node.text, 0);
    const auto* named = whole && whole->typed == node.text ? look_up(*whole) : nullptr;
    if (named != nullptr && !named->is_scalar()) {
      budget_.spend(size_of(*named), node.where);
      node.kind = named->kind;
      node.children = named->children;
      node.text.clear();
    } else if (names_nothing(node.text)) {
      node.text.clear();
      node.style = Node::Style::quoted;
    } else {
      auto before = std::exchange(node.text, fill(node.text, node.where, false));
      if (node.written.empty() && before != node.text) node.written = std::move(before);
    }
    active_.pop_back();
    done_.insert(&node);
  }

  // A value that is only the name of a key that has ended up empty is itself not set.
  [[nodiscard]] bool names_nothing(const std::string& text) const {
    const auto whole = late_ == Late::replace ? placeholder_at(text, 0) : std::nullopt;
    const auto* named = whole && whole->typed == text ? tree_.find(whole->name) : nullptr;
    return named != nullptr && named->is_empty();
  }

  void enter(const Node& node) {
    if (const auto again = std::ranges::find(active_, &node); again != active_.end()) {
      Strings keys;
      for (auto step = again; step != active_.end(); ++step) keys.push_back((*step)->key);
      throw Fatal(node.where, "these values refer to each other in a circle: {} -> {}. Give one a value of its own.",
                  join(keys, " -> "), node.key);
    }
    if (std::ssize(active_) >= limits::kPlaceholderDepth) {
      throw Fatal(node.where, "placeholders lead through more than the limit of {} values. Shorten the chain.",
                  limits::kPlaceholderDepth);
    }
    active_.push_back(&node);
  }

  const Node* look_up(const Placeholder& placeholder) {
    if (placeholder.late && late_ == Late::keep) return nullptr;
    auto* own = tree_.find(placeholder.name);
    if (own != nullptr) own->used = true;
    auto* found = first_.find(placeholder.name);
    if (found == nullptr || (found->is_mapping() && own != nullptr)) found = own;
    if (found == nullptr || found->is_empty()) return nullptr;
    resolve(*found);
    return found;
  }

  std::string fill(std::string_view text, const Origin& where, bool lists_as_words) {
    const auto value = [&](const Placeholder& placeholder) -> std::optional<std::string> {
      const auto* found = look_up(placeholder);
      if (found == nullptr || found->is_mapping()) return std::nullopt;
      // If the value still holds placeholders for a job to fill in, a change of case or width must wait until then.
      const bool changes_case = placeholder.typed.ends_with("^^%") || placeholder.typed.ends_with(",,%");
      if ((changes_case || placeholder.width > 0) && std::ranges::count(found->text, '%') >= 2) return std::nullopt;
      auto filled = lists_as_words ? join(words_of(*found), " ") : template_text(*found);
      budget_.spend({.bytes = filled.size()}, where);
      return filled;
    };
    return fill_placeholders(text, {value, [](const Placeholder&) { return false; }});
  }

  Node& tree_;
  Node first_;
  Late late_;
  SizeBudget& budget_;
  std::vector<const Node*> active_;
  std::unordered_set<const Node*> done_;
};

}  // namespace

void substitute(Node& tree, const Node& first, Late late, SizeBudget& budget) {
  Substituter(tree, first, late, budget).run();
}

void normalise_dependencies(Node& tree) {
  for_each_dependencies(tree, [](Node& dependencies) {
    auto mapping = Node::mapping(dependencies.where);
    mapping.key_where = dependencies.key_where;
    add_dependencies(mapping, dependencies);
    dependencies.assign(std::move(mapping));
  });
}

}  // namespace stint::workflow
