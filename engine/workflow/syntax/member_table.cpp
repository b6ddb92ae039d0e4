#include "engine/workflow/syntax/member_table.hpp"

#include <boost/spirit/home/x3.hpp>

#include <algorithm>
#include <cctype>

#include "engine/workflow/settings/values.hpp"

namespace stint::workflow {
namespace {

constexpr std::string_view kSummaries[] = {"total", "totals", "sum", "average"};

struct TableRow {
  int line = 0;
  Strings cells;

  [[nodiscard]] std::ptrdiff_t filled() const { return std::ssize(cells) - std::ranges::count(cells, ""); }
};

// Without the rows that are empty or comments. A quote that never closes ends them, and sets `open_at`.
std::vector<TableRow> rows_in(std::string_view text, char separator, int& open_at) {
  namespace x3 = boost::spirit::x3;
  const auto opening = x3::omit[*(x3::char_(" \t") - separator)] >> '"';
  const auto quoted = opening >> *(~x3::char_('"') | '"' >> x3::char_('"')) >> '"';
  const auto cell = x3::rule<struct Cell, std::string>() = (quoted | !opening) >> *(x3::char_ - separator - '\n');
  std::vector<TableRow> rows;
  open_at = 0;
  int line = 1;
  for (const auto* at = text.begin(); at != text.end() && open_at == 0;) {
    const auto* const start = at;
    auto& row = rows.emplace_back(TableRow{line});
    const bool is_closed = x3::parse(at, text.end(), cell % separator, row.cells);
    line += static_cast<int>(std::count(start, at, '\n'));
    if (!is_closed || !x3::parse(at, text.end(), '\n' | x3::eoi)) open_at = line;
    ++line;
  }
  for (auto& row : rows) {
    for (auto& value : row.cells) value = std::string(trim(replace_all(value, "\u00a0", " ")));
  }
  std::erase_if(rows, [](const TableRow& row) {
    return row.filled() == 0 || row.cells[0].starts_with('#') || (row.line == 1 && row.cells[0].starts_with("sep="));
  });
  return rows;
}

// The comma comes last, since it may be a decimal one.
char separator_in(std::string_view text) {
  for (const char separator : {'\t', ';', '|'}) {
    int open_at = 0;
    const auto rows = rows_in(text, separator, open_at);
    if (2 * std::ranges::count_if(rows, [](const TableRow& row) { return row.cells.size() > 1; }) > std::ssize(rows))
      return separator;
  }
  return ',';
}

std::string variable_for(const std::string& heading) {
  auto name = upper(heading);
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return join(words(name, "_"), "_");
}

// "-0,5" and "1,5e-3", but not "1,2,3".
bool has_decimal_comma(std::string_view cell) {
  const auto parts = split(trim(cell, "+-"), ',');
  if (parts.size() != 2 || !is_digits(parts[0])) return false;
  const auto rest = split(lower(parts[1]), 'e');
  return is_digits(rest[0]) && (rest.size() == 1 || (rest.size() == 2 && is_digits(trim(rest[1], "+-"))));
}

// Whether that mark could stand between thousands: "12,500", and "1,234.5" with the other mark.
bool may_be_grouped(std::string_view cell, char mark) {
  const auto parts = split(trim(cell, "+-"), mark == ',' ? '.' : ',');
  const auto groups = split(parts[0], mark);
  const auto is_group = [](const std::string& digits) { return digits.size() == 3 && is_digits(digits); };
  return groups.size() > 1 && is_digits(groups[0]) && groups[0].size() <= 3 && groups[0][0] != '0' &&
         std::all_of(groups.begin() + 1, groups.end(), is_group) && is_digits(parts.size() == 2 ? parts[1] : "0");
}

bool has_decimal_point(std::string_view cell) {
  return !contains(cell, ",") && has_decimal_comma(replace_all(cell, ".", ","));
}

// No list is written as "-0,5", "1,05" or "1,5e3".
bool is_surely_decimal(std::string_view cell) {
  return has_decimal_comma(cell) &&
         (cell.starts_with("-0,") || contains(lower(cell), "e") || (contains(cell, ",0") && !cell.ends_with(",0")));
}

// "1,2,3"
bool is_long_list(std::string_view cell) {
  const auto items = split(cell, ',');
  return items.size() > 2 && std::ranges::all_of(items, [](const std::string& item) { return is_digits(item); });
}

// "1 200,5", "12,5 %" and "1'200": digits with a comma or a mark for thousands, and nothing that reads as a word.
bool is_dressed_number(std::string cell) {
  for (const auto* blank : {"\u202f", "\u2009", "\u2019", "'"}) cell = replace_all(cell, blank, " ");
  cell = std::string(trim(cell, "% "));
  return has_decimal_comma(cell) || may_be_grouped(replace_all(replace_all(cell, ".", ","), " ", "."), '.');
}

// What a column's cells, all together, say of a comma between two numbers.
enum class Comma { decimal, list, unclear };

class TableReader {
 public:
  TableReader(const TextFile& file, Diagnostics& diagnostics)
      : file_(origin_in(file.shown_as, 1, 1)), diagnostics_(diagnostics), separator_(separator_in(file.text)) {
    int open_at = 0;
    rows_ = rows_in(file.text, separator_, open_at);
    if (open_at != 0) throw Fatal(at(open_at), "a quote opens here and never closes. Close it, or double it.");
    // A title above the table fills one cell.
    const auto header = std::ranges::find_if(rows_, [](const TableRow& row) { return row.filled() > 1; });
    if (header != rows_.end() && header + 1 != rows_.end()) rows_.erase(rows_.begin(), header);
    if (rows_.size() < 2) throw Fatal(file_, "this table has no members. Write a row of headings, and a row for each.");
  }

