/* Ways in which processes work side by side. Each case prints the order in which they did. */
#include "cases.h"

#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>

enum { WORKERS = 3, LARGE = 200000 };
static struct shared {
  char order[WORKERS + 1];
  volatile int done;
  pthread_mutex_t mutex;
} own, *shared = &own;
static int ends[2], status;
static char large[LARGE];
static pid_t workers[WORKERS];

/* The tests pause processes here. */
void work(int me) { shared->order[__atomic_fetch_add(&shared->done, 1, __ATOMIC_SEQ_CST)] = 'a' + me; }

static void share(void) {
  pthread_mutexattr_t attributes;
  shared = mmap(0, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  pthread_mutexattr_init(&attributes), pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutex_init(&shared->mutex, &attributes);
}

#define WORKERS_DO(...) \
  for (int me = 0; me < WORKERS; me++) \
    if (!(workers[me] = fork())) { __VA_ARGS__; _exit(me); }

static void tell(int file, int me) { work(me), CHECK(write(file, &(char){'a' + me}, 1) == 1); }
static void read_order(int file) { for (int at = 0; at < WORKERS; at++) CHECK(read(file, own.order + at, 1) == 1); }
static void wait_for_all(void) { while (wait(0) > 0) continue; }
static void note_ending(void) { own.order[own.done++] = 'a' + WEXITSTATUS(status); }
static void on_child(int signal) { while (waitpid(-1, &status, WNOHANG) > 0) note_ending(); }
static int new_file(void) { return open("order", O_RDWR | O_CREAT | O_TRUNC | O_APPEND, 0600); }

int main(int argc, char **argv) {
  const char *chosen = argv[1];
  CHECK(!pipe(ends));
  if (!strcmp(chosen, "tell")) return tell(atoi(argv[2]), atoi(argv[3])), 0;
  CASE(mapping) { share(); WORKERS_DO(work(me)) }
  CASE(head_start) { share(); WORKERS_DO(usleep(me * 20000), work(me)) }
  CASE(lock) { share(); WORKERS_DO(pthread_mutex_lock(&shared->mutex), work(me), pthread_mutex_unlock(&shared->mutex)) }
  CASE(spin) { share(); WORKERS_DO(work(me)) while (shared->done < WORKERS) continue; }
  CASE(pipe) { WORKERS_DO(tell(ends[1], me)) read_order(ends[0]); }
  CASE(socket) { socketpair(AF_UNIX, SOCK_STREAM, 0, ends); WORKERS_DO(tell(ends[1], me)) read_order(ends[0]); }
  CASE(ending) { WORKERS_DO(work(me)) while (waitpid(-1, &status, 0) > 0) note_ending(); }
  CASE(polled_ending) { WORKERS_DO(work(me)) while (own.done < WORKERS) on_child(0); }
  CASE(signalled_ending) {
    sigset_t child = {0}, none = {0};
    sigaddset(&child, SIGCHLD), sigprocmask(SIG_BLOCK, &child, 0), signal(SIGCHLD, on_child);
    WORKERS_DO(work(me)) while (own.done < WORKERS) sigsuspend(&none);
  }
  CASE(locked_file) {
    int file = new_file();
    WORKERS_DO(flock(open("order", O_RDONLY), LOCK_EX), tell(file, me)) wait_for_all();
    read_order(open("order", O_RDONLY));
  }
  CASE(poll) {
    WORKERS_DO(tell(ends[1], me)) CHECK(poll(&(struct pollfd){ends[0], POLLIN}, 1, -1) == 1), read_order(ends[0]);
  }
  CASE(full_pipe) {
    share();
    WORKERS_DO(work(me), CHECK(write(ends[1], large, LARGE) == LARGE))
    for (long left = WORKERS * LARGE; left;) left -= read(ends[0], large, 30000);
  }
  CASE(programs) {
    char file[8], number[2] = "0";
    for (sprintf(file, "%d", ends[1]); *number < '0' + WORKERS; ++*number)
      CHECK(!posix_spawn(workers, argv[0], 0, 0, (char *[]){"worker", "tell", file, number, 0}, environ));
    read_order(ends[0]);
  }
  CASE(killed) {
    WORKERS_DO(tell(ends[1], me), me ? pause() : sleep(3600)) read_order(ends[0]);
    for (int at = 0; at < WORKERS; at++) kill(workers[at], at == 2 ? SIGKILL : SIGTERM);
  }
  CASE(parent_and_child_in_memory) { share(); if (!fork()) work(0), _exit(0); work(1), work(2); }
  CASE(parent_and_child_in_a_stream) {
    FILE *stream = fdopen(ends[1], "w");
    if (!fork()) tell(ends[1], 0), _exit(0);
    work(1), fputs("bc", stream), fflush(stream), wait_for_all(), read_order(ends[0]);
  }
  /* In these, only one process has anything to do at a time. */
  if (!strcmp(chosen, "wrapper")) WORKERS_DO(tell(new_file(), me)) else wait_for_all(), close(new_file());
  if (!strcmp(chosen, "early_exit") && fork()) return close(ends[1]), read(ends[0], large, 1) != 1;
  if (!strcmp(chosen, "early_exit")) tell(ends[1], 0);
  if (!strcmp(chosen, "deadlock")) WORKERS_DO(read(ends[0], large, 1))
  if (!strcmp(chosen, "daemon")) { WORKERS_DO(while (me) sleep(1); pause()) return 0; }
  wait_for_all();
  puts(shared->order);
}
