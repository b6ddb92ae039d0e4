#include "engine/workflow/syntax/yaml.hpp"

#include <yaml-cpp/emitter.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <charconv>
#include <functional>
#include <map>
#include <sstream>
#include <unordered_map>

#include "engine/workflow/limits.hpp"
#include "engine/workflow/syntax/encoding.hpp"
#include "engine/workflow/syntax/lookalikes.hpp"

namespace stint::workflow {
namespace {

// YAML lets no value start with %, but people write FILE: %NAME%.sh. The parser sees this byte instead.
constexpr char kHiddenPercent = '\x1A';

void hide_percents(std::string& text) {
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '%') continue;
    const auto rest = std::string_view(text).substr(i);
    const bool is_directive =
        (i == 0 || text[i - 1] == '\n') && (rest.starts_with("%YAML ") || rest.starts_with("%TAG "));
    if (!is_directive) text[i] = kHiddenPercent;
  }
}

// JSON writes a character past U+FFFF as two escapes, which YAML writes as one.
void join_surrogates(std::string& json) {
  const auto unit_at = [&](std::size_t at) {
    unsigned unit = 0;
    if (at + 6 <= json.size() && json.compare(at, 2, "\\u") == 0)
      std::from_chars(&json[at + 2], &json[at + 6], unit, 16);
    return unit;
  };
  for (auto at = json.find('\\'); at != std::string::npos; at = json.find('\\', at + 2)) {
    const unsigned high = unit_at(at) - 0xD800;
    const unsigned low = unit_at(at + 6) - 0xDC00;
    if (high < 0x400 && low < 0x400) json.replace(at, 12, fmt::format("\\U{:08X}", 0x10000 + (high << 10U) + low));
  }
}

// yaml-cpp holds every token of an open bracket in memory before it reports any, so count these first.
void check_characters(std::string_view text, const Origin& start) {
  constexpr std::size_t kMostOpen = 10'000;
  constexpr std::size_t kMostBracketed = 2 * limits::kValues;
  std::size_t open = 0;
  std::size_t bracketed = 0;
  for (std::size_t i = 0, length = 0; i < text.size(); i += length) {
    const char c = text[i];
    length = utf8_length(text.substr(i));
    if (length == 0) {
      throw Fatal(origin_at(text, i, start),
                  "this is not UTF-8; the encoding may be Latin-1 or Windows-1252. Save the file as UTF-8.");
    }
    if (c == kHiddenPercent || c == '\x04')
      throw Fatal(origin_at(text, i, start), "there is a control character here. Remove it.");
    if (c == '[' || c == '{') ++open;
    if (open > 0 && std::string_view("[]{},:").find(c) != std::string_view::npos) ++bracketed;
    if (open > 0 && (c == ']' || c == '}')) --open;
    if (open > kMostOpen) SizeBudget().spend({.depth = open}, origin_at(text, i, start));
    if (bracketed > kMostBracketed) SizeBudget().spend({.values = bracketed}, origin_at(text, i, start));
  }
}

class TreeBuilder : public YAML::EventHandler {
 public:
  TreeBuilder(std::string_view text, Origin file, SizeBudget& budget, Diagnostics& diagnostics)
      : text_(text), file_(std::move(file)), budget_(budget), diagnostics_(diagnostics) {}

