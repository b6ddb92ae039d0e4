#pragma once

#include <string>

#include "base/embedded_file.hpp"

namespace stint::web {

// The files of the folder page/.
std::span<const EmbeddedFile> embedded_files();

// The page with its styles and scripts in it. The browser runs only what carries `nonce`.
// `data_json` is a report's data, or null for a page that asks the server.
std::string page_html(const std::string& nonce, std::string_view data_json);

}  // namespace stint::web
