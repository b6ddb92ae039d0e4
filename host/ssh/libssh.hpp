#pragma once

#include <libssh/libssh.h>

namespace stint::ssh {

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name.
#define STINT_LOADED(name) decltype(&::name) name = reinterpret_cast<decltype(&::name)>(find(#name))
// NOLINTEND(bugprone-macro-parentheses)

// libssh is loaded at the first login. With OpenSSL and Kerberos, it would double the time of a short command.
class Libssh {
  static void* find(const char* name);

 public:
  STINT_LOADED(ssh_channel_free);
  STINT_LOADED(ssh_channel_is_eof);
  STINT_LOADED(ssh_channel_new);
  STINT_LOADED(ssh_channel_open_session);
  STINT_LOADED(ssh_channel_read_nonblocking);
  STINT_LOADED(ssh_channel_request_exec);
  STINT_LOADED(ssh_channel_window_size);
  STINT_LOADED(ssh_channel_write);
  STINT_LOADED(ssh_clean_pubkey_hash);
  STINT_LOADED(ssh_connect);
  STINT_LOADED(ssh_free);
  STINT_LOADED(ssh_get_error);
  STINT_LOADED(ssh_get_fingerprint_hash);
  STINT_LOADED(ssh_get_publickey_hash);
  STINT_LOADED(ssh_get_server_publickey);
  STINT_LOADED(ssh_is_connected);
  STINT_LOADED(ssh_key_dup);
  STINT_LOADED(ssh_key_free);
  STINT_LOADED(ssh_key_type);
  STINT_LOADED(ssh_key_type_to_char);
  STINT_LOADED(ssh_new);
  STINT_LOADED(ssh_options_set);
  STINT_LOADED(ssh_pki_copy_cert_to_privkey);
  STINT_LOADED(ssh_pki_export_pubkey_base64);
  STINT_LOADED(ssh_pki_import_cert_file);
  STINT_LOADED(ssh_pki_import_privkey_file);
  STINT_LOADED(ssh_set_agent_socket);
  STINT_LOADED(ssh_string_free_char);
  STINT_LOADED(ssh_userauth_agent);
  STINT_LOADED(ssh_userauth_kbdint);
  STINT_LOADED(ssh_userauth_kbdint_getinstruction);
  STINT_LOADED(ssh_userauth_kbdint_getnprompts);
  STINT_LOADED(ssh_userauth_kbdint_getprompt);
  STINT_LOADED(ssh_userauth_kbdint_setanswer);
  STINT_LOADED(ssh_userauth_list);
  STINT_LOADED(ssh_userauth_none);
  STINT_LOADED(ssh_userauth_password);
  STINT_LOADED(ssh_userauth_publickey);
};

#undef STINT_LOADED

// Throws a UserError if it is not installed.
const Libssh& libssh();

}  // namespace stint::ssh
