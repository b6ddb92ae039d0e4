#pragma once

#include <deque>
#include <filesystem>
#include <optional>
#include <string>

#include "engine/workflow/settings/sbatch_lines.hpp"
#include "engine/workflow/syntax/placeholder.hpp"
#include "engine/workflow/workflow.hpp"

namespace stint::workflow {

// In a filled template, this stands where the runner puts the number of failed attempts.
inline constexpr char kFailCountMark = '\0';

struct Template {
  std::string_view text;
  Origin start;
};

// What to do about a template that an earlier job may make.
enum class LateFiles { unread, if_there, required };

// The keys and variables as one job sees them.
class Scope {
 public:
  Scope(const Workflow& of, const Place& at, Diagnostics& problems, LateFiles late_files = LateFiles::unread);

  // Gives a variable or a key of the section another value, for this job. `stint set` has been applied already.
  void overrule(const std::string& key, const std::string& value, const Origin& where = {});
  // Null if it has none. The result notes whether it has been used.
  [[nodiscard]] const Node* overruled(std::string_view key) const;
  // For the variables whose values only the daemon knows.
  std::map<std::string, std::string> decided;

  // These give a key with its placeholders filled, or null if it is not set. The result lives as long as the scope.
  const Node* own(std::string_view key);
  const Node* of_platform(std::string_view key);
  const Node* of_config(std::string_view key);
  // From the section, else the script's #SBATCH lines, else the platform.
  const Node* setting(std::string_view key);
  // The same for a key that stint adds to the language. Null if an Autosubmit workflow has it for a variable.
  const Node* addition(std::string_view key);
  // Whether the section or its platform sets the key, and the job's template or keys read it.
  bool is_own_variable(std::string_view key);
  const Node* filled(const Node* node);
  const Node& keep(Node node) { return filled_.emplace_back(std::move(node)); }
  // True if the section or its script sets the key itself.
  bool sets(std::string_view key);

  // A template with its variables filled in, and kFailCountMark for %FAIL_COUNT%.
  std::string fill(const Template& from);

  // The template files that FILE names, the job's own first.
  Strings file_names();
  // A file of the project. Nothing, and reported, if it is missing.
  std::optional<Template> file(const std::string& name, const Origin& named_at);
  const std::optional<Template>& main_template();
  const ScriptRequest& script_request();
  bool is_checked_late();

  // In upper case.
  const std::string& platform_name();
  // Null for the built-in LOCAL.
  const Node* platform_keys();
  std::string default_platform_name();
  [[nodiscard]] const Node* keys_of_platform(const std::string& name) const;
  std::filesystem::path root_dir(const Node* platform);
  std::filesystem::path log_dir(const Node* platform);

  const Workflow& workflow;
  const Section& section;
  const Place place;
  Diagnostics& diagnostics;
  // Set once a variable is used whose value differs among the section's jobs.
  bool used_place = false;
  Strings files_to_come;  // The late ones that were not there.

 private:
  std::optional<std::string> variable(const std::string& name, const Origin& where);
  std::string fill(std::string_view text, const Origin& start);
  void check_not_widened(std::string_view text, const Placeholder& found, const Origin& start);
  void fill_tree(Node& node);
  [[nodiscard]] const std::string& text_of(const Node& node, int depth = 0) const;
  [[nodiscard]] bool has_placeholders(const Node& node) const;
  const Node* own_or_script(std::string_view key);
  const Node* unless_being_filled(const Node* node);
  std::string choose_platform();

  LateFiles late_files_;
  bool in_template_ = false;
  int depth_ = 0;
  std::size_t filled_bytes_ = 0;
  std::map<std::string, Node, std::less<>> overruled_;
  std::deque<Node> filled_;
  std::vector<const Node*> being_filled_;
  std::optional<std::string> platform_;
  std::optional<Template> template_;
  bool has_read_template_ = false;
  std::optional<ScriptRequest> request_;
};

}  // namespace stint::workflow
