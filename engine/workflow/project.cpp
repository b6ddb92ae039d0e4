#include "engine/workflow/project.hpp"

#include "engine/workflow/settings/values.hpp"

namespace stint::workflow {

Project read_project(const Node& tree, Diagnostics& diagnostics) {
  constexpr std::string_view kTypes[] = {"none", "local", "git", "svn"};
  constexpr std::string_view kOriginKeys[] = {"", "LOCAL.PROJECT_PATH", "GIT.PROJECT_ORIGIN", "SVN.PROJECT_URL"};
  const auto* type = tree.get("PROJECT.PROJECT_TYPE");
  const auto choice = read_choice(type, kTypes, diagnostics).value_or(0);
  Project project{.type = static_cast<Project::Type>(choice),
                  .destination = tree.text_at("PROJECT.PROJECT_DESTINATION")};
  if (project.type != Project::Type::none) {
    const auto* origin = tree.get(kOriginKeys[choice]);
    project.where = (origin != nullptr ? origin : type)->where;
    project.origin = read_text(origin, diagnostics).value_or("");
    project.branch = tree.text_at("GIT.PROJECT_BRANCH");
    project.commit = tree.text_at("GIT.PROJECT_COMMIT");
    project.single_branch = read_switch(tree.get("GIT.FETCH_SINGLE_BRANCH"), diagnostics).value_or(true);
    if (const auto* submodules = tree.get("GIT.PROJECT_SUBMODULES")) {
      const auto all_or_none = parse_boolean(submodules->text);
      project.fetch_submodules = all_or_none.value_or(true);
      if (!all_or_none) project.submodules = words_of(*submodules, " ,");
    }
  }
  if (project.destination.empty()) {
    auto name = std::filesystem::path(trim(project.origin, "/")).lexically_normal().filename();
    if (name.extension() == ".git") name = name.stem();
    project.destination = name.empty() || name.string().starts_with('.') ? "project_files" : name.string();
  }
  if (project.destination.starts_with('/') || contains(project.destination, "..")) {
    diagnostics.error(tree.get("PROJECT")->where,
                      "PROJECT_DESTINATION is \"{}\". Write the name of a folder, which is made under proj/.",
                      project.destination);
  }
  return project;
}

}  // namespace stint::workflow
