#pragma once

#include "base/names.hpp"
#include "tests/simulation/simulation.hpp"
#include "tests/unit/catch.hpp"

namespace stint::simulation {

// A story on the simulation's world, which has no faults but those that the story makes. Its jobs have names such as
// m1_INI, m1_2_SIM and m1_2_POST. Set STINT_TRACE to see all that happens.
class Scenario : public Simulation {
 public:
  explicit Scenario(const Design& design = {})
      : Simulation(1, Broken::nothing, !host::environment_value("STINT_TRACE").empty(), design) {
    start_daemon();
  }

  // Runs until a process is about to write a file whose path and content have these parts, and holds it there.
  void pause_before(const std::string& path_part, const std::string& content_part = {}) {
    world.before_write = [=, this](const std::string& path, std::string_view content) {
      if (!is_paused_ && !has_paused_ && contains(path, path_part) && contains(content, content_part))
        wait_for_resume();
    };
    await_pause();
  }
  void pause_before_entry(const std::string& job, const std::string& kind) {
    pause_before("/" + job + "/", fmt::format(R"("entry":"{}")", kind));
  }
  // The same for a script that has read its inputs.
  void pause_in_script(const std::string& job) {
    model.on_script = [=, this](const std::string& name) -> std::optional<int> {
      if (name == job && !has_paused_) wait_for_resume();
      return std::nullopt;
    };
    await_pause();
  }
  void resume() { is_paused_ = false; }
  void fail_script(const std::string& job, int times) {
    model.on_script = [=](const std::string& name) mutable {
      return name == job && times-- > 0 ? std::optional(1) : std::nullopt;
    };
  }

  // Both return once the daemon has answered. After the campaign's end, they start another.
  journal::Answer command(const journal::Request& request) {
    return as_user([&] { return user.send(request); });
  }
  journal::Answer rerun(const std::string& job) {
    return as_user([&] { return user.rerun(job); });
  }

  void until(const std::function<bool()>& condition) {
    const bool has_come = run_until(condition);
    REQUIRE_THAT(world.violation, Catch::Equals(""));
    REQUIRE(has_come);
  }
  void until_sealed(const std::string& job) {
    until([&] { return model.is_sealed(job); });
  }
  void pass(Time span) {
    until([this, then = world.timeline.now() + span] { return world.timeline.now() >= then; });
  }
  daemon::Standing until_end() {
    until([&] { return has_ended(); });
    return end.value_or(daemon::Standing::running);
  }
  // The campaign completes, with the bytes of an undisturbed run of the jobs' last versions.
  void finish() {
    run();
    REQUIRE_THAT(world.violation, Catch::Equals(""));
    REQUIRE(end == daemon::Standing::completed);
  }

  [[nodiscard]] int starts(const std::string& job) const { return model.jobs.at(job).starts; }
  [[nodiscard]] std::string state(const std::string& job) { return store().job(job).state; }
  // The files of the world whose paths have this part.
  [[nodiscard]] std::int64_t count_files(const std::string& part) const {
    return std::ranges::count_if(world.files, [&](const auto& file) { return contains(file.first, part); });
  }

 private:
  void wait_for_resume() {
    for (is_paused_ = has_paused_ = true; is_paused_;) world.timeline.sleep(100);
  }
  void await_pause() {
    has_paused_ = false;
    until([&] { return is_paused_; });
  }
  journal::Answer as_user(const std::function<journal::Answer()>& act) {
    std::optional<journal::Answer> answer;
    world.timeline.start([&] { answer = act(); });
    until([&] {
      if (end && !answer) start_daemon();
      return answer.has_value();
    });
    return answer.value_or(journal::Answer{});
  }

  bool is_paused_ = false;
  bool has_paused_ = false;
};

}  // namespace stint::simulation
