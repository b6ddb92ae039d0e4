#include "engine/campaign/environment.hpp"

#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "engine/campaign/state_folder.hpp"
#include "host/files.hpp"
#include "host/machine.hpp"

namespace stint {
namespace {

constexpr const char* kOfOneLogin =
    "SSH_* GPG_* KRB5CCNAME X509_USER_PROXY BEARER_TOKEN* TMPDIR TMP TEMP XDG_RUNTIME_DIR XDG_SESSION_* DBUS_* DISPLAY "
    "XAUTHORITY WAYLAND_DISPLAY TMUX* STY WINDOW* TERM* COLUMNS LINES PWD OLDPWD SHLVL _ HOST HOSTNAME HOME USER "
    "LOGNAME XDG_STATE_HOME INVOCATION_ID JOURNAL_STREAM NOTIFY_SOCKET SYSTEMD_EXEC_PID MANAGERPID STINT_TERMINAL* "
    "SLURM* PMI_* PMIX_*";
constexpr const char* kOfSurroundingJob = "SRUN_* *_VISIBLE_DEVICES GPU_DEVICE_ORDINAL ZE_AFFINITY_MASK ENVIRONMENT";
constexpr const char* kSlurmSettings = "SLURM_CONF SLURM_CONF_SERVER SLURM_CLUSTERS SLURM_HINT SLURM_MPI_TYPE";

std::string name_in(const std::string& variable) { return variable.substr(0, variable.find('=')); }

bool is_of_this_login(const std::string& variable) {
  const auto is_among = [name = name_in(variable)](const char* patterns) {
    return std::ranges::any_of(
        words(patterns), [&](const std::string& pattern) { return ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0; });
  };
  return (is_among(kOfOneLogin) && !is_among(kSlurmSettings)) ||
         (is_among(kOfSurroundingJob) && !host::environment_value("SLURM_JOB_ID").empty());
}

}  // namespace

Strings lasting_variables() {
  auto variables = host::inherited_environment();
  std::erase_if(variables, is_of_this_login);
  std::ranges::sort(variables);
  return variables;
}

std::optional<Strings> saved_environment(const journal::Layout& layout) {
  const journal::Layout copy{second_copy_of(layout)};
  for (const auto& each : {layout, copy}) {
    if (each.root.empty() || ::access(each.environment().c_str(), R_OK) != 0) continue;
    auto variables = split(host::read_file(each.environment()).value_or(""), '\0');
    // The copy may be left from an earlier campaign in this place.
    if (variables.size() < 2 || variables[0] != host::read_file(layout.id())) continue;
    return Strings(variables.begin() + 1, variables.end());
  }
  return std::nullopt;
}

void save_environment(const journal::Layout& layout, const Strings& variables) {
  const std::string end(1, '\0');
  const auto text = host::read_file(layout.id()).value_or("") + end + join(variables, end);
  const auto save = [&](const journal::Layout& where) {
    if (host::read_file(where.environment()) != text) host::write_secret_file(where.environment(), text);
  };
  save(layout);
  try {
    if (const auto copy = make_second_copy(layout); !copy.empty()) save({copy});
  } catch (const Failure&) {  // A full home must not stop a campaign.
    return;
  }
}

void enter_environment(const journal::Layout& layout) {
  auto variables = saved_environment(layout);
  if (!variables) return;
  std::erase_if(*variables, &std::string::empty);
  const auto saved = *variables;
  for (auto& own : host::inherited_environment()) {
    const auto has_its_name = [&](const std::string& each) { return name_in(each) == name_in(own); };
    const bool is_needed = is_of_this_login(own) || own.starts_with("SLURM_CONF");
    if (is_needed && std::ranges::none_of(saved, has_its_name)) variables->push_back(std::move(own));
  }
  host::replace_environment(std::move(*variables));
}

Strings differing_variables(const Strings& one, const Strings& other) {
  Strings names;
  std::ranges::set_symmetric_difference(one, other, std::back_inserter(names));
  std::ranges::transform(names, names.begin(), name_in);
  names.erase(std::ranges::unique(names).begin(), names.end());
  return names;
}

}  // namespace stint
