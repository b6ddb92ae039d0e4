#pragma once

#include "engine/cli/command_line.hpp"

// Each file of commands defines their words and help, and does their work.
namespace stint::cli {

void add_init_command(Command& stint);
void add_doctor_command(Command& stint);
void add_workflow_commands(Command& stint);
void add_certify_commands(Command& stint);
void add_run_command(Command& stint);
void add_status_commands(Command& stint);
void add_job_commands(Command& stint);
void add_action_commands(Command& stint);
void add_accept_command(Command& stint);
void add_set_command(Command& stint);
void add_stats_commands(Command& stint);
void add_ui_commands(Command& stint);
void add_reload_command(Command& stint);
void add_adopt_command(Command& stint);
void add_clean_command(Command& stint);
void add_archive_commands(Command& stint);
void add_sandbox_commands(Command& stint);

}  // namespace stint::cli
