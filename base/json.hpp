#pragma once

#include <nlohmann/json.hpp>

#include <string>
#include <string_view>

namespace stint {

using Json = nlohmann::json;

// The text of a stored document, with its format version. File names and scripts need not be UTF-8, so each stray
// byte B is written as the private character U+EF00+B, and load_document gives the byte back.
std::string dump_document(Json document, int format);

// Throws, naming `file`, if the text is damaged or its format is newer than `format`.
Json load_document(std::string_view text, int format, std::string_view file);
// A text as it stands between the quotes of such a document.
std::string stored_text(std::string_view text);

// Indented JSON for a command's output.
std::string dump_output(const Json& value);
// The same on one line, for output that follows a campaign.
std::string dump_line(const Json& value);

}  // namespace stint
