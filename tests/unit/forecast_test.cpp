#include "engine/plan/forecast.hpp"

#include "tests/unit/catch.hpp"
#include "tests/unit/workflows.hpp"

namespace stint::test {
namespace {

// Four members of ten chunks, of which the first `chunks_done` of each have taken an hour. INI takes a second.
std::optional<plan::Forecast> forecast_of(const std::string& config, int chunks_done) {
  const auto campaign = campaign_of(config + R"(
EXPERIMENT: {MEMBERS: a b c d, NUMCHUNKS: 10}
JOBS:
  INI: {SCRIPT: x, RUNNING: member, WALLCLOCK: "00:01"}
  SIM: {SCRIPT: x, RUNNING: chunk, DEPENDENCIES: INI SIM-1, WALLCLOCK: "02:00"}
)");
  const auto& graph = campaign->graph;
  plan::State state(graph);
  state.start();
  plan::Measured measured{std::vector<plan::Times>(2), std::vector<std::int64_t>(campaign->platforms.size())};
  for (JobId job = 0; job < graph.size(); ++job) {
    const int chunk = graph.place(job).chunk;
    if (chunk > chunks_done) continue;
    state.set(job, plan::JobState::completed);
    measured.sections[graph.section_of(job)].add(0, chunk > 0 ? kHour : kSecond, true);
  }
  return make_forecast(graph, campaign->rules, state, measured);
}

TEST_CASE("there is no forecast until a chunk has been measured") { CHECK(!forecast_of("", 0)); }

TEST_CASE("the forecast goes by the longest chain, and by the limit on jobs") {
  const auto free = forecast_of("", 2).value_or(plan::Forecast{});
  CHECK(free.likely == 8 * kHour);
  CHECK((free.least < free.likely && free.likely < free.most));
  CHECK(forecast_of("CONFIG: {TOTALJOBS: 2}", 2).value_or(plan::Forecast{}).likely == 16 * kHour);
}

}  // namespace
}  // namespace stint::test
