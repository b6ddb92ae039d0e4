#pragma once

#include "engine/workflow/syntax/node.hpp"

// Characters that look right and are not: tabs, non-breaking spaces and curly quotes, as word processors
// and web pages leave them in YAML.
namespace stint::workflow {

// True, and reported, if the text has one.
bool report_lookalike(std::string_view text, const Origin& where, Diagnostics& diagnostics);

// Reports those in keys and in unquoted values. Block scalars are the user's own code, and are left alone.
void report_lookalikes(const Node& tree, std::string_view source, Diagnostics& diagnostics);

// One on the line of `offset` or next to it, as the likely cause of a syntax error there.
std::optional<Diagnostic> lookalike_near(std::string_view source, std::size_t offset, const Origin& start);

}  // namespace stint::workflow
