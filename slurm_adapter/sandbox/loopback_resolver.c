// Slurm binds and calls whatever the host's name resolves to. Where that is not 127.0.0.1, the sandbox preloads
// this library into Slurm's programs to make it so, which needs no root and no change to /etc/hosts.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier): it declares RTLD_NEXT.
#include <dlfcn.h>
#include <netdb.h>
#include <string.h>
#include <sys/utsname.h>

static int names_this_host(const char* name) {
  struct utsname host;
  if (name == NULL || uname(&host) != 0) return 0;
  const size_t short_length = strcspn(host.nodename, ".");
  return strcmp(name, host.nodename) == 0 ||
         (strlen(name) == short_length && strncmp(name, host.nodename, short_length) == 0);
}

int getaddrinfo(const char* name, const char* service, const struct addrinfo* req, struct addrinfo** pai) {
  int (*next)(const char*, const char*, const struct addrinfo*, struct addrinfo**) = NULL;
  *(void**)&next = dlsym(RTLD_NEXT, "getaddrinfo");
  struct addrinfo hints = {.ai_family = AF_UNSPEC};
  if (req != NULL) hints = *req;
  hints.ai_flags &= ~AI_ADDRCONFIG;  // It hides 127.0.0.1 on a machine that is offline.
  return next(names_this_host(name) ? "127.0.0.1" : name, service, &hints, pai);
}
