/* A test program is a list of named cases, and runs the one that its first argument names. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CASE(name) if (!strcmp(chosen, #name))
#define CHECK(condition) \
  ((condition) ? (void)0 : (fprintf(stderr, "not so: %s (%m)\n", #condition), _exit(1)))
#define SECOND 1000000000L

static inline long nanoseconds(clockid_t clock) {
  struct timespec now;
  CHECK(!clock_gettime(clock, &now));
  return now.tv_sec * SECOND + now.tv_nsec;
}
