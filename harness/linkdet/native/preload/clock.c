/* The functions that tell the time of day, or the times of a file. */
#include "preload.h"

WRAP(clock_gettime) {
  /* Allocators read the clock while they start, when dlsym may not allocate yet. */
  long result = is_ready ? (int)PASS_ON(clock_gettime) : with_errno(KERNEL(clock_gettime, a, b));
  return finished(&CALL(SYS_clock_gettime, result, a, b));
}

WRAP_AS(gettimeofday, gettimeofday, a) WRAP_AS(__gettimeofday, gettimeofday, a)
WRAP_AS(adjtimex, adjtimex, a) WRAP_AS(__adjtimex, adjtimex, a) WRAP_AS(ntp_adjtime, adjtimex, a)
WRAP_AS(clock_adjtime, clock_adjtime, a, b)

/* The result of ntp_gettime starts with a timeval, but does not say in which unit. So it is replaced. */
static long with_shown_timeval(int state, long result) {
  if (state >= 0 && clock_is_moved()) wrap_gettimeofday(result, 0, 0, 0, 0, 0);
  return state;
}

WRAP(ntp_gettime) { return with_shown_timeval(PASS_ON(ntp_gettime), a); }
WRAP(ntp_gettimex) { return with_shown_timeval(PASS_ON(ntp_gettimex), a); }

static struct timespec now_on(clockid_t clock) {
  struct timespec now;
  wrap_clock_gettime(clock, (long)&now, 0, 0, 0, 0);
  return now;
}

time_t time(time_t *copy) {
  time_t now = now_on(CLOCK_REALTIME_COARSE).tv_sec;
  if (copy) *copy = now;
  return now;
}

WRAP(timespec_get) {
  int base = PASS_ON(timespec_get);
  if (base == TIME_UTC) finished(&CALL(SYS_clock_gettime, 0, CLOCK_REALTIME, a));
  return base;
}

/* Newer C libraries no longer declare this struct. */
struct timeb {
  time_t seconds;
  unsigned short milliseconds, zone, daylight_saving;
};

int ftime(struct timeb *result) {
  struct timespec now = now_on(CLOCK_REALTIME);
  *result = (struct timeb){now.tv_sec, now.tv_nsec / 1000000, 0, 0};
  return 0;
}

#define WRAP_STAT(name, status) WRAP_AS(name, fstat, 0, status) WRAP_AS(name##64, fstat, 0, status)
WRAP_STAT(stat, b) WRAP_STAT(lstat, b) WRAP_STAT(fstat, b) WRAP_STAT(fstatat, c)
/* Their names before glibc 2.33. */
WRAP_STAT(__xstat, c) WRAP_STAT(__lxstat, c) WRAP_STAT(__fxstat, c) WRAP_STAT(__fxstatat, d)

WRAP(statx) {
  /* Not the C library's: one without statx leaves Rust to make the system call itself. */
  (void)f;
  long result = with_errno(KERNEL(statx, a, b, c, d, e));
  return finished(&CALL(SYS_statx, result, a, b, c, d, e));
}
