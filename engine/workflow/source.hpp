#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "base/time.hpp"
#include "engine/workflow/project.hpp"
#include "engine/workflow/syntax/node.hpp"
#include "spec/trial.hpp"

namespace stint::workflow {

struct TextFile {
  std::string shown_as;
  std::string text;
};

// One use of `stint set`.
struct Setting {
  Strings jobs;
  std::string key;
  std::string value;
  std::string by;
  std::string why;
  Time time = 0;

  // "DT=450, by ana on login1, 2030-01-31T13:00:00.000Z: it blew up"
  [[nodiscard]] std::string sentence() const;
};

// Everything that a campaign is a function of: the merged tree, and the templates that it names.
struct Source {
  Node tree;
  std::filesystem::path workflow;  // What the user named.
  std::filesystem::path run_dir;
  std::filesystem::path experiment_dir;  // Autosubmit's own folder, if the campaign has taken it over.
  std::filesystem::path project_dir;     // PROJDIR, inside ROOTDIR.
  // Where FILE starts. Until the campaign is frozen, that is the project's origin and not yet PROJDIR.
  std::filesystem::path file_base;
  Project project;
  std::string commit;
  bool is_clone = false;  // So its files are those of the commit.
  // It began when some of Autosubmit's variables had other values, such as an empty %MEMBER%, and its folders rest on
  // those.
  bool keeps_old_values = false;
  Strings sets;  // These two are what the files were read with, so that a reload can do the same.
  Strings environment;
  std::vector<Setting> settings;  // Of two for one job and key, the later counts.
  int revision = 0;               // The number of reloads.
  Trial trial = Trial::none;
  mutable std::map<std::string, TextFile> files;

  [[nodiscard]] const std::filesystem::path& root_dir() const {
    return experiment_dir.empty() ? run_dir : experiment_dir;
  }
  [[nodiscard]] std::filesystem::path locate(const std::string& name) const;
  // A file as it was when first asked for; null if there is none.
  [[nodiscard]] const TextFile* file(const std::string& name) const;
};

std::string freeze(const Source& source);
Source thaw(std::string_view frozen, const std::filesystem::path& file);
// A key's value or a template's text. Nothing stands for one that is not there.
struct Change {
  std::string name;
  std::optional<std::string> before;
  std::optional<std::string> after;
  bool is_file = false;
};

// All that could make other jobs or scripts. Comments and the order of keys do not count.
std::vector<Change> changes_between(const Source& frozen, const Source& current);

// The tree as JSON, with every scalar a string.
std::string tree_as_json(const Node& tree);

}  // namespace stint::workflow
