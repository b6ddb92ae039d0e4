#pragma once

#include <span>
#include <string_view>

namespace stint {

// A file that the build has put into the program. See cmake/Embed.cmake.
struct EmbeddedFile {
  std::string_view name;
  std::string_view content;
};

}  // namespace stint
