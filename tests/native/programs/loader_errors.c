/* Probes for libraries as a plugin host does. The loader allocates while it holds an error. */
#include "cases.h"

#include <dlfcn.h>

int main(void) {
  for (int round = 0; round < 3; round++) {
    CHECK(!dlopen("libabsent.so", RTLD_NOW) && !dlsym(RTLD_DEFAULT, "absent"));
    CHECK(dlopen("libm.so.6", RTLD_NOW));
  }
  CHECK(!dlopen("libabsent.so", RTLD_NOW) && strstr(dlerror(), "libabsent.so"));
  return 0;
}
