#include "engine/daemon/run_directory.hpp"

#include <algorithm>

#include "engine/store/store.hpp"
#include "host/machine.hpp"
#include "support/paths.hpp"

namespace stint::daemon {
namespace {

namespace fs = std::filesystem;

// A project often holds its own run directories, which must not be copied into this one.
void copy_project(const fs::path& from, const fs::path& to, const workflow::Source& source) {
  host::make_folder(to);
  for (const auto& entry : fs::directory_iterator(from)) {
    const auto target = to / entry.path().filename();
    if (entry.is_symlink()) {
      // A relative link that leaves the project would lead elsewhere from its new place.
      const auto leads_to = fs::read_symlink(entry);
      fs::remove(target);
      fs::create_symlink(path_below(to / leads_to, source.project_dir) ? leads_to : from / leads_to, target);
    } else if (entry.is_regular_file()) {
      fs::remove(target);
      fs::copy_file(entry, target);
    } else if (entry.is_directory() && entry.path() != source.run_dir && !is_run_directory(entry)) {
      copy_project(entry, target, source);
    }
  }
}

}  // namespace

bool is_run_directory(const fs::path& folder) {
  const records::Layout layout{folder};
  return fs::exists(layout.frozen()) && fs::exists(layout.id());
}

records::Layout open_run_directory(const fs::path& folder) {
  if (is_run_directory(folder)) return {real_path(folder)};
  Strings nearby;
  std::error_code absent;
  const auto parent = real_path(folder).parent_path();
  for (const auto& entry : fs::directory_iterator(parent, absent)) {
    if (fs::exists(records::Layout{entry.path()}.frozen(), absent)) nearby.push_back(entry.path().filename());
  }
  const auto near = nearby.size() == 1 ? nearby[0] : closest(real_path(folder).filename().string(), nearby);
  throw UserError("{} is not a run directory. Name the folder that `stint run` made{}.", folder.string(),
                  near ? ", such as " + (parent / *near).string() : "");
}

void check_run_directory(const records::Layout& layout) {
  const auto text = layout.root.string();
  if (text.find_first_of("\\\n") != std::string::npos) {
    throw UserError("Slurm cannot write logs below {}. Give --run-dir a path without backslashes or line breaks.",
                    text);
  }
  // The lease comes first, so it shows a start that was cut short.
  if (!fs::exists(layout.root) ||
      (fs::is_directory(layout.root) && (fs::is_empty(layout.root) || fs::exists(layout.lease()))))
    return;
  // Work and logs may be there already, as they are when inputs were staged. stint's own names may not.
  for (const auto& own : {layout.frozen(), layout.id(), layout.database(), layout.jobs(), layout.inbox(),
                          layout.root / "proj", layout.root / "slots"}) {
    if (fs::exists(own) || !fs::is_directory(layout.root)) {
      throw UserError("{} is in the way of a new campaign. Give --run-dir a new or empty folder.",
                      (fs::exists(own) ? own : layout.root).string());
    }
  }
}

void install_runner(const records::Layout& layout) {
  const auto runner = host::own_executable().parent_path() / "stint-runner";
  const auto stamp = host::stamp_of(runner);
  if (!stamp) throw UserError("{} is missing. Keep it in one folder with stint.", runner.string());
  const auto copy = host::stamp_of(layout.runner());
  if (copy && copy->size == stamp->size && copy->modified_ns >= stamp->modified_ns) return;
  // On NFS a running program dies if its file loses its last name.
  std::error_code absent;
  if (copy)
    fs::create_hard_link(layout.runner(), fmt::format("{}.{}", layout.runner().string(), copy->modified_ns), absent);
  host::copy_whole(runner, layout.runner());
}

void freeze(const Campaign& campaign) {
  const auto& layout = campaign.layout;
  const auto& source = campaign.workflow.source;
  install_runner(layout);
  if (source.project.type != workflow::Project::Type::none) copy_project(source.file_base, source.project_dir, source);
  host::make_folder(layout.inbox());
  host::create_file(layout.id(), host::random_hex(6) + "\n");
  host::write_file(layout.frozen(), workflow::freeze(source));
}

bool has_begun(const records::Layout& layout) {
  try {
    if (!fs::exists(layout.database())) return !host::list_folder(layout.jobs()).empty();
    store::Store store(layout.database(), store::Store::Access::read);
    const auto counts = store.facts_starting("count:");
    return !store.slots().empty() || std::ranges::any_of(counts, [](const auto& count) {
      return count.first != "waiting" && count.second != "0";
    }) || !store.outcome_counts().empty();
  } catch (const store::Damaged&) {
    return true;
  }
}

workflow::Source frozen_source(const records::Layout& layout) {
  return workflow::thaw(host::read_file(layout.frozen()).value_or(""), layout.frozen());
}

std::unique_ptr<Campaign> frozen_campaign(const records::Layout& layout) {
  auto source = frozen_source(layout);
  if (source.run_dir != layout.root) {
    throw UserError("this campaign was started in {}, and its scripts and seals hold that path. Move it back there.",
                    source.run_dir.string());
  }
  workflow::Diagnostics diagnostics;
  auto campaign = std::make_unique<Campaign>(std::move(source), diagnostics);
  for (const auto& found : diagnostics.all()) {
    if (found.severity == workflow::Severity::error)
      throw UserError("the frozen workflow does not hold: {}: {}", to_string(found.where), found.message);
  }
  return campaign;
}

std::string campaign_id(const records::Layout& layout) {
  return std::string(trim(host::read_file(layout.id()).value_or("")));
}

}  // namespace stint::daemon
