#include "engine/workflow/syntax/lookalikes.hpp"

#include "engine/workflow/syntax/encoding.hpp"

namespace stint::workflow {
namespace {

struct Lookalike {
  std::string_view bytes;
  std::string_view advice;
  bool only_at_start = false;  // Further in, it is ordinary prose.
};

constexpr std::string_view kSpace = "a non-breaking space. Type an ordinary space";
constexpr std::string_view kInvisible =
    "an invisible character (a zero-width space or byte order mark). Retype the line";
constexpr std::string_view kQuote = "a curly quote, which YAML takes for a letter. Type a straight quote";
constexpr std::string_view kTab = "there is a tab in this line's indentation. YAML needs spaces there.";

constexpr Lookalike kLookalikes[] = {{"\u00A0", kSpace},       {"\u202F", kSpace},       {"\u2007", kSpace},
                                     {"\u3000", kSpace},       {"\u200B", kInvisible},   {"\uFEFF", kInvisible},
                                     {"\u201C", kQuote, true}, {"\u201D", kQuote, true}, {"\u201E", kQuote, true},
                                     {"\u2018", kQuote, true}, {"\u2019", kQuote, true}};

bool is_indented_by_tab(std::string_view line) {
  const auto content = line.find_first_not_of(" \t");
  return content != std::string_view::npos && line[content] != '#' && contains(line.substr(0, content), "\t");
}

void report_below(const Node& node, const Strings& lines, Diagnostics& diagnostics) {
  report_lookalike(node.key, node.key_where, diagnostics);
  if (node.style == Node::Style::plain) report_lookalike(node.text, node.where, diagnostics);
  for (const auto& child : node.children) {
    // Inside brackets, as in JSON, tabs are harmless.
    const auto opening = static_cast<std::size_t>(node.where.line - 1);
    const auto own = static_cast<std::size_t>(child.key_where.line - 1);
    if (own < lines.size() && opening < lines.size() && is_indented_by_tab(lines[own]) &&
        lines[opening].find_first_of("[{") == std::string::npos) {
      throw Fatal(child.key_where, "{}", kTab);
    }
    report_below(child, lines, diagnostics);
  }
}

}  // namespace

bool report_lookalike(std::string_view text, const Origin& where, Diagnostics& diagnostics) {
  for (const auto& lookalike : kLookalikes) {
    if (lookalike.only_at_start ? !text.starts_with(lookalike.bytes) : !contains(text, lookalike.bytes)) continue;
    diagnostics.error(where, "\"{:.40}\" has {}.", text, lookalike.advice);
    return true;
  }
  return false;
}

void report_lookalikes(const Node& tree, std::string_view source, Diagnostics& diagnostics) {
  report_below(tree, contains(source, "\t") ? split(source, '\n') : Strings{}, diagnostics);
}

std::optional<Diagnostic> lookalike_near(std::string_view source, std::size_t offset, const Origin& start) {
  const auto lines = split(source, '\n');
  const int line = origin_at(source, offset, start).line;
  for (const int number : {line, line - 1, line + 1}) {
    if (number < 1 || number > std::ssize(lines)) continue;
    const auto& text = lines[static_cast<std::size_t>(number - 1)];
    const auto found = [&](std::size_t column, std::string message) {
      return Diagnostic{Severity::error, {start.file, number, static_cast<int>(column) + 1}, std::move(message)};
    };
    if (is_indented_by_tab(text)) return found(text.find('\t'), std::string(kTab));
    if (trim(text).starts_with("```"))
      return found(0, "this is a Markdown code fence. Remove it, and the one that closes it.");
    if (trim(text).starts_with("//")) return found(0, "// starts no comment in YAML or JSON. Use # instead.");
    for (const auto& lookalike : kLookalikes) {
      if (contains(text, lookalike.bytes))
        return found(text.find(lookalike.bytes), fmt::format("this line has {}.", lookalike.advice));
    }
  }
  return std::nullopt;
}

}  // namespace stint::workflow
