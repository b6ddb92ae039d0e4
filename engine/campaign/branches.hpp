#pragma once

#include "engine/campaign/campaign.hpp"
#include "engine/workflow/settings/decisions.hpp"

namespace stint {

// The other campaigns that jobs branch from.
class Branches {
 public:
  // With the digest of its seal, once it has one. Throws a UserError if it never can, or has sealed no restart.
  journal::Branch look_up(const workflow::Branch& branch);

 private:
  std::map<std::filesystem::path, std::unique_ptr<Campaign>> parents_;
};

// Empty if the job has no seal.
std::optional<journal::Branch> sealed_branch(const workflow::Branch& branch);

}  // namespace stint
