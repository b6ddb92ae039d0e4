#include "engine/runner/doctor/doctor.hpp"

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/names.hpp"
#include "base/paths.hpp"
#include "host/machine.hpp"

namespace stint::doctor {

std::string text_of(const Findings& found) {
  auto json = Json::array();
  for (const auto& [level, topic, text, remedy] : found)
    json.push_back({{"level", kLevelNames[index_of(level)]}, {"topic", topic}, {"text", text}, {"remedy", remedy}});
  return dump_output(json);
}

Findings findings_in(const std::string& text) {
  Findings found;
  for (const auto& each : Json::parse(text)) {
    const auto level = enum_named<Finding::Level>(kLevelNames, each.at("level").get<std::string>());
    found.push_back({level.value_or(Finding::Level::note), each.at("topic"), each.at("text"), each.at("remedy")});
  }
  return found;
}

std::string Visit::text() const {
  return join({folder, submits ? "job" : "", partition, account, cluster}, std::string_view("\0", 1));
}

std::string examine_call(const std::string& visit) {
  const auto fields = split(visit, '\0');
  const Visit asked{fields.at(0), !fields.at(1).empty(), fields.at(2), fields.at(3), fields.at(4)};
  Findings found;
  check_slurm(asked.cluster, found);
  const bool has_slurm = std::ranges::count(found, Finding::Level::problem, &Finding::level) == 0;
  const auto scratch = real_path(asked.folder) / (".stint-doctor-" + host::random_hex(8));
  try {
    host::make_folder(scratch);
    check_file_system(scratch, found);
    if (asked.submits && has_slurm) check_compute_nodes(scratch, asked, found);
  } catch (const Failure& error) {
    found.push_back({Finding::Level::problem, "file system", error.what(), "Name a folder that you may write in."});
  }
  std::error_code never_made;
  std::filesystem::remove_all(scratch, never_made);
  check_login_node(found);
  return text_of(found);
}

}  // namespace stint::doctor
