#pragma once

#include <string>

#include "base/text.hpp"

// Questions to the person who starts stint. The answers go nowhere but to the caller.
namespace stint::host {

// The terminal of this process, or of the one that is waiting to detach it. Empty if there is none.
std::string terminal_path();
// What lends that terminal to a process that is started in another session, for as long as the lender lives.
Strings terminal_variables(const std::string& terminal);

// Throws if the terminal's lender has gone, since what is typed then is meant for the shell.
std::string ask_person(const std::string& terminal, const std::string& question, bool shows_answer);

// What makes an ssh program put its questions to the terminal through this program, and create `mark` when it does.
Strings askpass_variables(const std::string& terminal, const std::string& mark);
// What ends an ssh program that wants a password. BatchMode does not reach the ssh of a proxy, which would send empty
// ones, and each counts towards a lock-out.
Strings unattended_variables();
// True if this process was started in one of those ways, and has done its part.
bool act_as_askpass(const Strings& arguments);

}  // namespace stint::host
