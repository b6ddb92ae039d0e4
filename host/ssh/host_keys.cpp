#include "host/ssh/host_keys.hpp"

#include <fcntl.h>

#include <algorithm>

#include "host/command.hpp"
#include "host/files.hpp"
#include "host/questions.hpp"
#include "host/ssh/connection.hpp"

namespace stint::ssh {
namespace {

struct ShownKey {
  std::string text;
  std::string fingerprint;
};

ShownKey key_of(ssh_session session) {
  ssh_key key = nullptr;
  char* base64 = nullptr;
  unsigned char* hash = nullptr;
  std::size_t length = 0;
  const bool is_read = libssh().ssh_get_server_publickey(session, &key) == SSH_OK &&
                       libssh().ssh_pki_export_pubkey_base64(key, &base64) == SSH_OK &&
                       libssh().ssh_get_publickey_hash(key, SSH_PUBLICKEY_HASH_SHA256, &hash, &length) == SSH_OK;
  char* fingerprint = is_read ? libssh().ssh_get_fingerprint_hash(SSH_PUBLICKEY_HASH_SHA256, hash, length) : nullptr;
  ShownKey shown;
  if (fingerprint != nullptr)
    shown = {fmt::format("{} {}", libssh().ssh_key_type_to_char(libssh().ssh_key_type(key)), base64), fingerprint};
  libssh().ssh_string_free_char(fingerprint);
  libssh().ssh_clean_pubkey_hash(&hash);
  libssh().ssh_string_free_char(base64);
  libssh().ssh_key_free(key);
  if (shown.text.empty()) throw Failure("its host key cannot be read");
  return shown;
}

}  // namespace

HostKeys::HostKeys(const Settings& settings) : settings_(settings) {
  auto files = settings.user_known_hosts;
  files.insert(files.end(), settings.global_known_hosts.begin(), settings.global_known_hosts.end());
  for (const auto& file : files) {
    if (!host::stamp_of(file)) continue;
    const auto found = host::run_command({.argv = {"ssh-keygen", "-F", settings.key_name, "-f", file}});
    if (found.status > 1 || found.timed_out) throw Untrusted("ssh-keygen cannot search {}: {}", file, trim(found.err));
    for (const auto& line : words(found.out, "\n")) {
      const auto fields = words(line);
      has_authority_ = has_authority_ || fields[0] == "@cert-authority";
      if (fields[0] == "@revoked" && fields.size() >= 4) revoked_.insert(fields[2] + " " + fields[3]);
      if (fields.size() < 3 || line.starts_with('#') || line.starts_with('@')) continue;
      known_.insert(fields[1] + " " + fields[2]);
      file_ = file;
    }
  }
}

std::string HostKeys::algorithms() const {
  if (known_.empty()) return {};
  Strings names{"ssh-ed25519",         "ecdsa-sha2-nistp256", "ecdsa-sha2-nistp384",
                "ecdsa-sha2-nistp521", "rsa-sha2-512",        "rsa-sha2-256"};
  std::ranges::stable_partition(names, [&](const std::string& name) {
    return std::ranges::any_of(
        known_, [&](const std::string& key) { return key.starts_with(name.starts_with("rsa") ? "ssh-rsa" : name); });
  });
  return join(names, ",");
}

void HostKeys::check(ssh_session session, const std::string& terminal) const {
  const auto key = key_of(session);
  const auto& alias = settings_.alias;
  if (revoked_.contains(key.text)) throw Untrusted("its host key {} is revoked. Tell the site.", key.fingerprint);
  if (known_.contains(key.text)) return;
  if (!known_.empty()) {
    throw Untrusted(
        "its host key has changed, to {}. Somebody may be in between. If the site confirms that key, remove the old "
        "one: ssh-keygen -R {} -f {}",
        key.fingerprint, shell_quote(settings_.key_name), shell_quote(file_));
  }
  if (has_authority_)
    throw Untrusted("its host key is known only by a certificate, which libssh cannot check. Set SSH_MASTER.");
  const auto question =
      fmt::format("The host {} is not known. Its key is {}.\nTrust it (yes/no)? ", alias, key.fingerprint);
  if (terminal.empty() || trim(host::ask_person(terminal, question, true)) != "yes")
    throw Untrusted("its host key {} is not known. Accept it once at a terminal, with stint or ssh.", key.fingerprint);
  if (settings_.user_known_hosts.empty()) return;
  const host::Path file = settings_.user_known_hosts[0];
  const auto before = host::read_file(file).value_or("");
  host::make_folder(file.parent_path());
  host::Descriptor(file, O_WRONLY | O_CREAT | O_APPEND, 0600)
      .write(
          fmt::format("{}{} {}\n", before.empty() || before.ends_with('\n') ? "" : "\n", settings_.key_name, key.text));
}

}  // namespace stint::ssh
