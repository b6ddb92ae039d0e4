#pragma once

#include "engine/cli/syntax.hpp"

namespace stint::cli {

// The answer to the scripts in packaging/. `typed` is what follows "stint", up to the word under the cursor.
// Its first line is "files" or "folders", for the shell to list; or "words", and then a line follows for each: the
// word, a tab, and its help. A word that ends in "_" is only the start of several names.
std::string complete(const Syntax& stint, Strings typed);

}  // namespace stint::cli
