/* Shows a dynamically linked linker another machine: more CPUs, threads that pause at random
   points, a dirty and shuffled heap, another date. Each is off unless control.h's variables ask.

   Nothing here calls getrandom or allocates during start-up: that crashes healthy programs. */
#pragma once
#include "../common/control.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <ucontext.h>

#define PER_THREAD __thread __attribute__((tls_model("initial-exec")))
#define REAL(name) \
  ({ static __typeof__(name) *real; real ? real : (real = dlsym(RTLD_NEXT, #name)); })

/* Ignored by default, so one that is pending across exec does no harm. */
#define PAUSE_SIGNAL SIGWINCH

#pragma GCC visibility push(hidden)

extern int ready;
extern PER_THREAD uint64_t randomness;
extern PER_THREAD int has_timer;

void prepare_pauses(void);
int worth_a_pause(const ucontext_t *context);

#pragma GCC visibility pop

/* A program without signal handlers never sees EINTR or a short write, so it must not see ours.
   The kernel restarts every other call that linkers use. */
#define UNINTERRUPTED(call)                          \
  ({                                                 \
    sigset_t ours, before;                           \
    int guard = has_timer;                           \
    if (guard) {                                     \
      sigemptyset(&ours);                            \
      sigaddset(&ours, PAUSE_SIGNAL);                \
      pthread_sigmask(SIG_BLOCK, &ours, &before);    \
    }                                                \
    __auto_type result = call;                       \
    if (guard) pthread_sigmask(SIG_SETMASK, &before, 0); \
    result;                                          \
  })
#define GUARD(type, name, parameters, arguments) \
  type name parameters { return UNINTERRUPTED(REAL(name) arguments); }

typedef const struct timespec *moment;
