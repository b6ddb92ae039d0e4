#include "engine/report/table.hpp"

#include <fmt/core.h>

namespace stint::report {

std::string format_table(const std::vector<Strings>& rows, std::string_view indent) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line(indent);
    for (std::size_t i = 0; i < row.size(); ++i) line += fmt::format("{:{}}", row[i], widths[i] + 2);
    text.append(line, 0, line.find_last_not_of(' ') + 1).push_back('\n');
  }
  return text;
}

std::string csv_name(const std::string& name) {
  const bool is_negative_number = name.starts_with('-') && name.find_first_not_of("0123456789.", 1) == name.npos;
  return name.find_first_of("=+-@") == 0 && !is_negative_number ? "'" + name : name;
}

}  // namespace stint::report
