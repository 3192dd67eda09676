/* The functions that start a process or wait for one. vfork cannot be wrapped, but its wait can. */
#include "preload.h"

WRAP(fork) {
  uint32_t mask = mask_number_of(0);
  pid_t child = PASS_ON(fork);
  if (child < 0 || !is_ready) return child;
  inherit_mask(child, mask);
  int is_late = request.delay && draw(&randomness, 2);
  if (child) after_fork(0, 1);
  else randomness = draw(&randomness, UINT64_MAX);
  if (!child && is_late && effects->threads) nap_up_to(request.delay * 5);
  return child;
}

#define SPAWNS(name)                                               \
  WRAP(name) {                                                     \
    int error = PASS_ON(name);                                     \
    if (!error && a) inherit_mask(*(pid_t *)a, mask_number_of(0)); \
    if (!error && is_ready) after_fork(0, 0);                      \
    return error;                                                  \
  }

SPAWNS(posix_spawn) SPAWNS(posix_spawnp)

#define WAITS_FOR_CHILD(name)     \
  WRAP(name) {                    \
    if (is_ready) before_wait(0); \
    return PASS_ON(name);         \
  }

WAITS_FOR_CHILD(wait) WAITS_FOR_CHILD(waitpid) WAITS_FOR_CHILD(waitid)
WAITS_FOR_CHILD(wait3) WAITS_FOR_CHILD(wait4) WAITS_FOR_CHILD(pclose)
