#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace stint {

using Strings = std::vector<std::string>;

inline constexpr std::string_view kBlanks = " \t\r\n";

std::string upper(std::string_view text);
std::string lower(std::string_view text);
std::string_view trim(std::string_view text, std::string_view unwanted = kBlanks);
bool contains(std::string_view text, std::string_view part);
bool is_digits(std::string_view text);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

// Every field, empty ones included.
Strings split(std::string_view text, char separator);
// The trimmed, non-empty pieces between any of the separators.
Strings words(std::string_view text, std::string_view separators = kBlanks);
std::string join(const Strings& parts, std::string_view separator);

// A decimal number and nothing else; leading zeros do not make it octal.
std::optional<std::int64_t> parse_integer(std::string_view text);

// Without the control characters that could steer a terminal.
std::string printable(std::string_view text);
// One word for a POSIX shell.
std::string shell_quote(std::string_view text);

// "1 job", "2 jobs".
std::string count_of(std::int64_t count, std::string_view noun);

// The candidate that `word` most likely misspells, if any is near enough.
std::optional<std::string> closest(std::string_view word, std::span<const std::string> candidates);
// Insertions, deletions, replacements and swaps of neighbours.
std::size_t edit_distance(std::string_view a, std::string_view b);

// The length of the well-formed UTF-8 character that starts `text`, or 0.
std::size_t utf8_length(std::string_view text);

std::string last_lines(std::string_view text, int count);

}  // namespace stint
