/* Pauses threads at random points, from the handler of a timer that each one has. */
#include "preload.h"

#include <sys/prctl.h>

static PER_THREAD timer_t timer;
PER_THREAD int has_timer;
static PER_THREAD long waited, cpu_before;
static pthread_key_t timer_key;

static long cpu_time(void) {
  struct timespec now;
  syscall(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void arm(long microseconds) {
  waited = microseconds;
  cpu_before = cpu_time();
  timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = microseconds * 1000}, 0);
}

static void rest(long longest) {
  syscall(SYS_nanosleep, &(struct timespec){0, draw(&randomness, longest) * 1000}, 0);
}

static void pause_thread(int signal, siginfo_t *info, void *context) {
  (void)signal, (void)info;
  if (!has_timer) return;
  int saved = errno;
  if ((cpu_time() - cpu_before) * 3 < waited) {
    /* The thread was mostly asleep. Waking it often would only burn CPU. */
    arm(waited < 1000 ? waited * 2 : 2000);
  } else if (request.aim) {
    if (worth_a_pause(context)) rest(request.aim);
    else if (!draw(&randomness, 8)) rest(request.delay);
    arm(20 + draw(&randomness, 40));
  } else {
    rest(request.delay);
    arm(30 + draw(&randomness, 200));
  }
  errno = saved;
}

static void stop_timer(void *unused) {
  (void)unused;
  if (has_timer) {
    has_timer = 0;
    timer_delete(timer);
  }
}

static void forget_timer(void) { has_timer = 0; }

static void start_timer(void) {
  if (has_timer) return;
  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = PAUSE_SIGNAL};
  event._sigev_un._tid = syscall(SYS_gettid);
  if (timer_create(CLOCK_MONOTONIC, &event, &timer)) return;
  has_timer = 1;
  pthread_setspecific(timer_key, &timer);
  prctl(PR_SET_TIMERSLACK, 1000);
  arm(10 + draw(&randomness, 100));
}

struct start {
  void *(*routine)(void *), *argument;
  uint64_t serial;
};

static void *start_thread(void *boxed) {
  struct start start = *(struct start *)boxed;
  free(boxed);
  randomness = request.seed * 1000003 + start.serial;
  if (request.delay) {
    /* A late start changes who wins even when the thread's whole job is shorter than a tick. */
    if (draw(&randomness, 2)) rest(request.delay * 5);
    start_timer();
  }
  return start.routine(start.argument);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*routine)(void *),
                   void *argument) {
  uint64_t serial = ready ? COUNT(threads) + 1 : 0;
  struct start *start = request.delay || request.heap ? malloc(sizeof *start) : 0;
  if (!start) return REAL(pthread_create)(thread, attributes, routine, argument);
  *start = (struct start){routine, argument, serial};
  /* A linker with one thread is never interrupted. */
  if (request.delay) start_timer();
  int error = REAL(pthread_create)(thread, attributes, start_thread, start);
  if (error) free(start);
  return error;
}

void prepare_pauses(void) {
  pthread_key_create(&timer_key, stop_timer);
  pthread_atfork(0, 0, forget_timer);
  struct sigaction action = {.sa_sigaction = pause_thread, .sa_flags = SA_RESTART | SA_SIGINFO};
  sigaction(PAUSE_SIGNAL, &action, 0);
}
