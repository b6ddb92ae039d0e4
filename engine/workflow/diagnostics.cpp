#include "engine/workflow/diagnostics.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace stint::workflow {

Origin origin_in(std::string file, int line, int column) {
  return {std::make_shared<const std::string>(std::move(file)), line, column};
}

std::string to_string(const Origin& origin) {
  if (!origin.file) return "workflow";
  if (origin.line == 0) return *origin.file;
  return fmt::format("{}:{}:{}", *origin.file, origin.line, origin.column);
}

void Diagnostics::add(Diagnostic diagnostic) {
  if (seen_.insert(to_string(diagnostic.where) + diagnostic.message).second) all_.push_back(std::move(diagnostic));
}

bool Diagnostics::has_errors() const {
  return std::ranges::any_of(all_, [](const Diagnostic& found) { return found.severity == Severity::error; });
}

std::string suggestion(std::string_view word, const std::vector<std::string>& candidates) {
  const auto near = closest(word, candidates);
  return near ? fmt::format(" Did you mean \"{}\"?", *near) : "";
}

}  // namespace stint::workflow
