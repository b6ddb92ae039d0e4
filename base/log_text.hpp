#pragma once

#include <string>
#include <string_view>

namespace stint {

// The last lines of a log as a terminal would leave them: without escapes, and with only a progress bar's last frame.
// The middle of a long line is replaced by "[N bytes left out]".
std::string readable_tail(std::string_view log, int lines);

}  // namespace stint