  MemberTable read() {
    MemberTable table{.header = at(rows_[0].line)};
    const auto names = read_headings();
    const auto is_name_column = [](const std::string& name) {
      return name == "MEMBER" || name == "CASE" || name == "NAME";
    };
    auto naming = std::ranges::find_if(names, is_name_column);
    if (naming == names.end()) naming = std::ranges::find_if_not(names, &std::string::empty);
    if (naming == names.end()) return table;
    std::map<std::string, int> lines;
    for (auto& row : std::span(rows_).subspan(1)) {
      if (!is_whole(row, names)) continue;
      for (std::size_t i = 0; i < names.size(); ++i) {
        if (!names[i].empty()) table.columns[names[i]].push_back(value_of(row.cells[i], i, row.line));
      }
      const auto& member = table.members.emplace_back(table.columns[*naming].back());
      if (!check_name(member, "a member", at(row.line), diagnostics_)) continue;
      if (&row == &rows_.back() && std::ranges::count(kSummaries, lower(member)) > 0)
        diagnostics_.error(at(row.line),
                           "\"{}\" looks like a summary of the rows above. Remove it, or rename the case.", member);
      if (const auto [first, is_new] = lines.emplace(member, row.line); !is_new)
        diagnostics_.error(at(row.line),
                           "{} is in line {} too. Give each row a name of its own, in a column called case.", member,
                           first->second);
    }
    return table;
  }

 private:
  [[nodiscard]] Origin at(int line) const { return {file_.file, line, 1}; }

  Strings read_headings() {
    Strings names;
    for (const auto& heading : rows_[0].cells) {
      auto name = variable_for(heading);
      if (!heading.empty() && name.find_first_not_of("0123456789_") == std::string::npos) {
        diagnostics_.error(at(rows_[0].line),
                           "\"{:.40}\" cannot name a variable. Start with a row of headings, in Latin letters.",
                           heading);
      } else if (!name.empty() && std::ranges::count(names, name) > 0) {
        diagnostics_.error(at(rows_[0].line), "two columns give the variable {}. Rename one.", name);
        name.clear();
      }
      names.push_back(std::move(name));
    }
    while (!names.empty() && names.back().empty()) names.pop_back();
    return names;
  }

  bool is_whole(TableRow& row, const Strings& names) {
    while (row.cells.size() > names.size() && row.cells.back().empty()) row.cells.pop_back();
    if (row.cells.size() == names.size()) return true;
    diagnostics_.error(at(row.line), "this row has {}, and the headings have {}. {}",
                       count_of(std::ssize(row.cells), "value"), names.size(),
                       row.cells.size() < names.size()
                           ? "Fill in the missing ones."
                           : fmt::format("Put a value that holds a \"{}\" in quotes.", separator_));
    return false;
  }

