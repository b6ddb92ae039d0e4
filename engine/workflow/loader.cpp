#include "engine/workflow/loader.hpp"

#include <algorithm>
#include <cctype>

#include "base/paths.hpp"
#include "engine/workflow/limits.hpp"
#include "engine/workflow/settings/staging.hpp"
#include "engine/workflow/settings/values.hpp"
#include "engine/workflow/syntax/encoding.hpp"
#include "engine/workflow/syntax/loops.hpp"
#include "engine/workflow/syntax/placeholder.hpp"
#include "engine/workflow/syntax/substitution.hpp"
#include "engine/workflow/syntax/yaml.hpp"
#include "engine/workflow/trial_experiment.hpp"

namespace stint::workflow {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> yaml_files_in(const fs::path& folder) {
  std::vector<fs::path> files;
  if (!fs::is_directory(folder)) return files;
  for (const auto& entry : fs::directory_iterator(folder)) {
    const auto& path = entry.path();
    const bool hidden = path.filename().string().starts_with('.');  // Editors' locks, and macOS's ._ files.
    if ((path.extension() == ".yml" || path.extension() == ".yaml") && !hidden && !entry.is_directory())
      files.push_back(path);
  }
  std::ranges::sort(files, {}, [](const fs::path& path) { return path.native(); });
  return files;
}

bool is_minimal(const fs::path& file) { return file.stem().string().ends_with("minimal"); }

struct Include {
  std::string path;
  Origin where;
  fs::path folder;  // Of the file that names it.
};

// Whether a file's name depends on a variable, as plots-%OPTIONS.PLOTS%.yml does. Such a file may exist for only some
// of the values.
bool is_switch(std::string_view written, std::string_view resolved) {
  const auto folder = placeholder_at(written, 0);
  return contains(written.substr(folder ? folder->typed.size() : 0), "%") || contains(resolved, "%");
}

class Loader {
 public:
  Loader(const LoadRequest& request, Diagnostics& diagnostics) : request_(request), diagnostics_(diagnostics) {}

  Source load() {
    find_top_files();
    read_sets();
    learn_basics();
    merge_includes(top_includes("PRE"), 1);
    for (const auto& file : top_files_) {
      if (!is_minimal(file)) merge_file(parsed(file));
    }
    merge_includes(top_includes("POST"), 1);
    put_minimal_underneath();
    return finish();
  }

 private:
  struct Set {
    std::string path;
    Node value;
    bool applied = false;
  };

  void find_top_files() {
    const auto& named = request_.workflow;
    if (!fs::exists(named))
      throw UserError("{} does not exist. Name a workflow's YAML file, or its folder.", named.string());
    folder_ = real_path(named);
    if (!fs::is_directory(named)) {
      top_files_ = {fs::absolute(named).lexically_normal()};
      folder_ = top_files_[0].parent_path();
    } else if (top_files_ = yaml_files_in(folder_); top_files_.empty()) {
      experiment_ = folder_;
      folder_ /= "conf";
      top_files_ = yaml_files_in(folder_);
    } else if (folder_.filename() == "conf" &&
               (fs::is_directory(folder_.parent_path() / "proj") || fs::is_directory(folder_.parent_path() / "tmp"))) {
      experiment_ = folder_.parent_path();
    }
    if (top_files_.empty())
      throw UserError("{} holds no .yml or .yaml file, and no conf folder that does. Name a workflow's file.",
                      named.string());
    for (const auto& file : top_files_) merged_.insert(real_path(file));
  }

  void read_sets() {
    for (const auto& set : request_.sets) {
      const auto equals = set.find('=');
      const auto path = upper(trim(set.substr(0, equals)));
      if (equals == std::string::npos || words(path, ".").size() != split(path, '.').size()) {
        throw UserError("--set {} is not KEY.PATH=VALUE. Write, for example, --set EXPERIMENT.NUMCHUNKS=3.", set);
      }
      const auto text = set.substr(equals + 1);
      const auto where = origin_in("--set " + path);
      const bool structured =
          (text.starts_with('[') && text.ends_with(']') && !text.starts_with("[ ")) || text.starts_with('{');
      sets_.push_back(
          {path, structured ? parse_yaml(text, *where.file, budget_, diagnostics_) : Node::scalar(text, where)});
      known_.put(path, sets_.back().value);
    }
  }

  std::string environment(std::string_view name) const {
    const auto prefix = std::string(name) + '=';
    const auto found =
        std::ranges::find_if(request_.environment, [&](const auto& entry) { return entry.starts_with(prefix); });
    return found == request_.environment.end() ? "" : found->substr(prefix.size());
  }

