/* Ways in which threads wait for each other. Each case prints the order in which they worked. */
#include "cases.h"

#include <linux/futex.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/timerfd.h>

enum { THREADS = 3, ROUNDS = 4 };
static char order[THREADS * ROUNDS + 1];
static int done;
static volatile int flag;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static pthread_spinlock_t spin_lock;
static sem_t semaphore;
static int pipe_ends[2];

/* The tests pause threads here. */
void work(void *name) { order[__atomic_fetch_add(&done, 1, __ATOMIC_SEQ_CST)] = 'a' + (long)name; }

void team(void *(*body)(void *)) {
  pthread_t threads[THREADS];
  for (long i = 1; i < THREADS; i++) CHECK(!pthread_create(&threads[i], 0, body, (void *)i));
  body(0);
  for (int i = 1; i < THREADS; i++) CHECK(!pthread_join(threads[i], 0));
  puts(order);
}

#define BODY(name, ...) \
  static void *name(void *me) { \
    for (int round = 0; round < ROUNDS; round++) { __VA_ARGS__; } \
    return 0; \
  }

static void wait_with_deadline(clockid_t clock, long length) {
  pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t never = PTHREAD_COND_INITIALIZER;
  long end = nanoseconds(clock) + length;
  pthread_mutex_lock(&own);
  while (pthread_cond_clockwait(&never, &own, clock, &(struct timespec){end / SECOND, end % SECOND}) != ETIMEDOUT) continue;
  CHECK(nanoseconds(clock) >= end);
}

static void on_signal(int signal) { flag = signal, sem_post(&semaphore); }

static void *signalled(void *me) {
  static pthread_t first;
  if (!me) first = pthread_self();
  while (!*(volatile pthread_t *)&first) sched_yield();
  work(me);
  if (me == (void *)1) pthread_kill(first, SIGUSR1);
  while (!me && !flag) sem_wait(&semaphore);
  return 0;
}

BODY(freely, work(me))
BODY(locking, pthread_mutex_lock(&mutex); work(me); pthread_mutex_unlock(&mutex))
BODY(spin_locking, pthread_spin_lock(&spin_lock); work(me); pthread_spin_unlock(&spin_lock))
BODY(meeting, work(me); pthread_barrier_wait(&barrier))
BODY(yielding, while (flag % THREADS != (long)me) sched_yield(); work(me); flag++)
BODY(spinning, while (flag % THREADS != (long)me) continue; work(me); flag++)
BODY(polling, while (flag % THREADS != (long)me) usleep(20000); work(me); flag++)
BODY(waiting_long, wait_with_deadline(round % 2 ? CLOCK_REALTIME : CLOCK_MONOTONIC, 3600 * SECOND); work(me))
BODY(watching_the_clock, for (long end = nanoseconds(CLOCK_MONOTONIC) + SECOND / 20; !round && nanoseconds(CLOCK_MONOTONIC) < end;); work(me))
BODY(taking_turns, pthread_mutex_lock(&mutex);
     while (flag % THREADS != (long)me) pthread_cond_wait(&changed, &mutex);
     work(me); flag++; pthread_cond_broadcast(&changed); pthread_mutex_unlock(&mutex))
BODY(counting_while_spinning, for (volatile long spins = 0; !me && !flag; spins++); work(me); flag = 1)
BODY(through_a_pipe, char byte; CHECK(me ? write(pipe_ends[1], "", 1) : read(pipe_ends[0], &byte, 1)); work(me))
BODY(locking_twice, pthread_mutex_lock(&mutex))
BODY(sleeping_for_ever, while (!flag) usleep(1000))
BODY(yielding_for_ever, while (!flag) sched_yield())
BODY(spinning_for_ever, while (!flag) continue)
BODY(counting_in_memory, static volatile int polls; while (!me && polls < 70000) polls++, sched_yield(); work(me))
BODY(outwaiting_a_sleeper, if (!me) sleep(30), flag = 1; while (!flag) usleep(1000); work(me))

static void *blocks_for_ever(void *unused) { return read(pipe_ends[0], &unused, 1), unused; }

