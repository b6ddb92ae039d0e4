#include "engine/web/page.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"

namespace stint::web {

std::string page_html(const std::string& nonce, std::string_view data_json) {
  const auto files = embedded_files();
  auto html = replace_all(std::ranges::find(files, "index.html", &EmbeddedFile::name)->content, "@NONCE@", nonce);
  for (const auto& [name, content] : files) {
    const bool is_style = name.ends_with(".css");
    const auto link = is_style ? fmt::format(R"(<link rel="stylesheet" href="{}">)", name)
                               : fmt::format(R"(<script src="{}"></script>)", name);
    html = replace_all(html, link,
                       fmt::format("<{0} nonce=\"{1}\">\n{2}</{0}>", is_style ? "style" : "script", nonce, content));
  }
  // Last, so that nothing in a log is taken for a placeholder. Without a "<", no text can end its element.
  return replace_all(html, "@DATA@", replace_all(data_json, "<", "\\u003c"));
}

}  // namespace stint::web
