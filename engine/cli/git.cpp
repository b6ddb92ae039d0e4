#include "engine/cli/git.hpp"

#include "host/command.hpp"

namespace stint::cli {

workflow::ProjectFiles clone_project(const workflow::Project& project, const std::filesystem::path& folder) {
  const auto git = [&](Strings arguments) {
    arguments.insert(arguments.begin(), {"git", "-C", folder.parent_path()});
    // It has no terminal to ask at, so it must fail where it would wait for a password.
    const auto result = host::run_command({.argv = std::move(arguments),
                                           .drop = {"GIT_DIR=", "GIT_WORK_TREE="},
                                           .set = {"GIT_TERMINAL_PROMPT=0"},
                                           .deadline = std::chrono::minutes(30)});
    if (result.ok()) return std::string(trim(result.out));
    throw Failure("git cannot fetch the project: \"{}\". Check the keys under GIT, and that git needs no password.",
                  result.timed_out ? "no answer" : join(words(result.err, "\n"), " "));
  };
  Strings clone{"clone", "--quiet"};
  if (!project.branch.empty()) clone.push_back("--branch=" + project.branch);
  if (project.single_branch && project.commit.empty()) clone.emplace_back("--single-branch");
  clone.insert(clone.end(), {"--", project.origin, folder});
  git(clone);
  if (!project.commit.empty()) {
    git({"-C", folder, "checkout", "--quiet", "--detach",
         git({"-C", folder, "rev-parse", "--verify", "--end-of-options", project.commit + "^{commit}"})});
  }
  if (project.fetch_submodules) {
    Strings update{"-C", folder, "submodule", "--quiet", "update", "--init", "--recursive", "--"};
    update.insert(update.end(), project.submodules.begin(), project.submodules.end());
    git(update);
  }
  return {folder, git({"-C", folder, "rev-parse", "HEAD"}), true};
}

std::string commit_of(const std::filesystem::path& folder) {
  if (!std::filesystem::exists(folder / ".git")) return {};
  const auto result = host::run_command(
      {.argv = {"git", "-C", folder, "rev-parse", "--verify", "HEAD"}, .drop = {"GIT_DIR=", "GIT_WORK_TREE="}});
  return result.ok() ? std::string(trim(result.out)) : "";
}

}  // namespace stint::cli