  bool has_cell(std::size_t column, bool (*is_wanted)(std::string_view)) const {
    return std::ranges::any_of(std::span(rows_).subspan(1), [&](const TableRow& row) {
      return column < row.cells.size() && is_wanted(row.cells[column]);
    });
  }

  // Spreadsheets part cells with semicolons where a comma is a decimal one.
  Comma comma_in(std::size_t column) {
    const auto [known, is_new] = commas_.try_emplace(column, Comma::unclear);
    if (!is_new) return known->second;
    const bool has_numbers = has_cell(column, has_decimal_point) || has_cell(column, is_surely_decimal);
    const bool has_lists = has_cell(column, is_long_list);
    if (has_numbers != has_lists) return known->second = has_lists ? Comma::list : Comma::decimal;
    return known->second = separator_ == ';' && !has_lists ? Comma::decimal : Comma::unclear;
  }

  // Whether it is a number to a person, and another one or none to a program.
  bool is_misread(const std::string& cell, std::size_t column) {
    constexpr std::string_view kMinusSign = "\u2212";
    if (cell.starts_with(kMinusSign)) return is_digits(cell.substr(kMinusSign.size(), 1));
    if (has_decimal_point(cell)) return false;
    const bool is_dressed = is_dressed_number(cell);
    if (is_dressed && contains(cell, ",")) return true;
    // Such as "1 200" or "1,5 m" beside "3,5".
    return (is_dressed || has_decimal_comma(cell.substr(0, cell.find(' ')))) && comma_in(column) != Comma::list &&
           has_cell(column, has_decimal_comma);
  }

  std::string value_of(const std::string& cell, std::size_t column, int line) {
    // As in a spreadsheet, an apostrophe marks what looks like a number as text.
    if (cell.starts_with('\'') && !cell.ends_with('\'') &&
        (is_dressed_number(cell.substr(1)) || is_misread(cell.substr(1), column)))
      return cell.substr(1);
    const bool is_decimal = has_decimal_comma(cell);
    const bool may_have_thousands =
        (may_be_grouped(cell, ',') && !(is_decimal && separator_ == ';')) ||
        (may_be_grouped(cell, '.') && (separator_ == ';' || contains(cell, ",")) && has_decimal_commas());
    if (may_have_thousands) {
      diagnostics_.error(
          at(line), "\"{}\" may have a mark between thousands. Save the numbers without one, or with a fourth decimal.",
          cell);
    } else if (is_decimal && comma_in(column) == Comma::unclear) {
      diagnostics_.add(Severity::ambiguous, at(line),
                       "\"{0}\" may be a list, or a number with a decimal comma. Write {1} for the number, or '{0} "
                       "with an apostrophe for the list.",
                       cell, replace_all(cell, ",", "."));
    } else if (!is_decimal && is_misread(cell, column)) {
      diagnostics_.add(Severity::ambiguous, at(line),
                       "\"{0}\" looks like a number with a blank between thousands, or with a sign that a program "
                       "would misread. Save it as plain digits, or write '{0} with an apostrophe if it is text.",
                       cell);
    }
    return is_decimal && comma_in(column) != Comma::list ? replace_all(cell, ",", ".") : cell;
  }

  bool has_decimal_commas() {
    if (!has_decimal_commas_) {
      has_decimal_commas_ = std::ranges::any_of(rows_, [](const TableRow& row) {
        return std::ranges::any_of(
            row.cells, [](const std::string& cell) { return has_decimal_comma(replace_all(cell, ".", "")); });
      });
    }
    return *has_decimal_commas_;
  }

  Origin file_;
  Diagnostics& diagnostics_;
  char separator_;
  std::vector<TableRow> rows_;
  std::optional<bool> has_decimal_commas_;
  std::map<std::size_t, Comma> commas_;
};

}  // namespace

MemberTable read_member_table(const TextFile& file, Diagnostics& diagnostics) {
  return TableReader(file, diagnostics).read();
}

}  // namespace stint::workflow
