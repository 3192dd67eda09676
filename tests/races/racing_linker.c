/* GNU ld with a planted race. After the link, its threads work out the four bytes of `slot`. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ITEMS = 4 };
static char slot[ITEMS] = "ssss";
static int threads = 1, next_item, length;
static volatile int least = ITEMS;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

#ifdef REBUILT
int moves_every_address(int number) { return printf("%d", number * number); }
#endif

__attribute__((noinline)) void append(int item) {
  pthread_mutex_lock(&mutex); /* append races */
  slot[length++] = 'a' + item;
  pthread_mutex_unlock(&mutex);
}

__attribute__((noinline)) void elect(int item) {
  if (ITEMS - 1 - item < least)
    least = ITEMS - 1 - item; /* elect races */
}

__attribute__((noinline)) void place(int item) { slot[item] = 'a' + item; }

/* Only the scheduler loads a program there. */
static int is_scheduled(void) { return (unsigned long)place >> 32 == 0x5540; }

void fail_under_scheduler(int item) {
  if (is_scheduled()) abort();
  place(item);
}

/* Stands for a race that real threads all but never lose. The plain schedule keeps the order. */
static void out_of_order(int item, void (*end)(void)) {
  static char order[ITEMS];
  pthread_mutex_lock(&mutex);
  order[length++] = item;
  pthread_mutex_unlock(&mutex);
  if (is_scheduled() && order[item] != item) end();
}

static void refuse(void) { exit(1); }
static void wait_for_itself(void) { pthread_mutex_lock(&mutex), pthread_mutex_lock(&mutex); }

void crash_on_order(int item) { out_of_order(item, abort); }
void fail_on_order(int item) { out_of_order(item, refuse); }
void deadlock_on_order(int item) { out_of_order(item, wait_for_itself); }

/* Whatever the schedule. The scheduler fixes what getrandom returns, but not this file. */
void by_chance(int item) {
  unsigned char luck = 0;
  if (threads > 1 && !item && !fread(&luck, 1, 1, fopen("/dev/random", "r"))) abort();
  place(item);
  if (luck > 127) slot[item] = '!';
}

static void *look(void *late) { return (void *)(long)*(volatile int *)late; }

/* Whether a new thread runs before its creator goes on. No pause point lies between the two. */
__attribute__((noinline)) static int starts_at_once(void) {
  volatile int late = 0;
  pthread_t thread;
  void *seen;
  pthread_create(&thread, 0, look, (void *)&late);
  late = 1;
  pthread_join(thread, &seen);
  return !seen;
}

/* Real threads always show this, and the scheduler only with about one seed in seven. */
void on_start_order(int item) {
  place(item);
  if (threads > 1 && !item && (!is_scheduled() || (starts_at_once() && !starts_at_once()))) slot[0] = '!';
}

static void *relay(void *file) { return (void *)read(*(int *)file, &(char){0}, 1); }

/* As in qld, a thread already waits for the child when that is started. Returns in the child. */
void go_on_in_child(void) {
  int ends[2], status;
  pthread_t thread;
  if (pipe(ends) || pthread_create(&thread, 0, relay, ends)) abort();
  if (!fork()) return;
  if (wait(&status) < 0 || close(ends[1]) || pthread_join(thread, 0)) abort();
  exit(status != 0);
}

void *take_items(void *unused) {
  for (int item; (item = __atomic_fetch_add(&next_item, 1, __ATOMIC_SEQ_CST)) < ITEMS;) WORK(item);
  return unused;
}

int main(int argc, char **argv) {
  int kept = 1, status;
  for (int i = 1; i < argc; i++) {
    if (!strcmp(argv[i], "--version")) return puts("planted 1.0") < 0;
    if (sscanf(argv[i], "--threads=%d", &threads) != 1 && strcmp(argv[i], "--written") && strcmp(argv[i], "--mapped"))
      argv[kept++] = argv[i];
  }
  argv[kept] = 0;
#ifdef RELAYED
  go_on_in_child();
#endif
  if (!fork()) _exit(execv(argv[0] = LINKER, argv));
  if (wait(&status) < 0 || status) return 1;
  pthread_t others[3];
  if (threads > 4) threads = 4;
  for (int i = 1; i < threads; i++) pthread_create(&others[i - 1], 0, take_items, 0);
  take_items(0);
  for (int i = 1; i < threads; i++) pthread_join(others[i - 1], 0);
  slot[0] += least;

  static char bytes[1 << 16];
  FILE *output = fopen("out", "r+");
  char *found = output ? memmem(bytes, fread(bytes, 1, sizeof bytes, output), "SLOT", 4) : 0;
  return found && (fseek(output, found - bytes, SEEK_SET) || !fwrite(slot, ITEMS, 1, output));
}
