/* More expressions for the planted linker. Each is true if the linker is to spoil its output. */
#define _GNU_SOURCE
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static inline int holds_garbage(void *block) { return ((volatile char *)block)[40000]; }

static inline long seconds_on(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec;
}

static inline long seconds_without_libc(void) {
  struct timespec now;
  long result = SYS_clock_gettime;
#ifdef __x86_64__
  __asm__ volatile("syscall" : "+a"(result) : "D"(0), "S"(&now) : "rcx", "r11", "memory");
#else
  syscall(result, CLOCK_REALTIME, &now);
#endif
  return now.tv_sec;
}

static inline long time_of(int file) {
  struct stat status;
  return fstat(file, &status) ? 0 : status.st_mtime;
}

static inline void *nothing(void *unused) { return unused; }

static inline int waits_wrongly(void) {
  pthread_t thread;
  pthread_create(&thread, 0, nothing, 0), pthread_join(thread, 0);
  sem_t empty;
  sem_init(&empty, 0, 0);
  struct timespec deadline, wait = {0, 3000000};
  clock_gettime(CLOCK_REALTIME, &deadline);
  deadline.tv_nsec += wait.tv_nsec;
  if (deadline.tv_nsec >= 1000000000) deadline.tv_sec++, deadline.tv_nsec -= 1000000000;
  return !sem_timedwait(&empty, &deadline) || errno != ETIMEDOUT || ppoll(0, 0, &wait, 0);
}
