#include "base/json.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace stint {
namespace {

// U+EF80 to U+EFFF.
bool starts_with_escape(std::string_view text) {
  return text.size() >= 3 && (text.starts_with("\xEE\xBE") || text.starts_with("\xEE\xBF"));
}

std::string escape_bytes(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const auto length = starts_with_escape(text) ? 0 : utf8_length(text);
    if (length > 0) {
      result.append(text.substr(0, length));
    } else {
      const auto byte = static_cast<unsigned char>(text[0]);
      result += {'\xEE', static_cast<char>(0xBCU | (byte >> 6U)), static_cast<char>(0x80U | (byte & 0x3FU))};
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

std::string unescape_bytes(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const bool escaped = starts_with_escape(text);
    result += escaped ? static_cast<char>(((text[1] & 0x03) << 6) | (text[2] & 0x3F)) : text[0];
    text.remove_prefix(escaped ? 3 : 1);
  }
  return result;
}

void convert_strings(Json& value, std::string (*convert)(std::string_view)) {
  if (value.is_string()) {
    auto& text = value.get_ref<std::string&>();
    if (std::ranges::any_of(text, [](unsigned char byte) { return byte >= 0x80; })) text = convert(text);
  } else if (value.is_structured()) {
    for (auto& child : value) convert_strings(child, convert);
  }
}

}  // namespace

std::string dump_document(Json document, int format) {
  document["format"] = format;
  convert_strings(document, escape_bytes);
  return document.dump() + '\n';
}

std::string stored_text(std::string_view text) {
  if (std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; }))
    return std::string(text);
  const auto quoted = Json(escape_bytes(text)).dump();
  return quoted.substr(1, quoted.size() - 2);
}

Json load_document(std::string_view text, int format, std::string_view file) {
  auto document = Json::parse(text, nullptr, false);
  if (!document.is_object() || !document["format"].is_number_integer()) {
    throw Failure("{} is damaged: it is not a stint record. Restore it from a backup.", file);
  }
  if (const int found = document["format"]; found > format) {
    throw UserError("{} has format {}, and this stint reads up to format {}. Use a newer stint.", file, found, format);
  }
  convert_strings(document, unescape_bytes);
  return document;
}

std::string dump_line(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n'; }

std::string dump_output(const Json& value) { return value.dump(2, ' ', false, Json::error_handler_t::replace) + '\n'; }

}  // namespace stint
