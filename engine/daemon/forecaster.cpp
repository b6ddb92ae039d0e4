#include "engine/daemon/forecaster.hpp"

#include "engine/plan/forecast.hpp"
#include "engine/workflow/settings/decisions.hpp"

namespace stint::daemon {

std::vector<std::int64_t> Forecaster::count_most_running() {
  const auto& campaign = table_.campaign;
  std::vector<std::int64_t> most(campaign.platforms.size());
  for (const JobId job : table_.state.running()) ++most[campaign.rules.sections[table_.graph.section_of(job)].platform];
  for (std::size_t i = 0; i < most.size(); ++i) {
    const auto fact = "most_running:" + campaign.platforms[i].name;
    most[i] = std::max(most[i], parse_integer(table_.ports.store.fact(fact)).value_or(0));
    table_.ports.store.put_fact(fact, std::to_string(most[i]));
  }
  return most;
}

Time Forecaster::awaited_time(JobId job) {
  const auto [known, is_new] = awaited_times_.try_emplace(job);
  if (!is_new) return known->second;
  workflow::Diagnostics already_shown;
  workflow::Scope scope(table_.campaign.workflow, table_.graph.place(job), already_shown);
  return known->second = read_wait_for(scope).value_or(workflow::WaitFor{}).time.value_or(0);
}

void Forecaster::update() {
  auto& store = table_.ports.store;
  const Time now = table_.ports.now();
  const auto last = words(store.fact("forecast"));
  // It takes about a microsecond for each job, and only follows news, so that a quiet daemon writes nothing.
  const Time pause = kSecond + table_.graph.size() / 5;
  if (!store.has_changes() || (!last.empty() && std::abs(now - parse_integer(last[0]).value_or(0)) < pause)) return;
  plan::Measured measured{.most_running = count_most_running()};
  for (std::size_t section = 0; section < table_.campaign.workflow.sections.size(); ++section)
    measured.sections.push_back(table_.attempts.times_of(section));
  measured.ran_for = [&](JobId job) {
    const auto attempt = table_.last_attempts().find(job);
    return attempt == table_.last_attempts().end() ? 0 : std::max<Time>(now - attempt->second.claim.started, 0);
  };
  measured.waits_for = [&](JobId job) { return awaited_time(job) - now; };
  const auto forecast = make_forecast(table_.graph, table_.campaign.rules, table_.state, measured);
  store.put_fact("forecast",
                 forecast ? fmt::format("{} {} {} {}", now, forecast->least, forecast->likely, forecast->most) : "");
}

}  // namespace stint::daemon