  Node take_document() { return std::exchange(document_, {}); }
  [[nodiscard]] std::size_t last_offset() const { return last_offset_; }

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override { finish(start(mark), anchor); }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto where = start(mark).where;
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) throw Fatal(where, "this alias stands inside its own anchor. Move it out.");
    auto size = size_of(found->second);
    size.depth += open_.size();
    budget_.spend(size, where);
    finish(found->second, YAML::NullAnchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    auto node = start(mark);
    node.text = replace_all(value, {&kHiddenPercent, 1}, "%");
    budget_.spend({.bytes = value.size()}, node.where);
    const char first = last_offset_ < text_.size() ? text_[last_offset_] : ' ';
    if (tag != "?") node.style = first == '|' || first == '>' ? Node::Style::block : Node::Style::quoted;
    if (tag.size() > 1 && tag[0] == '!') {
      diagnostics_.error(node.where, "YAML takes \"{}\" for a tag, and stint has none. Put the value in quotes.", tag);
    }
    finish(std::move(node), anchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(mark, Node::Kind::list, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(mark, Node::Kind::mapping, anchor);
  }

 private:
  struct Open {
    Node node;
    YAML::anchor_t anchor;
    std::optional<Node> key;
    std::unordered_map<std::string, int> lines_of_keys;
    std::vector<Node> merged;
  };

  Node start(const YAML::Mark& mark) {
    last_offset_ = static_cast<std::size_t>(std::max(mark.pos, 0));
    return Node::scalar("", {file_.file, mark.line + 1, mark.column + 1});
  }

  void open(const YAML::Mark& mark, Node::Kind kind, YAML::anchor_t anchor) {
    open_.push_back({start(mark), anchor});
    open_.back().node.kind = kind;
    budget_.spend({.depth = open_.size()}, open_.back().node.where);
  }

  void close() {
    auto closed = std::move(open_.back());
    open_.pop_back();
    // A merge key supplies only what is missing, and does not go deep.
    for (auto& source : closed.merged) {
      if (!source.is_mapping()) throw Fatal(source.where, "<< needs the alias of a mapping, as in \"<<: *defaults\".");
      for (auto& entry : source.children) {
        if (closed.lines_of_keys.emplace(entry.key, 0).second) closed.node.children.push_back(std::move(entry));
      }
    }
    finish(std::move(closed.node), closed.anchor);
  }

  void finish(Node node, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) {
      budget_.spend(size_of(node), node.where);
      anchors_[anchor] = node;
    }
    if (open_.empty()) {
      document_ = std::move(node);
      return;
    }
    auto& parent = open_.back();
    if (parent.node.is_mapping() && !parent.key) {
      parent.key = std::move(node);
      return;
    }
    budget_.spend({.values = 1}, node.where);
    if (parent.key) {
      const auto key = std::move(*parent.key);
      parent.key.reset();
      add_entry(parent, key, std::move(node));
    } else {
      parent.node.children.push_back(std::move(node));
    }
  }

  void add_entry(Open& parent, const Node& key, Node value) {
    if (key.is_mapping())
      throw Fatal(key.where, "a key cannot be a mapping. Put the key, or the value that holds it, in quotes.");
    if (key.text == "<<" && key.style == Node::Style::plain) {
      if (!value.is_list()) return parent.merged.push_back(std::move(value));
      std::ranges::move(value.children, std::back_inserter(parent.merged));
      return;
    }
    value.key = upper(selection_text(key));
    value.key_where = key.where;
    if (value.is_empty()) value.where = key.where;
    const auto [first, is_new] = parent.lines_of_keys.emplace(value.key, key.where.line);
    if (is_new) return parent.node.children.push_back(std::move(value));
    diagnostics_.error(key.where,
                       "{} is a duplicate key: line {} has it too, and letter case does not count. Remove one.",
                       value.key, first->second);
  }

  std::string_view text_;
  Origin file_;
  SizeBudget& budget_;
  Diagnostics& diagnostics_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, Node> anchors_;
  Node document_;
  std::size_t last_offset_ = 0;
};

[[noreturn]] void explain(const YAML::Exception& error, std::string_view text, const Origin& file, std::size_t parsed) {
  if (error.msg == YAML::ErrorMsg::DOC_IN_SCALAR || error.msg == YAML::ErrorMsg::EOF_IN_SCALAR) {
    const auto quote = text.find_last_of("'\"");
    throw Fatal(origin_at(text, std::min(quote, text.find_first_of("'\"", parsed + 1)), file),
                "a quote that opens here or on a later line is never closed. Close it.");
  }
  const auto offset = std::min(static_cast<std::size_t>(std::max(error.mark.pos, 0)), text.size() - 1);
  if (auto cause = lookalike_near(text, offset, file)) throw Fatal(std::move(cause->where), "{}", cause->message);
  throw Fatal(origin_at(text, offset, file),
              "this is not valid YAML ({}). Check the indentation here and on the line above, close every bracket and "
              "quote, and quote a value that holds \": \" or \" #\".",
              error.msg);
}

}  // namespace

Node parse_yaml(std::string text, const std::string& file, SizeBudget& budget, Diagnostics& diagnostics) {
  const auto start = origin_in(file, 1, 1);
  check_characters(text, start);
  hide_percents(text);
  if (file.ends_with(".json")) join_surrogates(text);
  if (!text.ends_with('\n')) text += '\n';
  // Without an end marker, yaml-cpp lets an open quote swallow the rest of the file.
  std::istringstream stream(text + "...\n");
  TreeBuilder builder(text, start, budget, diagnostics);
  Node tree;
  try {
    YAML::Parser parser(stream);
    for (std::size_t documents = 0; parser.HandleNextDocument(builder); ++documents) {
      auto document = builder.take_document();
      // After a stray comma, yaml-cpp reports empty documents for ever.
      if (documents > limits::kNesting) throw YAML::ParserException(YAML::Mark(), "stray punctuation");
      if (document.is_empty()) continue;
      if (!tree.is_empty()) {
        throw Fatal(
            document.where,
            "a second YAML document starts here. Remove the --- above it, or indent this line as its neighbours are.");
      }
      tree = std::move(document);
    }
  } catch (const YAML::Exception& error) {
    explain(error, text, start, builder.last_offset());
  }
  report_lookalikes(tree, text, diagnostics);
  return tree;
}

std::string to_yaml(const Node& tree) {
  YAML::Emitter out;
  const std::function<void(const Node&)> emit = [&](const Node& node) {
    if (node.is_scalar()) {
      // Other readers take 02:00 for a number.
      const bool is_text = node.style != Node::Style::plain || contains(node.text, ":") || node.text.empty();
      out << (is_text ? YAML::DoubleQuoted : YAML::Auto) << node.text;
      return;
    }
    out << (node.is_list() ? YAML::BeginSeq : YAML::BeginMap);
    for (const auto& child : node.children) {
      if (node.is_mapping()) out << YAML::Key << child.key << YAML::Value;
      emit(child);
    }
    out << (node.is_list() ? YAML::EndSeq : YAML::EndMap);
  };
  emit(tree);
  return std::string(out.c_str()) + "\n";
}

}  // namespace stint::workflow