  void know(const std::string& path, std::string value) {
    sets_.push_back({path, Node::scalar(std::move(value), built_in_)});
    known_.put(path, sets_.back().value);
  }

  // The top files alone say what the experiment is called, and which other files there are.
  void learn_basics() {
    for (const auto& file : top_files_) merge(outline_, parsed(file));
    for (const auto& set : sets_) outline_.put(set.path, set.value);
    for (const auto& entry : request_.environment) {
      const auto name = entry.substr(0, entry.find('='));
      if (name.starts_with("AS_ENV")) know(upper(name), environment(name));
    }
    if (known_.find("AS_ENV_CURRENT_USER") == nullptr) {
      know("AS_ENV_CURRENT_USER", environment(environment("SUDO_USER").empty() ? "USER" : "SUDO_USER"));
    }
    const auto* written = outline_.get("DEFAULT.EXPID");
    const auto expid = written != nullptr ? resolved(written->text) : default_expid();
    if (written != nullptr && !check_name(expid, "an experiment", written->where, diagnostics_)) {
      throw Fatal(written->where, "nothing more can be read without a sound EXPID.");
    }
    know("DEFAULT.EXPID", expid);
    if (written != nullptr) sets_.back().value.where = written->where;
    run_dir_ = real_path(request_.run_dir.empty() ? fs::path(expid + "-run") : request_.run_dir);
    is_autosubmit_ = outline_.get("CONFIG.AUTOSUBMIT_VERSION") != nullptr;
    if (const auto begun = request_.begun_in ? request_.begun_in(run_dir_) : std::nullopt) {
      adopted_ = begun->experiment_dir;
      keeps_old_values_ = begun->keeps_old_values;
    } else if (request_.takes_experiment_over && is_autosubmit_ && !experiment_.empty() &&
               fs::is_directory(experiment_ / "tmp")) {
      adopted_ = experiment_;
    }
    know("ROOTDIR", root_dir().string());
    capitalise_platform(outline_);
    capitalise_platform(known_);
  }

  const fs::path& root_dir() const { return adopted_.empty() ? run_dir_ : adopted_; }

  void capitalise_platform(Node& tree) const {
    if (auto* name = tree.find("DEFAULT.HPCARCH"); name != nullptr && is_autosubmit_ && !keeps_old_values_)
      name->text = upper(name->text);
  }

