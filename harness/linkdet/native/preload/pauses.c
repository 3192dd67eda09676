/* Pauses threads at random points, from the handler of a timer that each one has. */
#include "preload.h"

#include <sys/prctl.h>

/* Ignored by default, so one that is pending across exec does no harm. */
#define PAUSE_SIGNAL SIGWINCH

/* A child of fork has these variables but not the timer, so the timer's thread is kept too. */
static PER_THREAD int timer, timer_thread;
static PER_THREAD volatile int is_suspended;
static PER_THREAD long waited, cpu_before;
static pthread_key_t timer_key;
static int has_handler;

static int has_timer(void) { return timer_thread && timer_thread == KERNEL(gettid); }

static long cpu_time(void) { return true_time(CLOCK_THREAD_CPUTIME_ID) / 1000; }

/* Returns the nanoseconds that were left. */
static long set_timer(long nanoseconds) {
  struct itimerspec before = {0};
  KERNEL(timer_settime, timer, 0, &(struct itimerspec){.it_value.tv_nsec = nanoseconds}, &before);
  return before.it_value.tv_nsec;
}

static void arm(long microseconds) {
  waited = microseconds;
  cpu_before = cpu_time();
  set_timer(microseconds * 1000);
}

void nap_up_to(long microseconds) {
  KERNEL(nanosleep, &(struct timespec){.tv_nsec = draw(&randomness, microseconds) * 1000});
}

static void pause_thread(int signal, siginfo_t *info, void *context) {
  (void)signal, (void)info;
  if (!timer_thread || is_suspended) return;
  finish_interrupted_call(context);
  if ((cpu_time() - cpu_before) * 3 < waited) {
    /* The thread was mostly asleep. Waking it often would only burn CPU. */
    arm(waited < request.delay * 5 ? waited * 2 : request.delay * 10);
  } else if (request.aim) {
    if (worth_a_pause(context)) nap_up_to(request.aim);
    else if (!draw(&randomness, 8)) nap_up_to(request.delay);
    arm(20 + draw(&randomness, 40));
  } else {
    nap_up_to(request.delay);
    arm(request.delay * 3 / 20 + draw(&randomness, request.delay));
  }
}

/* Blocking the signal would not do: ppoll and pselect bring their own mask. */
long suspend_pauses(void) {
  if (is_suspended || !has_timer()) return 0;
  is_suspended = 1;
  long left = set_timer(0);
  if (left) return left;
  /* The timer has fired. If the linker blocks signals, ours is still pending. */
  uint64_t ours = 1ul << (PAUSE_SIGNAL - 1);
  KERNEL(rt_sigtimedwait, &ours, 0, &(struct timespec){0}, sizeof ours);
  return 1;
}

void resume_pauses(long suspended) {
  if (!suspended) return;
  is_suspended = 0;
  set_timer(suspended);
}

static void stop_timer(void *unused) {
  (void)unused;
  if (!has_timer()) return;
  timer_thread = 0;
  KERNEL(timer_delete, timer);
}

static void install_handler(void) {
  /* ThreadSanitizer would hold the signal back until its next call, but does not know this name. */
  extern __typeof__(sigaction) __sigaction __attribute__((weak));
  struct sigaction action = {.sa_sigaction = pause_thread,
                             .sa_flags = SA_RESTART | SA_SIGINFO | SA_ONSTACK};
  REAL(pthread_key_create)(&timer_key, stop_timer);
  (__sigaction ? __sigaction : REAL(sigaction))(PAUSE_SIGNAL, &action, 0);
  has_handler = 1;
}

void start_pauses(void) {
  if (has_timer()) return;
  if (!has_handler) install_handler();
  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = PAUSE_SIGNAL};
  event._sigev_un._tid = KERNEL(gettid);
  if (KERNEL(timer_create, CLOCK_MONOTONIC, &event, &timer)) return;
  timer_thread = event._sigev_un._tid;
  REAL(pthread_setspecific)(timer_key, &timer);
  KERNEL(prctl, PR_SET_TIMERSLACK, 1000);
  arm(10 + draw(&randomness, 100));
}

/* The linker may not replace our handler. It misses no real SIGWINCH, since it has no terminal. */
WRAP(sigaction) {
  if ((int)a == PAUSE_SIGNAL && has_handler) b = 0;
  return PASS_ON(sigaction);
}

WRAP(signal) { return (int)a == PAUSE_SIGNAL && has_handler ? (long)SIG_DFL : PASS_ON(signal); }