static void *sleeps_long(void *unused) { return sleep(3600), unused; }

static void *outlives(void *first) { return pthread_join((pthread_t)first, 0), team(locking), exit(0), first; }

static void *tell_addresses(void *me) {
  long random;
  CHECK(getrandom(&random, sizeof random, 0) == sizeof random);
  printf("%p %p %p %p %p %p %lx %lx %ld\n", &me, malloc(8), malloc(1 << 24), work, stdout, sbrk(0), random,
         *(long *)getauxval(AT_RANDOM), nanoseconds(CLOCK_REALTIME));
  work(me);
  return 0;
}

int run_case(const char *chosen) {
  pthread_t thread;
  int status;
  pthread_barrier_init(&barrier, 0, THREADS);
  pthread_spin_init(&spin_lock, 0);
  sem_init(&semaphore, 0, 0);
  CHECK(!pipe(pipe_ends));
  CASE(unlocked) team(freely);
  CASE(mutex) team(locking);
  CASE(spin_lock) team(spin_locking);
  CASE(barrier) team(meeting);
  CASE(condition) team(taking_turns);
  CASE(yield) team(yielding);
  CASE(spin) team(spinning);
  CASE(sleep) team(polling);
  CASE(timed_wait) team(waiting_long);
  CASE(busy_wait) team(watching_the_clock);
  CASE(addresses) team(tell_addresses);
  CASE(signal) signal(SIGUSR1, on_signal), team(signalled);
  CASE(blocked_helper) pthread_create(&thread, 0, blocks_for_ever, 0), team(taking_turns);
  CASE(fork) {
    if (fork()) return wait(&status), status;
    team(locking);
  }
  CASE(child_process) CHECK(!system("true")), team(locking), CHECK(!system("true"));
  CASE(cpu_time) team(locking), CHECK(clock() < CLOCKS_PER_SEC);
  CASE(pipe) team(through_a_pipe);
  CASE(first_ends_first) pthread_create(&thread, 0, outlives, (void *)pthread_self()), pthread_exit(0);
  CASE(cancelled_sleep) {
    long start = nanoseconds(CLOCK_MONOTONIC);
    pthread_create(&thread, 0, sleeps_long, 0), team(locking);
    CHECK(!pthread_cancel(thread) && !pthread_join(thread, 0) && nanoseconds(CLOCK_MONOTONIC) < start + SECOND);
  }
  CASE(timer_not_due) {
    /* The machine may have been up for less or for more than the scheduler's clock says. */
    int timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK);
    struct itimerspec due = {.it_value.tv_sec = nanoseconds(CLOCK_MONOTONIC) / SECOND + 100};
    CHECK(!timerfd_settime(timer, TFD_TIMER_ABSTIME, &due, 0) && !timerfd_gettime(timer, &due));
    CHECK(due.it_value.tv_sec > 50 && due.it_value.tv_sec <= 100), team(locking);
  }
  /* The scheduler cannot repeat this exactly, and must say so. */
  if (!strcmp(chosen, "counting_spin")) team(counting_while_spinning);
  if (!strcmp(chosen, "deadlock")) team(locking_twice);
  if (!strcmp(chosen, "endless_sleeps")) team(sleeping_for_ever);
  if (!strcmp(chosen, "endless_yields")) team(yielding_for_ever);
  if (!strcmp(chosen, "endless_spin")) team(spinning_for_ever);
  if (!strcmp(chosen, "counted_polls")) team(counting_in_memory);
  if (!strcmp(chosen, "long_sleep")) team(outwaiting_a_sleeper);
  if (!strcmp(chosen, "alarm")) {
    team(freely), signal(SIGALRM, on_signal), ualarm(300000, 0);
    while (sem_wait(&semaphore)) continue;
  }
  if (!strcmp(chosen, "crash")) team(freely), fflush(0), abort();
  if (!strcmp(chosen, "error")) team(freely), exit(1);
  return 0;
}

#ifndef LIBRARY
int main(int argc, char **argv) { return run_case(argv[1]); }
#endif
