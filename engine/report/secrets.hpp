#pragma once

#include "base/json.hpp"
#include "base/text.hpp"
#include "engine/journal/layout.hpp"

namespace stint::report {

// What a campaign holds that must not be published: the values of the AS_ENV variables, and NOTIFY.COMMAND with the
// addresses and tokens in it. In an export, a name between percent signs stands for each.
class Secrets {
 public:
  // Reads the frozen workflow, and what it was before each reload.
  explicit Secrets(const journal::Layout& layout);

  [[nodiscard]] std::string hidden_in_text(std::string_view text) const;
  // Of a crate's entity. Values of a few characters stay, since they would match parts of its hashes and times.
  [[nodiscard]] Json hidden_in_entity(Json entity) const;
  [[nodiscard]] std::string hidden_in_workflow(const std::string& frozen, const std::filesystem::path& file) const;

 private:
  struct Secret {
    std::string value;
    std::string name;
  };
  void learn(const std::filesystem::path& frozen);
  [[nodiscard]] std::string hide(std::string_view text, bool hides_short_ones) const;

  std::vector<Secret> all_;  // The longest first, since one may hold another.
};

// Percent-encoded, but for its slashes.
std::string as_uri(std::string_view text);

}  // namespace stint::report
