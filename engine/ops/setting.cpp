#include "engine/ops/setting.hpp"

#include "engine/ops/request.hpp"
#include "engine/workflow/settings/decisions.hpp"
#include "engine/workflow/settings/resources.hpp"
#include "engine/workflow/settings/setup_settings.hpp"
#include "engine/workflow/templates/script.hpp"
#include "engine/workflow/templates/variables.hpp"
#include "host/machine.hpp"

namespace stint::ops {
namespace {

// Keys that `stint set` cannot give to single jobs, since they say where a section runs or what it is.
bool is_of_whole_section(const std::string& key) {
  const auto kept = words(
      "PLATFORM WORKDIR FILE SCRIPT CHECK CONCURRENT SKIPPABLE TOTALJOBS TOTAL_JOBS MAXWAITINGJOBS MAX_WAITING_JOBS "
      "SEAL ARCHIVE STAGE UNTIL WAIT_FOR BRANCH");
  return std::ranges::count(kept, split(key, '.')[0]) > 0;
}

void throw_errors(const workflow::Diagnostics& diagnostics) {
  for (const auto& found : diagnostics.all()) {
    if (found.severity == workflow::Severity::error)
      throw UserError("{}: {} Nothing was changed.", to_string(found.where), found.message);
  }
}

void require_effect(const Campaign& campaign, graph::JobId job, const Strings& keys) {
  workflow::Diagnostics diagnostics;
  workflow::Scope scope(campaign.workflow, campaign.graph.place(job), diagnostics, workflow::LateFiles::if_there);
  check_fit(scope, read_resources(scope));
  read_recovery(scope);
  read_setup(scope, read_job_files(scope).work_dir);
  read_script(scope);
  read_until(scope);
  read_wait_for(scope);
  throw_errors(diagnostics);
  for (const auto& key : keys) {
    if (!scope.overruled(key)->used && scope.files_to_come.empty())
      throw UserError("{} uses no variable or resource {}, so that would change nothing.{}", campaign.graph.name(job),
                      key, workflow::suggestion(key, variable_names(scope)));
  }
}

}  // namespace

std::unique_ptr<Campaign> with_settings(OpenRun& run, const std::vector<graph::JobId>& jobs, const Strings& values,
                                        const Strings& unsets, const std::string& why) {
  auto source = run.graph().workflow().source;
  ++source.revision;
  const auto names = names_of(run.graph(), jobs);
  const std::set<std::string> chosen(names.begin(), names.end());
  const auto drop = [&](const std::string& key) {
    std::size_t count = 0;
    for (auto& setting : source.settings)
      count += setting.key != key
                   ? 0
                   : std::erase_if(setting.jobs, [&](const std::string& job) { return chosen.contains(job); });
    std::erase_if(source.settings, [](const workflow::Setting& setting) { return setting.jobs.empty(); });
    return count;
  };
  for (const auto& key : unsets) {
    if (drop(upper(key)) == 0) throw UserError("none of these jobs has a value of its own for {}.", key);
  }
  Strings keys;
  for (const auto& pair : values) {
    const auto sign = pair.find('=');
    const auto& key = keys.emplace_back(upper(trim(pair.substr(0, sign), " %")));
    if (sign == std::string::npos || key.empty() || sign + 1 == pair.size())
      throw UserError("--value is \"{}\". Write KEY=VALUE, as in --value WALLCLOCK=04:00.", pair);
    if (is_of_whole_section(key))
      throw UserError("{} holds for a whole section. Edit the workflow, and `stint reload`.", key);
    drop(key);
    source.settings.push_back({names, key, pair.substr(sign + 1),
                               fmt::format("{} on {}", host::user_name(), host::host_name()), why, host::now()});
  }

  workflow::Diagnostics diagnostics;
  auto campaign = std::make_unique<Campaign>(std::move(source), diagnostics);
  throw_errors(diagnostics);
  for (std::size_t at = 0; at < jobs.size(); ++at) {
    if (at == 0 || at + 1 == jobs.size() ||
        campaign->graph.section_of(jobs[at]) != campaign->graph.section_of(jobs[at - 1]))
      require_effect(*campaign, jobs[at], keys);
  }
  return campaign;
}

}  // namespace stint::ops
