#include "engine/cli/commands.hpp"

namespace stint::cli {

void add_archive_commands(Command& /*stint*/) {}

}  // namespace stint::cli
