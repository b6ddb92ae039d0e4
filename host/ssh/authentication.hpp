#pragma once

#include "host/ssh/connection.hpp"
#include "host/ssh/libssh.hpp"
#include "host/ssh/settings.hpp"

namespace stint::ssh {

// How long a person may take to answer a proxy's question, or to approve a login on a phone.
inline constexpr Time kPatienceWithPerson = 180 * kSecond;

// Returns whether the host asked the person something. Each question is put once, and none with nobody there.
bool authenticate(ssh_session session, const Settings& settings, const Attempt& attempt);

}  // namespace stint::ssh
