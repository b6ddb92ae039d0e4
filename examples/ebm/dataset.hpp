#pragma once

#include <map>
#include <string>
#include <vector>

#include "grid.hpp"

namespace ebm {

// What one of the model's NetCDF files holds: monthly fields on one grid.
struct Dataset {
  Grid grid;
  int first_month = 0;
  bool is_monthly_mean = false;  // If not, each record is the state at its month's start.
  std::map<std::string, std::string> attributes;
  std::map<std::string, std::vector<Field>> variables;

  [[nodiscard]] int months() const {
    return variables.empty() ? 0 : static_cast<int>(variables.begin()->second.size());
  }
  // These throw if the file lacks what is asked for.
  [[nodiscard]] const std::vector<Field>& records(const std::string& name) const;
  [[nodiscard]] const Field& field(const std::string& name, int month) const;
};

Dataset read_dataset(const std::string& path);

// With CF metadata, and no time of creation: the same data give the same bytes.
// With `hang_halfway` it never returns, as on a file system that has stopped answering.
void write_dataset(const std::string& path, const Dataset& dataset, bool hang_halfway = false);

}  // namespace ebm
