#include "transfer/replaced.hpp"

#include <set>

#include "transfer/lines.hpp"
#include "transfer/lock.hpp"
#include "transfer/manifest.hpp"

namespace stint::transfer {
namespace {

struct Plan {
  const Displaced* file;
  std::string suffix;
};

// By their names in the folder of replaced files.
std::map<std::string, Plan> choose_names(Folder& archive, std::vector<const Displaced*> files) {
  std::map<std::string, Plan> plans;
  for (int number = 0; !files.empty(); ++number) {
    const auto suffix = number == 0 ? "" : '.' + std::to_string(number);
    Strings names;
    for (const auto* file : files) names.push_back(file->name + suffix);
    const auto taken = archive.look(all_below(kReplacedFolder, names));
    std::vector<const Displaced*> left;
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (taken[i].kind != Kind::absent || !plans.try_emplace(names[i], files[i], suffix).second)
        left.push_back(files[i]);
    }
    files = std::move(left);
  }
  return plans;
}

}  // namespace

Strings set_aside(Folder& archive, const std::vector<Displaced>& files) {
  if (files.empty()) return {};
  Lock lock(archive, kManifestLock);
  Strings names;
  for (const auto& file : files) names.push_back(file.name);
  const auto stamps = archive.look(names);
  std::vector<const Displaced*> unchanged;
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (stamps[i].kind != Kind::absent && stamps[i].mark() == files[i].stamp.mark()) unchanged.push_back(&files[i]);
  }
  if (unchanged.empty()) return {};

  // The record comes first, so that a kill leaves no version that cannot be found.
  const auto plans = choose_names(archive, unchanged);
  rewrite_manifest(
      archive, kReplacedManifest, lock, [&](const std::string& name) { return !plans.contains(name); },
      [&](Draft& draft) {
        for (const auto& [name, plan] : plans) {
          if (plan.file->digest && plan.file->stamp.kind == Kind::file)
            draft.add(manifest_line(name, *plan.file->digest));
        }
      });
  std::set<std::string> moved;
  for (const auto& [name, plan] : plans) {
    archive.move_aside(plan.file->name, plan.suffix);
    moved.insert(plan.file->name);
  }
  archive.sync();
  rewrite_manifest(
      archive, kManifestName, lock, [&](const std::string& name) { return !moved.contains(name); }, [](Draft&) {});
  return {moved.begin(), moved.end()};
}

Strings former_names(const std::string& name) {
  const auto dot = name.rfind('.');
  if (dot == std::string::npos || !is_digits(name.substr(dot + 1))) return {name};
  return {name, name.substr(0, dot)};
}

}  // namespace stint::transfer
