#pragma once

#include "engine/graph/graph.hpp"

namespace stint::graph {

// One line for each start date and member, and a last one for the jobs that they share.
class Lines {
 public:
  explicit Lines(const workflow::Workflow& workflow)
      : experiment_(workflow.experiment),
        dates_(length(workflow, workflow::kDate)),
        members_(length(workflow, workflow::kMember)) {}

  [[nodiscard]] std::size_t shared() const {
    return members_ == 0 ? dates_ : members_ * std::max<std::size_t>(dates_, 1);
  }
  [[nodiscard]] std::size_t size() const { return shared() + 1; }

  [[nodiscard]] std::size_t of(const Place& place) const {
    const int innermost = members_ > 0 ? place.member : place.date;
    if (innermost == Place::kNone) return shared();
    return static_cast<std::size_t>(std::max(place.date, 0)) * members_ + static_cast<std::size_t>(innermost);
  }

  // As in its jobs' names.
  [[nodiscard]] std::string name(std::size_t line) const {
    if (line == shared()) return "(shared)";
    if (members_ == 0) return experiment_.date_names[line];
    const auto& member = experiment_.members[line % members_];
    return dates_ == 0 ? member : experiment_.date_names[line / members_] + "_" + member;
  }

  // Without a date that all share.
  [[nodiscard]] std::string short_name(std::size_t line) const {
    return dates_ == 1 && line < members_ ? experiment_.members[line] : name(line);
  }

  // 0 for an axis that no section has.
  static std::size_t length(const workflow::Workflow& workflow, workflow::Axis axis) {
    for (const auto& section : workflow.sections) {
      if (section.has_axis.at(axis)) return static_cast<std::size_t>(axis_length(workflow.experiment, axis));
    }
    return 0;
  }

 private:
  const workflow::Experiment& experiment_;
  std::size_t dates_;
  std::size_t members_;
};

}  // namespace stint::graph
