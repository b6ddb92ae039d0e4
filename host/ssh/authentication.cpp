#include "host/ssh/authentication.hpp"

#include "host/files.hpp"
#include "host/questions.hpp"
#include "host/ssh/agent_filter.hpp"

namespace stint::ssh {
namespace {

using Key = std::shared_ptr<ssh_key_struct>;

Key owned(ssh_key key) { return key != nullptr ? Key(key, libssh().ssh_key_free) : nullptr; }

Key private_key(const std::string& file, const std::string& passphrase) {
  ssh_key key = nullptr;
  // With no passphrase at all, OpenSSL would ask for one by itself.
  const auto decline = [](const char*, char*, std::size_t, int, int, void*) { return -1; };
  libssh().ssh_pki_import_privkey_file(file.c_str(), passphrase.empty() ? nullptr : passphrase.c_str(), decline,
                                       nullptr, &key);
  return owned(key);
}

class Authentication {
 public:
  Authentication(ssh_session session, const Settings& settings, const Attempt& attempt)
      : session_(session), settings_(settings), attempt_(attempt) {}

  bool run() {
    note(libssh().ssh_userauth_none(session_, nullptr));
    // A host may want several methods, in any order.
    for (int round = 0; round < 3; ++round) {
      if (offers(SSH_AUTH_METHOD_PUBLICKEY) && !std::exchange(has_tried_keys_, true)) try_keys();
      if (may_ask(SSH_AUTH_METHOD_INTERACTIVE)) ask_its_questions();
      if (may_ask(SSH_AUTH_METHOD_PASSWORD)) ask_for_password();
    }
    if (is_in_) return has_asked_;
    if (has_asked_) throw Denied("it refused the login of {}. stint does not try again by itself.", settings_.user);
    if (!unfit_certificate_.empty())
      throw NoKey("libssh cannot join {} to its key. Give the key to an agent with ssh-add, or set SSH_MASTER.",
                  unfit_certificate_);
    throw NoKey("it accepts no key of {}{}. See that `ssh {}` works.", settings_.user,
                locked_.empty() ? "" : ", and " + locked_[0] + " needs its passphrase", settings_.alias);
  }

 private:
  [[nodiscard]] bool offers(unsigned methods) const {
    return !is_in_ && (static_cast<unsigned>(libssh().ssh_userauth_list(session_, nullptr)) & methods) != 0;
  }

  // True if the method has done its part.
  bool note(int answer) {
    const std::string error = libssh().ssh_get_error(session_);
    if (answer != SSH_AUTH_SUCCESS && contains(error, "authentication failures"))
      throw Denied("it was offered too many keys. Name the right one with IdentityFile.");
    if (answer == SSH_AUTH_ERROR || answer == SSH_AUTH_AGAIN) {
      if (has_asked_) throw Denied("the login broke off: {}", error);
      throw Failure("the login broke off: {}", answer == SSH_AUTH_AGAIN ? "no answer" : error);
    }
    is_in_ = answer == SSH_AUTH_SUCCESS;
    return is_in_ || answer == SSH_AUTH_PARTIAL;
  }

  // True if no other key is wanted.
  bool note_key(int answer) { return note(answer) && !offers(SSH_AUTH_METHOD_PUBLICKEY); }

  // A wrong answer is not followed by another, since a few of those lock an account.
  bool may_ask(unsigned method) {
    if (!offers(method) || (tried_ & method) != 0 || was_answer_wrong_) return false;
    if (attempt_.terminal.empty())
      throw Denied("it wants a password or a second factor, and nobody is at a terminal to give it.");
    tried_ |= method;
    return true;
  }

