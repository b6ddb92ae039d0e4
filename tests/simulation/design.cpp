#include "tests/simulation/design.hpp"

#include "engine/workflow/settings/wrappers.hpp"

namespace stint::simulation {

Design Design::random(Timeline& dice) {
  Design design;
  design.shape = static_cast<Shape>(dice.between(0, 2));
  design.members = dice.between(1, dice.one_in(4) ? 3 : 2);
  design.chunks = dice.between(2, 3);
  design.lookahead = dice.between(0, 3);
  if (dice.one_in(2)) design.total_jobs = static_cast<int>(dice.between(1, 5));
  design.takes_checkpoints = dice.one_in(3);
  design.retains = design.shape == Shape::chain && dice.one_in(2);
  design.consumes = dice.one_in(5);
  design.archives = dice.one_in(4);
  design.has_sum = dice.one_in(4);
  if (dice.one_in(2)) design.jobs_per_segment = static_cast<std::size_t>(dice.between(1, 3));
  design.has_legs = !design.takes_checkpoints && dice.one_in(6);
  design.blows_up = dice.one_in(8);
  design.waits = dice.one_in(8);
  if (!design.has_sum && dice.one_in(5)) design.settles_at = static_cast<int>(dice.between(1, design.chunks - 1));
  if (!dice.one_in(2)) {
    if (dice.one_in(3)) design.concurrent = static_cast<int>(dice.between(1, 2));
    return design;
  }
  const auto* model = design.shape == Shape::diamond ? "ATM OCE SIM" : "SIM";
  const auto* more = std::array{"", " POST", " INI POST"}.at(static_cast<std::size_t>(dice.between(0, 2)));
  if (dice.one_in(2)) {
    design.pool(std::string(model) + more, dice.between(1, 4));
    return design;
  }
  const auto type = workflow::kWrapperTypeNames[dice.between(0, 3)];
  const auto most = dice.between(2, 6);
  design.wrapper =
      fmt::format("WRAPPERS: {{W: {{TYPE: {}, JOBS_IN_WRAPPER: {}{}, MAX_WRAPPED: {}, EXTEND_WALLCLOCK: {}}}}}\n", type,
                  model, more, most, dice.between(0, 1));
  return design;
}

void Design::pool(std::string_view sections, std::int64_t cores) {
  wrapper =
      fmt::format("WRAPPERS: {{W: {{TYPE: pool, JOBS_IN_WRAPPER: {}, MAX_PROCESSORS: {}, WALLCLOCK: '00:03'}}}}\n",
                  sections, cores);
}

std::string Design::workflow(int revision) const {
  const auto section = [&](std::string_view name, std::string_view running, std::string_view parents,
                           std::string_view restart, std::string_view seal = {}, std::string_view keys = {}) {
    return fmt::format(
        "  {0}: {{RUNNING: {1}, DEPENDENCIES: '{2}', SCRIPT: x, {4} RECOVERY: {{TIMEOUTS: 9{6}}},\n"
        "    SEAL: {{{5} RESTARTS: '{3}', OUTPUTS: '%MEMBER%/{0}_%CHUNK%.out'}}}}\n",
        name, running, parents, restart, keys, seal,
        blows_up && name == "SIM" ? ", REMEDIES: [{MATCH: CFL, RUN: mend}]" : "");
  };
  const auto* restart = shape == Shape::in_place ? "%MEMBER%/state.rst" : "%MEMBER%/%TASKTYPE%_%CHUNK%.rst";
  auto text = fmt::format(
      "CONFIG: {{LOOKAHEAD: {}, TOTALJOBS: {}, RETRIALS: 9, SAFETYSLEEPTIME: 20, HEARTBEAT: 4, MIN_ARRAY: 2}}\n"
      "EXPERIMENT: {{MEMBERS: 'm[1-{}]', NUMCHUNKS: {}}}\n{}DEFAULT: {{EXPID: sim, HPCARCH: c}}\n"
      "PLATFORMS: {{c: {{TYPE: slurm, WALLCLOCK: '00:01'{}}}}}\nJOBS:\n",
      lookahead, total_jobs.value_or(-1), members, chunks, wrapper, revision > 0 ? ", PARTITION: other" : "");
  text += section("INI", "member", "", restart, "", waits ? "WAIT_FOR: {FILE: /data/ready, STILL: 2s}," : "");
  for (const auto* part : shape == Shape::diamond ? std::vector{"ATM", "OCE"} : std::vector<const char*>{})
    text += section(part, "chunk", "INI SIM-1", restart);
  text += section("SIM", "chunk", shape == Shape::diamond ? "ATM OCE" : "INI SIM-1", restart,
                  retains ? "RETAIN: {LAST: 1}," : "", settles_at > 0 ? "UNTIL: is_settled," : "");
  text += section("POST", "chunk", "SIM", "", consumes ? "CONSUMES: '%MEMBER%/SIM_%CHUNK%.out'," : "",
                  concurrent ? fmt::format("CONCURRENT: {},", *concurrent) : "");
  if (has_sum) text += section("SUM", "member", "POST?", "");
  if (!archives) return text;
  return text + fmt::format(
                    "  STORE: {{RUNNING: chunk, DEPENDENCIES: POST, PLATFORM: c, RECOVERY: {{TIMEOUTS: 9}},\n"
                    "    ARCHIVE: {{FROM: '%MEMBER%', TO: '/tape/{}/%MEMBER%', SEALED: [SIM, POST], EXCLUDE: '*.rst', "
                    "PURGE: true}}}}\n",
                    revision);
}

}  // namespace stint::simulation
