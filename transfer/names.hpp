#pragma once

#include <string>
#include <string_view>

#include "base/text.hpp"

// A name is a path relative to a folder. It may hold any byte but NUL.
namespace stint::transfer {

// What an archive holds besides the users' files.
inline const std::string kManifestName = "SHA256SUMS";
inline const std::string kBundleFolder = "stint-bundles";
inline const std::string kReplacedFolder = ".stint-replaced";
inline const std::string kReplacedManifest = ".stint-replaced/SHA256SUMS";
inline const std::string kOwnFolder = ".stint";
inline const std::string kTreeName = ".stint/links-and-folders";
inline const std::string kPartialFolder = ".stint-partial";

// Either part may be empty.
std::string below(std::string_view folder, std::string_view name);
Strings all_below(std::string_view folder, const Strings& names);
std::string_view parent_of(std::string_view name);
std::string_view leaf_of(std::string_view name);

// False if it is absolute or has an empty, "." or ".." part, and so might lead outside its folder.
bool stays_inside(std::string_view name);
// stint's own records, quarantines and drafts, which are never archived.
bool is_own(std::string_view name);
// Whether a pattern matches the name or a folder above it. A pattern with a slash is held against the whole path, and
// one without against each part.
bool matches_any(std::string_view name, const Strings& patterns);

// Patterns that remember which of them have matched.
class Patterns {
 public:
  explicit Patterns(const Strings& patterns) : all_(patterns), unmatched_(patterns) {}
  bool match(std::string_view name);
  [[nodiscard]] const Strings& unmatched() const { return unmatched_; }

 private:
  Strings all_;
  Strings unmatched_;
};

// On one line, in the way of sha256sum.
std::string escape_name(std::string_view name);
std::string unescape_name(std::string_view text);
// For a message: "a, b, c and 12 more".
std::string some_of(const Strings& names);

}  // namespace stint::transfer
