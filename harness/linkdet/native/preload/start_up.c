/* What runs when the library is loaded. */
#include "preload.h"

int ready;
PER_THREAD uint64_t randomness;

__attribute__((constructor)) static void start_up(void) {
  if (!strcmp(program_invocation_short_name, COMPILER_ENTRY)) {
    unsetenv("LD_PRELOAD");
    return;
  }
  /* A signal handler may call these, and must not be the first to look them up. */
  (void)REAL(write), (void)REAL(clock_gettime);
  read_request();
  randomness = request.seed;
  COUNT(reached);
  if (request.delay) prepare_pauses();
  ready = 1;
}
