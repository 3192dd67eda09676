/* Does what a linker does, and prints the date, the CPU count and a byte that it never set. */
#include "cases.h"

#include <sched.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int finished;

static void *work(void *unused) {
  for (int size = 1; size < 3000; size++) free(realloc(malloc(size), 2 * size));
  pthread_mutex_lock(&lock);
  finished++;
  pthread_cond_signal(&changed);
  pthread_mutex_unlock(&lock);
  return unused;
}

int main(void) {
  pthread_t threads[3];
  struct timespec deadline = {time(0) + 100, 0};
  pthread_mutex_lock(&lock);
  for (int at = 0; at < 3; at++) CHECK(!pthread_create(&threads[at], 0, work, 0));
  while (finished < 3) CHECK(!pthread_cond_timedwait(&changed, &lock, &deadline));
  pthread_mutex_unlock(&lock);
  for (int at = 0; at < 3; at++) CHECK(!pthread_join(threads[at], 0));
  cpu_set_t cpus;
  CHECK(!sched_getaffinity(0, sizeof cpus, &cpus) && !fclose(fopen("made", "w")));
  unsigned char *block = malloc(50000);
  printf("%ld %d %d\n", (long)time(0), CPU_COUNT(&cpus), block[40000]);
  free(block);
  return 0;
}
