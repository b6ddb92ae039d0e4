#include "engine/campaign/run_directory.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <fstream>

#include "base/json.hpp"
#include "base/paths.hpp"
#include "engine/campaign/environment.hpp"
#include "engine/campaign/state_folder.hpp"
#include "engine/journal/ledger.hpp"
#include "engine/store/store.hpp"
#include "host/descriptor.hpp"
#include "host/machine.hpp"

namespace stint {
namespace {

namespace fs = std::filesystem;

// The files and links below `folder`, and its empty folders. A project often holds its own run directories, which must
// not be copied into this one.
void list_project(const workflow::Source& source, const fs::path& folder, std::vector<fs::path>& found) {
  if (fs::is_empty(source.file_base / folder)) found.push_back(folder);
  for (const auto& entry : fs::directory_iterator(source.file_base / folder)) {
    const auto name = folder / entry.path().filename();
    if (entry.is_symlink() || entry.is_regular_file()) {
      found.push_back(name);
    } else if (entry.is_directory() && entry.path() != source.run_dir && !is_run_directory(entry)) {
      list_project(source, name, found);
    }
  }
}

// The ctime. Unlike the mtime, it advances when an older file is put back.
std::int64_t changed_ns(const fs::path& file) {
  struct stat status {};
  if (::stat(file.c_str(), &status) != 0) host::throw_errno("look at", file);
  return status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec;
}

std::string lost_workflow(const journal::Layout& layout) {
  return fmt::format(
      "{} has held a campaign, but its {} is gone, and you have no second copy of it. Put that file back. Or give "
      "--run-dir a new folder, and take the finished jobs over with `stint adopt`.",
      layout.root.string(), fs::exists(layout.frozen()) ? "id" : "campaign.json");
}

bool have_same_bytes(const fs::path& one, const fs::path& other) {
  std::ifstream a(one, std::ios::binary);
  std::ifstream b(other, std::ios::binary);
  using Bytes = std::istreambuf_iterator<char>;
  return fs::file_size(one) == fs::file_size(other) && std::equal(Bytes(a), Bytes(), Bytes(b));
}

}  // namespace

bool is_run_directory(const fs::path& folder) {
  const journal::Layout layout{folder};
  return fs::exists(layout.frozen()) && fs::exists(layout.id());
}

journal::Layout open_run_directory(const fs::path& folder) {
  if (is_run_directory(folder)) return {real_path(folder)};
  if (const journal::Layout layout{folder}; fs::exists(layout.lease()) && fs::exists(layout.jobs()))
    throw UserError("{}", lost_workflow(layout));
  Strings nearby;
  std::error_code absent;
  const auto parent = real_path(folder).parent_path();
  for (const auto& entry : fs::directory_iterator(parent, absent)) {
    if (fs::exists(journal::Layout{entry.path()}.frozen(), absent)) nearby.push_back(entry.path().filename());
  }
  const auto near = nearby.size() == 1 ? nearby[0] : closest(real_path(folder).filename().string(), nearby);
  throw UserError("{} is not a run directory. Name the folder that `stint run` made{}.", folder.string(),
                  near ? ", such as " + (parent / *near).string() : "");
}

void check_run_directory(const journal::Layout& layout) {
  const auto text = layout.root.string();
  if (text.find_first_of("\\\n") != std::string::npos) {
    throw UserError("Slurm cannot write logs below {}. Give --run-dir a path without backslashes or line breaks.",
                    text);
  }
  if (!is_run_directory(layout.root) && (fs::exists(layout.database()) || fs::exists(layout.packed()) ||
                                         (fs::exists(layout.lease()) && fs::exists(layout.jobs()))))
    throw UserError("{}", lost_workflow(layout));
  // A start creates the lease first, so a folder that has one is ours, from a start that was cut short.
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

std::vector<fs::path> changed_project_files(const workflow::Source& current, const workflow::Source& frozen) {
  std::vector<fs::path> names;
  if (current.project.type == workflow::Project::Type::none || (current.is_clone && current.commit == frozen.commit) ||
      current.file_base == current.project_dir)
    return names;
  list_project(current, {}, names);
  // A job may have changed the copy, as a build does, so only what was edited since counts.
  const auto frozen_at =
      host::stamp_of(journal::Layout{frozen.run_dir}.frozen()).value_or(host::FileStamp{}).modified_ns;
  const auto begun_at = fs::last_write_time(journal::Layout{frozen.run_dir}.id());
  std::erase_if(names, [&](const fs::path& name) {
    const auto from = current.file_base / name;
    const auto copy = current.project_dir / name;
    if (!fs::exists(fs::symlink_status(copy))) return false;
    return fs::is_symlink(from) || !fs::is_regular_file(from) || !fs::is_regular_file(copy) ||
           *name.begin() == ".git" || (changed_ns(from) < frozen_at && fs::last_write_time(copy) > begun_at) ||
           have_same_bytes(from, copy);
  });
  return names;
}

void copy_project_files(const workflow::Source& source, const std::vector<fs::path>& names, const fs::path& into) {
  for (const auto& name : names) {
    const auto from = source.file_base / name;
    const auto to = into / name;
    host::make_folder(to.parent_path());
    if (fs::is_symlink(from)) {
      // A relative link that leaves the project would lead elsewhere from its new place.
      const auto leads_to = fs::read_symlink(from);
      fs::remove(to);
      fs::create_symlink(path_below((source.project_dir / name).parent_path() / leads_to, source.project_dir)
                             ? leads_to
                             : from.parent_path() / leads_to,
                         to);
    } else if (fs::is_directory(from)) {
      host::make_folder(to);
    } else {
      // A running script keeps the file that it has open.
      const auto fresh = to.string() + ".stint-new";
      fs::copy_file(from, fresh, fs::copy_options::overwrite_existing);
      fs::rename(fresh, to);
    }
  }
}

void claim_root_dirs(const Campaign& campaign) {
  constexpr int kFormat = 1;
  std::set<fs::path> folders;
  for (std::size_t section = 0; section < campaign.workflow.sections.size(); ++section) {
    if (const JobId job = campaign.graph.section_begin(section);
        job < campaign.graph.section_end(section) && campaign.site_of(job) == kHere)
      folders.insert(campaign.files(job).aside_dir);
  }
  folders.erase(campaign.layout.root);
  const auto claim = dump_document({{"run_dir", campaign.layout.root.string()}}, kFormat);
  for (const auto& folder : folders) {
    const auto file = folder / "owner.json";
    try {
      if (host::create_file(file, claim)) continue;
      const fs::path owner =
          load_document(host::read_file(file).value_or(""), kFormat, file.string()).value("run_dir", "");
      if (owner == campaign.layout.root) continue;
      if (fs::exists(journal::Layout{owner}.lease()) && real_path(owner) != campaign.layout.root) {
        throw UserError(
            "{} holds the files of the campaign in {}, which this one would overwrite. Give it another DEFAULT.EXPID. "
            "To go on with that one: stint run {}",
            folder.parent_path().string(), owner.string(), shell_quote(owner.string()));
      }
      host::write_file(file, claim);
    } catch (const Failure&) {
      continue;  // Only the compute nodes may see it.
    }
  }
}

fs::path own_runner() { return host::own_executable().parent_path() / "stint-runner"; }

void install_runner(const journal::Layout& layout) {
  const auto runner = own_runner();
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
  std::vector<fs::path> project;
  if (source.project.type != workflow::Project::Type::none && source.file_base != source.project_dir)
    list_project(source, {}, project);
  copy_project_files(source, project, source.project_dir);
  host::make_folder(layout.inbox());
  host::create_file(layout.id(), host::random_hex(6) + "\n");
  save_environment(layout, lasting_variables());
  host::LocalHost host;
  journal::Ledger(host, layout).put_control({});
  host::write_file(layout.frozen(), workflow::freeze(source));
}

bool has_begun(const journal::Layout& layout) {
  host::LocalHost host;
  journal::Journal journal(host, layout);
  const auto has_run = [&](const std::string& job) {
    const auto record = journal.read(job);
    return !record.attempts.empty() || record.seal || record.withdrawal || !record.loss.empty();
  };
  // Ask the journals first: after a rerun, the database may show every job as waiting.
  if (!host::list_folder(layout.packed()).empty() || std::ranges::any_of(journal.unpacked_jobs(), has_run) ||
      has_copied_journals(layout))
    return true;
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

workflow::Source frozen_source(const journal::Layout& layout) {
  return workflow::thaw(host::read_file(layout.frozen()).value_or(""), layout.frozen());
}

void check_not_moved(const workflow::Source& frozen, const journal::Layout& layout) {
  if (frozen.run_dir != layout.root) {
    throw UserError("this is a copy of the campaign in {}, which still exists. Use that one, or delete it first.",
                    frozen.run_dir.string());
  }
}

std::unique_ptr<Campaign> frozen_campaign(const journal::Layout& layout) {
  auto source = frozen_source(layout);
  check_not_moved(source, layout);
  workflow::Diagnostics diagnostics;
  auto campaign = std::make_unique<Campaign>(std::move(source), diagnostics);
  for (const auto& found : diagnostics.all()) {
    if (found.severity == workflow::Severity::error)
      throw UserError("the frozen workflow does not hold: {}: {}", to_string(found.where), found.message);
  }
  return campaign;
}

std::string campaign_id(const journal::Layout& layout) {
  return std::string(trim(host::read_file(layout.id()).value_or("")));
}

}  // namespace stint
