/* A known-good program that does what linkers do: threads, allocation, the clock, a fork.
   If it fails under a mix of conditions, a linker's failure under that mix proves nothing. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void *work(void *healthy) {
  for (size_t size = 1; size < 20000; size += 7) {
    char *volatile block = malloc(size);
    if (!block || time(0) <= 0) return 0;
    free(block);
  }
  return healthy;
}

/* A library that cannot be loaded is only a warning to the loader. */
static int sees_requested_cpus(void) {
  const char *requested = getenv("LINKDET_CPUS");
  cpu_set_t cpus;
  if (!requested || !atoi(requested) || atoi(requested) > CPU_SETSIZE) return 1;
  return !sched_getaffinity(0, sizeof cpus, &cpus) && CPU_COUNT(&cpus) == atoi(requested);
}

int main(void) {
  int status;
  if (fork()) return wait(&status) < 0 || status;
  pthread_t threads[4];
  for (int i = 0; i < 4; i++)
    if (pthread_create(&threads[i], 0, work, threads)) return 1;
  for (int i = 0; i < 4; i++) {
    void *healthy;
    if (pthread_join(threads[i], &healthy) || !healthy) return 1;
  }
  return sysconf(_SC_NPROCESSORS_ONLN) < 1 || !sees_requested_cpus();
}
