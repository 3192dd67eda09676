/* Shows a dynamically linked linker another machine: more CPUs, threads that pause at random
   points, a dirty and shuffled heap, another date. Each is off unless control.h's variables ask.

   Nothing here calls getrandom or allocates during start-up: that crashes healthy programs. */
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <time.h>

#include "control.h"

#include "aim.h"

#define PER_THREAD static __thread __attribute__((tls_model("initial-exec")))
#define REAL(name) \
  ({ static __typeof__(name) *real; real ? real : (real = dlsym(RTLD_NEXT, #name)); })

/* Ignored by default, so one that is pending across exec does no harm. */
#define PAUSE_SIGNAL SIGWINCH

static int ready;
PER_THREAD uint64_t randomness;

/* ---- schedule ---- */

PER_THREAD timer_t timer;
PER_THREAD int has_timer;
PER_THREAD long waited, cpu_before;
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
    if (worth_a_pause(context, &randomness)) rest(request.aim);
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

/* A program without signal handlers never sees EINTR or a short write, so it must not see ours.
   The kernel restarts every other call that linkers use. */
#define UNINTERRUPTED(call)                          \
  ({                                                 \
    sigset_t ours, before;                           \
    int guard = has_timer;                           \
    if (guard) {                                     \
      sigemptyset(&ours);                            \
      sigaddset(&ours, PAUSE_SIGNAL);                \
      pthread_sigmask(SIG_BLOCK, &ours, &before);    \
    }                                                \
    __auto_type result = call;                       \
    if (guard) pthread_sigmask(SIG_SETMASK, &before, 0); \
    result;                                          \
  })
#define GUARD(type, name, parameters, arguments) \
  type name parameters { return UNINTERRUPTED(REAL(name) arguments); }

typedef const struct timespec *moment;
GUARD(ssize_t, write, (int a, const void *b, size_t c), (a, b, c))
GUARD(ssize_t, writev, (int a, const struct iovec *b, int c), (a, b, c))
GUARD(int, poll, (struct pollfd * a, nfds_t b, int c), (a, b, c))
GUARD(int, select, (int a, fd_set *b, fd_set *c, fd_set *d, struct timeval *e), (a, b, c, d, e))
GUARD(int, epoll_wait, (int a, struct epoll_event *b, int c, int d), (a, b, c, d))
GUARD(int, nanosleep, (moment a, struct timespec *b), (a, b))
GUARD(int, clock_nanosleep, (clockid_t a, int b, moment c, struct timespec *d), (a, b, c, d))
GUARD(int, usleep, (useconds_t a), (a))
GUARD(unsigned, sleep, (unsigned a), (a))

/* ---- cpus ---- */

int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *mask) {
  int error = REAL(sched_getaffinity)(pid, size, mask);
  if (!error && request.cpus) show_cpus((unsigned char *)mask, size);
  return error;
}

int pthread_getaffinity_np(pthread_t thread, size_t size, cpu_set_t *mask) {
  return request.cpus ? sched_getaffinity(0, size, mask)
                      : REAL(pthread_getaffinity_np)(thread, size, mask);
}

/* Moving to a CPU that we made up must succeed. */
int sched_setaffinity(pid_t pid, size_t size, const cpu_set_t *mask) {
  return request.cpus ? 0 : REAL(sched_setaffinity)(pid, size, mask);
}

int pthread_setaffinity_np(pthread_t thread, size_t size, const cpu_set_t *mask) {
  return request.cpus ? 0 : REAL(pthread_setaffinity_np)(thread, size, mask);
}

int get_nprocs(void) { return request.cpus ? request.cpus : REAL(get_nprocs)(); }
int get_nprocs_conf(void) { return request.cpus ? request.cpus : REAL(get_nprocs_conf)(); }

long sysconf(int name) {
  /* Allocators ask for the page size while they start, when dlsym may not allocate yet. */
  extern long __sysconf(int);
  int counts_cpus = name == _SC_NPROCESSORS_ONLN || name == _SC_NPROCESSORS_CONF;
  return request.cpus && counts_cpus ? request.cpus : __sysconf(name);
}

int open64(const char *path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  int mode = va_arg(rest, int);
  va_end(rest);
  return REAL(open64)(request.cpus && !strcmp(path, cgroup_file) ? "/dev/null" : path, flags, mode);
}

/* ---- heap ---- */

enum { SHUFFLED_UP_TO = 4096, FILLED_UP_TO = 8 << 20, COUNTED_UP_TO = 1000 };

void *malloc(size_t size) {
  __auto_type allocate = REAL(malloc);
  if (!request.heap) return allocate(size);
  if (effects->allocations < COUNTED_UP_TO) COUNT(allocations);
  void *block = allocate(size);
  if (!block) return 0;
  if (size <= SHUFFLED_UP_TO && !draw(&randomness, 4)) {
    /* Handing out the later of two blocks first breaks "allocated later means higher". */
    void *other = allocate(size);
    if (other) {
      free(block);
      block = other;
    }
  }
  return memset(block, request.heap, size < FILLED_UP_TO ? size : FILLED_UP_TO);
}

/* ---- clock ---- */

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

__attribute__((constructor)) static void start_up(void) {
  if (!strcmp(program_invocation_short_name, compiler_entry)) {
    unsetenv("LD_PRELOAD");
    return;
  }
  /* A signal handler may call these, and must not be the first to look them up. */
  (void)REAL(write), (void)REAL(clock_gettime);
  read_request();
  randomness = request.seed;
  COUNT(reached);
  if (request.delay) {
    pthread_key_create(&timer_key, stop_timer);
    pthread_atfork(0, 0, forget_timer);
    struct sigaction action = {.sa_sigaction = pause_thread, .sa_flags = SA_RESTART | SA_SIGINFO};
    sigaction(PAUSE_SIGNAL, &action, 0);
  }
  ready = 1;
}
