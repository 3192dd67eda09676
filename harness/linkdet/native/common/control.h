/* What linkdet asks of the preload library and the tracer, and what they report back. */
#pragma once
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#pragma GCC visibility push(hidden)

struct request {
  long cpus;        /* LINKDET_CPUS: how many CPUs to show */
  long delay;       /* LINKDET_DELAY: the longest pause of a thread, in microseconds */
  long heap;        /* LINKDET_HEAP: the byte that new allocations hold */
  long clock_shift; /* LINKDET_CLOCK_SHIFT: seconds to add to the time of day */
  long clock_at;    /* LINKDET_CLOCK_AT: stop the time of day at this second */
  long aim;         /* LINKDET_AIM: the longest pause between a check and its store */
  long seed;        /* LINKDET_SEED */
};

/* Mapped from the file LINKDET_STATUS and shared by all of the linker's processes.
   The order matches `Effects` in effects.py. */
struct effects {
  uint64_t reached, threads, allocations, beyond_preload;
};

extern struct request request;
extern struct effects *effects;

#define COUNT(field) __atomic_fetch_add(&effects->field, 1, __ATOMIC_RELAXED)

void read_request(void);
/* A random number below `bound`. */
uint64_t draw(uint64_t *state, uint64_t bound);
int clock_is_moved(void);
/* `fraction` is null for calls that give whole seconds. */
void move_clock(long *seconds, long *fraction);
void show_cpus(unsigned char *mask, size_t size);

/* Rust caps its CPU count at the quota of the cgroup that this file names. */
#define CGROUP_FILE "/proc/self/cgroup"

/* A linker's LTO plugin starts the compiler through this program. The compiler is not under test. */
#define COMPILER_ENTRY "lto-wrapper"

#pragma GCC visibility pop
