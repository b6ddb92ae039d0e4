#include "engine/cli/commands.hpp"
#include "engine/cli/run_arguments.hpp"
#include "engine/cli/terminal.hpp"
#include "engine/ops/clean.hpp"
#include "engine/workflow/syntax/encoding.hpp"

namespace stint::cli {
namespace {

struct CleanArguments : SelectionArguments {
  bool only_quarantine = false;
  bool only_kept = false;
  bool is_dry_run = false;
  bool is_agreed = false;
};

int clean(const CleanArguments& arguments) {
  OpenRun run(arguments.run);
  ops::Cleaning cleaning(run, arguments.selection,
                         {.quarantine = !arguments.only_kept, .kept = !arguments.only_quarantine});
  const auto& folders = cleaning.folders;
  Strings spared;
  for (const auto& [copy, sealed] : cleaning.spared) {
    spared.push_back(copy);
    fmt::print(stderr, "stint: {} stays, since it is the only sound copy of the sealed {}. Move it there.\n",
               printable(workflow::shown_path(copy)), printable(workflow::shown_path(sealed)));
  }
  std::int64_t files = 0;
  std::int64_t bytes = 0;
  Strings paths;
  for (const auto& folder : folders) {
    files += std::ssize(folder.files);
    for (const auto& [path, size] : folder.files) bytes += size;
    paths.push_back(folder.path);
    if (arguments.is_dry_run && !arguments.as_json)
      fmt::print("{} ({})\n", workflow::shown_path(folder.path), count_of(std::ssize(folder.files), "file"));
  }
  const auto what = fmt::format("{} ({:.1f} MB)", count_of(files, "file"), static_cast<double>(bytes) / 1e6);
  if (!arguments.is_dry_run && !folders.empty()) {
    if (!arguments.is_agreed && can_ask() && !ask(fmt::format("Delete {} for good?", what)))
      throw Failure("nothing was deleted.");
    cleaning.apply();
  }
  print_now(arguments.as_json ? dump_output({{"dry_run", arguments.is_dry_run},
                                             {"folders", paths},
                                             {"files", files},
                                             {"bytes", bytes},
                                             {"spared", spared}})
                              : fmt::format("{} {}.\n", arguments.is_dry_run ? "Would delete" : "Deleted", what));
  return kDone;
}

}  // namespace

void add_clean_command(Command& stint) {
  auto command = stint.add("clean", "Delete quarantined files and kept copies",
                           "Kept copies stay until their lane has finished, since a rollback may need them.\nExample: "
                           "stint clean decadal-run --member fc0 --dry-run");
  auto& arguments = command.does<CleanArguments>(clean);
  arguments.add_to(command);
  command.flag("--quarantine", arguments.only_quarantine, "Only quarantined files")
      .flag("--kept", arguments.only_kept, "Only kept copies")
      .exclusive("--quarantine", "--kept")
      .flag("-n,--dry-run", arguments.is_dry_run, "List the folders, and delete nothing")
      .flag("-y,--yes", arguments.is_agreed, "Do not ask first, on a terminal");
}

}  // namespace stint::cli