  bool try_key(const std::string& file, const Key& key) {
    auto certificates = settings_.certificates;
    certificates.push_back(file + "-cert.pub");
    for (const auto& path : certificates) {
      ssh_key read = nullptr;
      libssh().ssh_pki_import_cert_file(path.c_str(), &read);
      const auto certificate = owned(read);
      const auto certified = owned(libssh().ssh_key_dup(key.get()));
      if (!certificate) continue;
      if (libssh().ssh_pki_copy_cert_to_privkey(certificate.get(), certified.get()) != SSH_OK) {
        if (path == certificates.back()) unfit_certificate_ = path;  // libssh 0.11 does this to Ed25519.
      } else if (note(libssh().ssh_userauth_publickey(session_, nullptr, certified.get()))) {
        return !offers(SSH_AUTH_METHOD_PUBLICKEY);
      }
    }
    return note_key(libssh().ssh_userauth_publickey(session_, nullptr, key.get()));
  }

  // Key files come first: an agent with many keys can exceed the host's MaxAuthTries.
  void try_keys() {
    for (const auto& file : settings_.identities) {
      if (!host::stamp_of(file)) continue;
      auto key = private_key(file, "");
      if (!key && attempt_.unlocked_keys.contains(file))
        key = std::static_pointer_cast<ssh_key_struct>(attempt_.unlocked_keys.at(file));
      if (key && try_key(file, key)) return;
      if (!key && !file.ends_with(".pub")) locked_.push_back(file);
    }
    if (!settings_.agent.empty() && std::filesystem::is_socket(settings_.agent)) {
      const AgentFilter agent(settings_, attempt_.terminal.empty() ? attempt_.patience : kPatienceWithPerson);
      libssh().ssh_set_agent_socket(session_, agent.lend_socket());
      if (note_key(libssh().ssh_userauth_agent(session_, nullptr))) return;
    }
    for (const auto& file : attempt_.terminal.empty() ? Strings{} : locked_) {
      if (const auto key = unlock(file); key && try_key(file, key)) return;
    }
  }

  Key unlock(const std::string& file) {
    for (int tries = 0; tries < 3; ++tries) {
      const auto passphrase = host::ask_person(attempt_.terminal, fmt::format("Passphrase for {}: ", file), false);
      if (passphrase.empty()) break;
      if (auto key = private_key(file, passphrase)) {
        attempt_.unlocked_keys[file] = key;
        return key;
      }
    }
    return nullptr;
  }

  [[nodiscard]] std::string who() const { return fmt::format("({}@{}) ", settings_.user, settings_.alias); }

  void ask_for_password() {
    has_asked_ = true;
    const auto password = host::ask_person(attempt_.terminal, who() + "Password: ", false);
    was_answer_wrong_ = !note(libssh().ssh_userauth_password(session_, nullptr, password.c_str()));
  }

  void ask_its_questions() {
    int answer = libssh().ssh_userauth_kbdint(session_, nullptr, nullptr);
    const bool has_questions = answer != SSH_AUTH_DENIED;
    has_asked_ = has_asked_ || has_questions;
    for (; answer == SSH_AUTH_INFO; answer = libssh().ssh_userauth_kbdint(session_, nullptr, nullptr)) {
      const char* instruction = libssh().ssh_userauth_kbdint_getinstruction(session_);
      std::string heading = instruction != nullptr && *instruction != '\0' ? fmt::format("{}\n", instruction) : "";
      for (unsigned i = 0; static_cast<int>(i) < libssh().ssh_userauth_kbdint_getnprompts(session_); ++i) {
        char shows_answer = 0;
        const auto question = fmt::format("{}{}{}", std::exchange(heading, {}), who(),
                                          libssh().ssh_userauth_kbdint_getprompt(session_, i, &shows_answer));
        libssh().ssh_userauth_kbdint_setanswer(
            session_, i, host::ask_person(attempt_.terminal, question, shows_answer != 0).c_str());
      }
    }
    was_answer_wrong_ = !note(answer) && has_questions;
  }

  ssh_session session_;
  const Settings& settings_;
  const Attempt& attempt_;
  Strings locked_;
  bool is_in_ = false;
  bool has_tried_keys_ = false;
  std::string unfit_certificate_;
  unsigned tried_ = 0;
  bool has_asked_ = false;
  bool was_answer_wrong_ = false;
};

}  // namespace

bool authenticate(ssh_session session, const Settings& settings, const Attempt& attempt) {
  return Authentication(session, settings, attempt).run();
}

}  // namespace stint::ssh
