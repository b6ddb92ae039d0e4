#include "host/ssh/libssh.hpp"

#include <dlfcn.h>

#include "base/error.hpp"

namespace stint::ssh {

void* Libssh::find(const char* name) {
  static void* const library = [] {
    // The one that stint was built with comes first.
    for (const char* file : {STINT_LIBSSH_FOLDER "/libssh.so.4", "libssh.so.4"}) {
      if (void* opened = ::dlopen(file, RTLD_NOW)) return opened;
    }
    throw UserError("libssh cannot be loaded: {}. Install it, or set the platform's SSH_MASTER.", ::dlerror());
  }();
  void* found = ::dlsym(library, name);
  if (found == nullptr) throw UserError("this libssh lacks {}. Install 0.10 or later, or set SSH_MASTER.", name);
  return found;
}

const Libssh& libssh() {
  static const Libssh loaded;
  return loaded;
}

}  // namespace stint::ssh
