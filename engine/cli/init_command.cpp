#include <map>

#include "base/embedded_file.hpp"
#include "base/error.hpp"
#include "base/paths.hpp"
#include "engine/cli/commands.hpp"
#include "host/files.hpp"
#include "host/machine.hpp"

namespace stint::cli {

// The files of workflows/starters.
std::span<const EmbeddedFile> embedded_files();

namespace {

struct InitArguments {
  std::string kind;
  std::string folder;
};

int init(const InitArguments& arguments) {
  const bool has_slurm = host::find_program("sbatch").has_value();
  std::map<host::Path, std::string> files;
  for (const auto& file : embedded_files()) {
    const auto name = path_below(file.name, arguments.kind);
    if (!name) continue;
    const auto path = arguments.folder / *name;
    if (std::filesystem::exists(std::filesystem::symlink_status(path)))
      throw UserError("{} exists already, so nothing was written. Name a new folder.", path.string());
    files[path] = has_slurm ? std::string(file.content) : replace_all(file.content, "TYPE: slurm", "TYPE: ps   ");
  }
  for (const auto& [path, content] : files) {
    host::write_file(path, content);
    fmt::print("{}\n", path.string());
  }
  if (!has_slurm)
    fmt::print(stderr,
               "stint: there is no sbatch here, so its platform has TYPE: ps, and its jobs run on this machine.\n");
  fmt::print(stderr, "stint: it runs as it is: stint run {}\n", shell_quote(arguments.folder));
  return kDone;
}

}  // namespace

void add_init_command(Command& stint) {
  auto command = stint.add("init", "Write a commented workflow to start from",
                           "An ensemble has members that run in chunks; a sweep has cases that run once.\nExample: "
                           "stint init ensemble my-run");
  auto& arguments = command.does<InitArguments>(init);
  command.choice("KIND", {"ensemble", "sweep"}, arguments.kind, "Which kind of campaign")
      .argument("DIR", arguments.folder, "The folder to write it in");
}

}  // namespace stint::cli
