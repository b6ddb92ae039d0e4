#include "engine/cli/commands.hpp"
#include "engine/cli/reading.hpp"
#include "host/privacy.hpp"
#include "host/questions.hpp"

namespace stint::cli {
namespace {

void add_commands(Command& stint) {
  add_init_command(stint);
  add_doctor_command(stint);
  add_workflow_commands(stint);
  add_certify_commands(stint);
  add_run_command(stint);
  add_status_commands(stint);
  add_job_commands(stint);
  add_action_commands(stint);
  add_accept_command(stint);
  add_set_command(stint);
  add_stats_commands(stint);
  add_ui_commands(stint);
  add_reload_command(stint);
  add_adopt_command(stint);
  add_clean_command(stint);
  add_archive_commands(stint);
  add_sandbox_commands(stint);
}

int fail(const std::exception& error, int status) {
  std::fprintf(stderr, "stint: error: %s\n", error.what());
  return status;
}

}  // namespace
}  // namespace stint::cli

int main(int argc, char** argv) {
  using namespace stint::cli;
  stint::host::forbid_writing_by_others();
  try {
    if (stint::host::act_as_askpass({argv + 1, argv + argc})) return kDone;
    const int status = run_command_line(argc, argv, add_commands);
    if (std::fflush(stdout) != 0) throw stint::Failure("the output could not be written.");
    return status;
  } catch (const Rejected&) {
    return kBadInput;
  } catch (const stint::UserError& error) {
    return fail(error, kBadInput);
  } catch (const std::exception& error) {
    return fail(error, kWorkFailed);
  }
}
