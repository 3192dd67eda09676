/* Shows another time of day. */
#include "preload.h"

#include <semaphore.h>
#include <sys/time.h>

int clock_gettime(clockid_t clock, struct timespec *now) {
  int error = ready ? REAL(clock_gettime)(clock, now) : syscall(SYS_clock_gettime, clock, now);
  if (!error && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE))
    move_clock(&now->tv_sec, &now->tv_nsec);
  return error;
}

int gettimeofday(struct timeval *now, void *zone) {
  int error = REAL(gettimeofday)(now, zone);
  struct timeval *volatile maybe_null = now;
  if (!error && maybe_null) move_clock(&now->tv_sec, &now->tv_usec);
  return error;
}

time_t time(time_t *copy) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  if (copy) *copy = now.tv_sec;
  return now.tv_sec;
}

int timespec_get(struct timespec *now, int base) {
  return base == TIME_UTC && !clock_gettime(CLOCK_REALTIME, now) ? base : 0;
}

/* The kernel compares deadlines with the true time. Deadlines on the monotonic clock count from
   boot, so they are far from the moved time of day and stay as they are. */
static moment true_deadline(moment deadline, struct timespec *corrected) {
  if (!clock_is_moved()) return deadline;
  struct timespec now;
  REAL(clock_gettime)(CLOCK_REALTIME, &now);
  long shown = now.tv_sec;
  move_clock(&shown, 0);
  if (labs(deadline->tv_sec - shown) > 86400) return deadline;
  *corrected = (struct timespec){deadline->tv_sec - shown + now.tv_sec, deadline->tv_nsec};
  return corrected;
}

#define TRUE_DEADLINE(deadline) true_deadline(deadline, &(struct timespec){0})

GUARD(int, sem_timedwait, (sem_t * a, moment b), (a, TRUE_DEADLINE(b)))

int pthread_cond_clockwait(pthread_cond_t *cond, pthread_mutex_t *mutex, clockid_t clock,
                           moment deadline) {
  return REAL(pthread_cond_clockwait)(cond, mutex, clock, TRUE_DEADLINE(deadline));
}

int pthread_cond_timedwait(pthread_cond_t *cond, pthread_mutex_t *mutex, moment deadline) {
  /* Where glibc has two versions, dlsym may give the one for an older pthread_cond_t. */
  static __typeof__(pthread_cond_timedwait) *real;
  if (!real) real = dlvsym(RTLD_NEXT, "pthread_cond_timedwait", "GLIBC_2.3.2");
  if (!real) real = REAL(pthread_cond_timedwait);
  return real(cond, mutex, TRUE_DEADLINE(deadline));
}
