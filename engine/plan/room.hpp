#pragma once

#include "engine/plan/plan.hpp"

namespace stint::plan {

// The slots that count against limits.
class Room {
 public:
  explicit Room(const Rules& rules)
      : rules_(rules), platforms_(rules.platforms.size()), sections_(rules.sections.size()) {}

  [[nodiscard]] std::optional<Wait> lack(std::size_t section) const {
    const auto& rules = rules_.sections[section];
    const auto of_platform = lack(rules_.platforms[rules.platform], platforms_[rules.platform]);
    return of_platform ? of_platform : lack(rules.limits, sections_[section]);
  }

  void take(std::size_t section, bool is_waiting) {
    for (auto* usage : {&platforms_[rules_.sections[section].platform], &sections_[section]}) {
      ++usage->total;
      usage->waiting += is_waiting ? 1 : 0;
    }
  }

 private:
  struct Usage {
    int total = 0;
    int waiting = 0;
  };

  static std::optional<Wait> lack(const workflow::JobLimits& limits, const Usage& usage) {
    if (limits.total && usage.total >= *limits.total) return Wait::total_jobs;
    if (limits.waiting && usage.waiting >= *limits.waiting) return Wait::waiting_jobs;
    return std::nullopt;
  }

  const Rules& rules_;
  std::vector<Usage> platforms_;
  std::vector<Usage> sections_;
};

}  // namespace stint::plan