  std::string default_expid() const {
    auto named = real_path(request_.workflow);
    if (named.stem() == "workflow" || named.stem() == "conf") named = named.parent_path();
    auto name = named.stem().string().substr(0, limits::kNameLength);
    std::ranges::replace_if(
        name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
    return name.empty() ? "stint" : name;
  }

  const Node& parsed(const fs::path& file) {
    if (const auto found = parsed_.find(file); found != parsed_.end()) return found->second;
    const auto where = origin_in(shown_path(file), 1, 1);
    if (parsed_.size() >= limits::kFiles)
      throw Fatal(where, "the workflow has more than the limit of {} files. Join some.", limits::kFiles);
    auto text = read_text_file(file);
    if (!text) throw Fatal(where, "this link leads nowhere. Mend it or remove it.");
    auto tree = parse_yaml(std::move(*text), *where.file, budget_, diagnostics_);
    if (tree.is_empty()) tree = Node::mapping(where);
    if (!tree.is_mapping())
      throw Fatal(tree.where, "a workflow file is a mapping. Start with a key such as \"JOBS:\".");
    normalise_dependencies(tree);
    return parsed_[file] = std::move(tree);
  }

  // A text with its placeholders looked up in the tree so far, and then in the top files.
  std::string resolved(std::string_view text, int depth = 0) {
    if (depth > limits::kPlaceholderDepth) return std::string(text);
    const auto value = [&](const Placeholder& placeholder) -> std::optional<std::string> {
      for (const Node* tree : {&known_, &tree_, &outline_}) {
        if (const auto* found = tree->get(placeholder.name); found != nullptr && !found->is_mapping()) {
          budget_.spend({.values = 1, .bytes = found->text.size()}, found->where);
          return resolved(found->is_list() ? join(words_of(*found, "\n"), ",") : found->text, depth + 1);
        }
      }
      return std::nullopt;
    };
    return fill_placeholders(text, {value, [](const Placeholder&) { return false; }});
  }

  Project project_so_far() {
    auto tree = Node::mapping();
    for (const Node* source : {&outline_, &tree_, &known_}) {
      for (const char* key : {"PROJECT", "LOCAL", "GIT", "SVN"}) {
        const auto* group = source->get(key);
        for (const auto& entry : group != nullptr && group->is_mapping() ? group->children : std::vector<Node>{}) {
          auto value = entry;
          value.text = resolved(entry.text);
          if (!value.is_empty()) tree.put(fmt::format("{}.{}", key, entry.key), std::move(value));
        }
      }
    }
    Diagnostics reported_at_the_end;
    return read_project(tree, reported_at_the_end);
  }

  void learn_project_dir(bool last_chance) {
    if (known_.find("PROJDIR") != nullptr) return;
    const auto project = project_so_far();
    if (last_chance || project.type != Project::Type::none)
      know("PROJDIR", (root_dir() / "proj" / project.destination).string());
  }

  fs::path from_home(const std::string& path) const {
    return path == "~" || path.starts_with("~/") ? environment("HOME") + path.substr(1) : path;
  }

  // An experiment folder brings the project as it was fetched, with any changes made since.
  const ProjectFiles& project_files() {
    if (project_files_) return *project_files_;
    const auto project = project_so_far();
    const auto fetched = experiment_ / "proj" / project.destination;
    ProjectFiles files;
    if (!experiment_.empty() && fs::is_directory(fetched)) {
      files = {fetched, project.type == Project::Type::git && request_.commit_of ? request_.commit_of(fetched) : ""};
    } else if (project.type == Project::Type::svn) {
      diagnostics_.add(
          missing_project(), project.where,
          "stint does not fetch svn projects. Check it out, and name the folder with PROJECT_TYPE: local.");
    } else if (project.type != Project::Type::none && project.origin.empty()) {
      diagnostics_.add(missing_project(), project.where,
                       "the project has no origin. Set LOCAL.PROJECT_PATH or GIT.PROJECT_ORIGIN.");
    } else if (project.type == Project::Type::local) {
      files.folder = real_path(folder_ / from_home(project.origin));
      if (!fs::is_directory(files.folder)) {
        diagnostics_.add(missing_project(), project.where,
                         "the project's folder {} does not exist. Correct PROJECT_PATH.", files.folder.string());
      }
    } else if (project.type == Project::Type::git) {
      try {
        files = request_.clone(with_local_origin(project));
      } catch (const Failure& error) {
        diagnostics_.add(missing_project(), project.where, "{}", error.what());
      }
    }
    return project_files_.emplace(std::move(files));
  }

  // Like every other path, that of a repository starts from the workflow's folder.
  Project with_local_origin(Project project) const {
    if (const auto path = folder_ / from_home(project.origin); fs::exists(path)) project.origin = path;
    return project;
  }

  Severity missing_project() const { return request_.needs_templates ? Severity::error : Severity::warning; }

  // The run directory may not exist yet, so a path into it is read from where its content will come from.
  fs::path readable(const fs::path& path) {
    if (const auto inside = path_below(path, known_.text_at("PROJDIR")); inside && !project_files().folder.empty()) {
      return project_files().folder / *inside;
    }
    const auto inside = path_below(path, run_dir_);
    const auto root = experiment_.empty() && folder_.filename() == "conf" ? folder_.parent_path() : experiment_;
    return inside && !root.empty() ? root / *inside : path;
  }

  static std::vector<Include> includes_in(const Node* custom, std::string_view side, const fs::path& folder) {
    if (custom != nullptr && custom->is_mapping()) {
      custom = custom->get(side);
    } else if (side == "POST") {
      return {};
    }
    std::vector<Include> includes;
    for (const auto* item : custom != nullptr ? items_of(*custom) : std::vector<const Node*>{}) {
      auto paths = cut_at_commas(item->text);
      if (paths.size() == 1 && custom->is_scalar()) paths = words(item->text);
      for (const auto& path : paths) includes.push_back({std::string(trim(path)), item->where, folder});
    }
    return includes;
  }

  std::vector<Include> top_includes(std::string_view side) const {
    return includes_in(outline_.get("DEFAULT.CUSTOM_CONFIG"), side, folder_);
  }

  void merge_includes(const std::vector<Include>& includes, int depth) {
    for (const auto& include : includes) {
      if (depth > limits::kIncludeDepth) {
        throw Fatal(include.where, "files include each other past the limit of {} levels. Name them in one list.",
                    limits::kIncludeDepth);
      }
      learn_project_dir(contains(upper(include.path), "%PROJDIR%"));
      const auto names = resolved(include.path);
      const auto whole = placeholder_at(include.path, 0);
      const bool is_list_of_words = whole && whole->typed == include.path && !contains(names, ",") &&
                                    !fs::exists(readable(include.folder / names));
      for (const auto& name : words(names, is_list_of_words ? kBlanks : ",")) {
        const auto path = readable(include.folder / from_home(name));
        if (!fs::exists(path)) {
          if (is_autosubmit_ && is_switch(include.path, name)) continue;
          diagnostics_.add(Severity::doubtful, include.where,
                           "CUSTOM_CONFIG names {}, which does not exist. Correct the path, or remove it.",
                           shown_path(path));
          continue;
        }
        for (const auto& file : fs::is_directory(path) ? yaml_files_in(path) : std::vector{path})
          merge_included(file, depth);
      }
    }
  }

  void merge_included(const fs::path& file, int depth) {
    if (!merged_.insert(real_path(file)).second) return;
    auto own = parsed(file);
    const auto* custom = own.get("DEFAULT.CUSTOM_CONFIG");
    const auto before = includes_in(custom, "PRE", file.parent_path());
    const auto after = includes_in(custom, "POST", file.parent_path());
    if (auto* defaults = own.find("DEFAULT")) {
      std::erase_if(defaults->children, [](const Node& entry) { return entry.key == "CUSTOM_CONFIG"; });
    }
    if (!before.empty()) {  // Their paths may name this file's own values.
      auto with_own = own;
      merge(with_own, std::move(outline_));
      outline_ = std::move(with_own);
    }
    merge_includes(before, depth + 1);
    merge_file(std::move(own));
    merge_includes(after, depth + 1);
  }

  void merge_file(Node file) {
    merge(tree_, std::move(file));
    settle(Late::keep);
  }

  void put_minimal_underneath() {
    auto minimal = Node::mapping(origin_in(shown_path(top_files_[0]), 1, 1));
    for (const auto& file : top_files_) {
      if (is_minimal(file)) merge(minimal, parsed(file));
    }
    merge(minimal, std::move(tree_), Empty::yields);
    tree_ = std::move(minimal);
    learn_project_dir(true);
    settle(Late::keep);
    for (auto& set : sets_) {
      if (!std::exchange(set.applied, true)) tree_.put(set.path, set.value);
    }
    settle(Late::replace);
    drop_waiting_loops(tree_, diagnostics_);
  }

  void settle(Late late) {
    learn_project_dir(false);
    for (bool again = true; again;) {
      // A --set applies only once its parent mapping exists, so that it cannot recreate a section that FOR has
      // replaced.
      for (auto& set : sets_) {
        const auto dot = set.path.rfind('.');
        if (dot != std::string::npos && tree_.find(set.path.substr(0, dot)) == nullptr) continue;
        tree_.put(set.path, set.value);
        set.applied = true;
      }
      is_autosubmit_ = is_autosubmit_ || tree_.get("CONFIG.AUTOSUBMIT_VERSION") != nullptr;
      capitalise_platform(tree_);
      normalise_dependencies(tree_);
      substitute(tree_, known_, late, budget_);
      again = expand_loops(tree_, budget_, diagnostics_);
    }
  }

  Source finish() {
    Source source{.workflow = real_path(request_.workflow),
                  .run_dir = run_dir_,
                  .experiment_dir = adopted_,
                  .project_dir = known_.text_at("PROJDIR"),
                  .file_base = folder_,
                  .project = read_project(tree_, diagnostics_),
                  .keeps_old_values = keeps_old_values_};
    // Now, so that the table is looked for beside the workflow first, and in a project only then.
    if (const auto table = tree_.text_at("EXPERIMENT.MEMBERS_FROM"); !table.empty()) std::ignore = source.file(table);
    if (source.project.type != Project::Type::none && request_.needs_templates) {
      source.file_base = project_files().folder;
      source.commit = project_files().commit;
      source.is_clone = project_files().is_clone;
    }
    if (is_autosubmit_) let_trial_experiment_sleep(tree_, folder_, diagnostics_);
    source.sets = request_.sets;
    for (const auto& entry : known_.children) {
      if (entry.key.starts_with("AS_ENV")) source.environment.push_back(entry.key + "=" + entry.text);
    }
    add_stage_sections(tree_, diagnostics_);
    source.tree = std::move(tree_);
    return source;
  }

  const LoadRequest& request_;
  Diagnostics& diagnostics_;
  SizeBudget budget_;
  Origin built_in_ = origin_in("built in");
  fs::path folder_;
  fs::path experiment_;
  fs::path run_dir_;
  fs::path adopted_;
  bool is_autosubmit_ = false;
  bool keeps_old_values_ = false;
  std::vector<fs::path> top_files_;
  std::set<fs::path> merged_;
  std::map<fs::path, Node> parsed_;
  std::vector<Set> sets_;
  std::optional<ProjectFiles> project_files_;
  Node known_ = Node::mapping();  // Settings and built-in values, which no file changes.
  Node outline_ = Node::mapping();
  Node tree_ = Node::mapping();
};

}  // namespace

Source load(const LoadRequest& request, Diagnostics& diagnostics) { return Loader(request, diagnostics).load(); }

}  // namespace stint::workflow
