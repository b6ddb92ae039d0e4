// Preloaded into slurmdbd. Debian 13's libmariadb allows no columns at all in an answer, once any option has been set.
#include <dlfcn.h>

void* mysql_real_connect(void* mysql, const char* host, const char* user, const char* password, const char* database,
                         unsigned port, const char* socket, unsigned long flags) {
  enum { kMaxColumnsOption = 7032 };  // An older library refuses it, to no harm.
  void* library = dlopen("libmariadb.so.3", RTLD_LAZY);
  int (*set_option)(void*, int, ...) = 0;
  __typeof__(mysql_real_connect)* connect = 0;
  *(void**)&set_option = dlsym(library, "mysql_optionsv");
  *(void**)&connect = dlsym(library, "mysql_real_connect");
  const unsigned long most = 4096;
  set_option(mysql, kMaxColumnsOption, &most);
  return connect(mysql, host, user, password, database, port, socket, flags);
}
