#pragma once

#include <string>

#include "support/text.hpp"

// Questions to the person who starts stint. The answers go nowhere but to the caller.
namespace stint::ssh {

// The terminal of this process, or of the one that is waiting to detach it. Empty if there is none.
std::string terminal_path();
// What tells a process that is started in another session of that terminal.
std::string terminal_variable(const std::string& terminal);

std::string ask_person(const std::string& terminal, const std::string& question, bool shows_answer);

// What makes an ssh program put its questions to the terminal through this program, and create `mark` when it does.
Strings askpass_variables(const std::string& terminal, const std::string& mark);
// True if this process was started that way, and has given its answer.
bool act_as_askpass(const Strings& arguments);

}  // namespace stint::ssh
