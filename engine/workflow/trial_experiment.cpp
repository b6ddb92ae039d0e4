#include "engine/workflow/trial_experiment.hpp"

#include <algorithm>

namespace stint::workflow {

void let_trial_experiment_sleep(Node& tree, const std::filesystem::path& folder, Diagnostics& diagnostics) {
  const auto* type = tree.get("PROJECT.PROJECT_TYPE");
  auto* jobs = tree.find("JOBS");
  if (type == nullptr || lower(type->text) != "none" || jobs == nullptr) return;
  const auto is_real = [&](const Node& section) {
    const auto* files = section.get("FILE");
    const auto may_exist = [&](const std::string& name) {
      std::error_code unseen;
      return contains(name, "%") || std::filesystem::exists(folder / name, unseen);
    };
    return !section.is_mapping() || section.get("SEAL") != nullptr || section.get("ARCHIVE") != nullptr ||
           lower(section.text_at("CHECK")) == "on_submission" ||
           (files != nullptr && std::ranges::any_of(words_of(*files, ", \t\n"), may_exist));
  };
  if (std::ranges::any_of(jobs->children, is_real)) return;
  Strings names;
  for (auto& section : jobs->children) {
    if (section.get("SCRIPT") != nullptr) continue;
    std::erase_if(section.children, [](const Node& key) { return key.key == "FILE" || key.key == "ADDITIONAL_FILES"; });
    section.put("SCRIPT", Node::scalar("sleep 5", type->where));
    names.push_back(section.key);
  }
  if (!names.empty())
    diagnostics.warn(type->where,
                     "there is no project and no template, so {} will only sleep for 5 s, as in Autosubmit's trial "
                     "experiment. For real work, set PROJECT_TYPE.",
                     join(names, ", "));
}

}  // namespace stint::workflow
