/* Each case waits, and must end neither early, nor with EINTR, nor never. */
#include "cases.h"

#include <linux/futex.h>
#include <mqueue.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/msg.h>
#include <sys/random.h>
#include <sys/select.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <threads.h>

enum { MILLISECONDS = 15, WAIT = MILLISECONDS * 1000000, LARGE = 1 << 20 };

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER, inheriting;
static pthread_rwlock_t written = PTHREAD_RWLOCK_INITIALIZER;
static mtx_t held_c11;
static sem_t holding, empty;
static int ends[2], number;
static char bytes[LARGE];
static long asked;

static void *hold(void *unused) {
  pthread_mutex_lock(&held), pthread_mutex_lock(&inheriting);
  pthread_rwlock_wrlock(&written), mtx_lock(&held_c11);
  sem_post(&holding);
  for (;;) sleep(100);
  return unused;
}

static struct timespec *soon(clockid_t clock) {
  static struct timespec deadline;
  long time = nanoseconds(clock) + WAIT;
  if (clock == CLOCK_REALTIME) asked = time;
  deadline = (struct timespec){time / SECOND, time % SECOND};
  return &deadline;
}

#define DEADLINE soon(CLOCK_REALTIME)
#define ON_CLOCK CLOCK_REALTIME, DEADLINE
#define DURATION (&(struct timespec){0, WAIT})
#define FAILS(call, error) CHECK((call) == -1 && errno == (error))
#define TIMES_OUT(call) CHECK((call) == ETIMEDOUT)
#define LATER(action) if (!fork()) usleep(MILLISECONDS * 1000), action, _exit(0)
/* The tracer interrupts only running threads, so it needs many tries to hit a call's start. */
#define OFTEN for (long start = nanoseconds(CLOCK_MONOTONIC); nanoseconds(CLOCK_MONOTONIC) < start + 4 * WAIT;)

static volatile int signalled;
static void note_signal(int signal) { signalled = signal; }

static void drain(void) {
  close(ends[1]);
  while (read(ends[0], bytes, LARGE) > 0) continue;
}

static mqd_t queue(void) {
  char name[32];
  sprintf(name, "/linkdet-%d", getpid());
  mqd_t made = mq_open(name, O_RDWR | O_CREAT, 0600, &(struct mq_attr){.mq_maxmsg = 1, .mq_msgsize = 1});
  CHECK(!mq_unlink(name));
  return made;
}

static int impatient_socket(void) {
  struct timeval limit = {0, 2 * WAIT / 1000};
  CHECK(!setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit));
  return ends[0];
}

#ifdef __x86_64__
#define INLINE(call, a, b, c, d) ({                                                          \
    long result = SYS_##call, limit = (long)(d);                                             \
    register long r10 __asm__("r10") = limit;                                                \
    __asm__ volatile("xor %%r8d, %%r8d; mov %5, %%eax; syscall" : "=&a"(result)              \
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "i"(SYS_##call) : "rcx", "r8", "r11", "memory"); \
    result; })
#else
#define INLINE(call, a, b, c, d) syscall(SYS_##call, a, b, c, d, 0)
#endif

int main(int count, char **words) {
  const char *chosen = words[count - 1];
  pthread_t holder;
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t cond = PTHREAD_COND_INITIALIZER;
  pthread_mutexattr_t inherit;
  struct epoll_event event;
  sigset_t none, all, user;
  sigemptyset(&none), sigfillset(&all), sigemptyset(&user), sigaddset(&user, SIGUSR1);
  pthread_mutexattr_init(&inherit), pthread_mutexattr_setprotocol(&inherit, PTHREAD_PRIO_INHERIT);
  pthread_mutex_init(&inheriting, &inherit), mtx_init(&held_c11, mtx_timed);
  sem_init(&holding, 0, 0), sem_init(&empty, 0, 0), pthread_mutex_lock(&mutex);
  CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
  pthread_sigmask(SIG_BLOCK, &user, 0);
  CHECK(!pthread_create(&holder, 0, hold, 0) && !sem_wait(&holding));
  int epoll = epoll_create1(0);
  long began = nanoseconds(CLOCK_MONOTONIC);

  CASE(sem_timedwait) FAILS(sem_timedwait(&empty, DEADLINE), ETIMEDOUT);
  CASE(sem_clockwait) FAILS(sem_clockwait(&empty, ON_CLOCK), ETIMEDOUT);
  CASE(sem_clockwait_monotonic) FAILS(sem_clockwait(&empty, CLOCK_MONOTONIC, soon(CLOCK_MONOTONIC)), ETIMEDOUT);
  CASE(cond_timedwait) TIMES_OUT(pthread_cond_timedwait(&cond, &mutex, DEADLINE));
  CASE(cond_clockwait) TIMES_OUT(pthread_cond_clockwait(&cond, &mutex, ON_CLOCK));
  CASE(cond_timedwait_monotonic) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes), pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&cond, &attributes);
    TIMES_OUT(pthread_cond_timedwait(&cond, &mutex, soon(CLOCK_MONOTONIC)));
  }
  CASE(mutex_timedlock) TIMES_OUT(pthread_mutex_timedlock(&held, DEADLINE));
  CASE(mutex_clocklock) TIMES_OUT(pthread_mutex_clocklock(&held, ON_CLOCK));
  CASE(mutex_with_inheritance) TIMES_OUT(pthread_mutex_timedlock(&inheriting, DEADLINE));
  CASE(rwlock_timedrdlock) TIMES_OUT(pthread_rwlock_timedrdlock(&written, DEADLINE));
  CASE(rwlock_timedwrlock) TIMES_OUT(pthread_rwlock_timedwrlock(&written, DEADLINE));
  CASE(rwlock_clockrdlock) TIMES_OUT(pthread_rwlock_clockrdlock(&written, ON_CLOCK));
  CASE(rwlock_clockwrlock) TIMES_OUT(pthread_rwlock_clockwrlock(&written, ON_CLOCK));
  CASE(timedjoin) TIMES_OUT(pthread_timedjoin_np(holder, 0, DEADLINE));
  CASE(clockjoin) TIMES_OUT(pthread_clockjoin_np(holder, 0, ON_CLOCK));
  CASE(mtx_timedlock) CHECK(mtx_timedlock(&held_c11, DEADLINE) == thrd_timedout);
  CASE(cnd_timedwait) {
    cnd_t changed;
    mtx_t own;
    cnd_init(&changed), mtx_init(&own, mtx_plain), mtx_lock(&own);
    CHECK(cnd_timedwait(&changed, &own, DEADLINE) == thrd_timedout);
  }
  CASE(futex_wait_bitset)
    FAILS(syscall(SYS_futex, &number, FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, 0, DEADLINE, 0, -1), ETIMEDOUT);
  CASE(futex_lock_pi) FAILS(syscall(SYS_futex, &inheriting, FUTEX_LOCK_PI_PRIVATE, 0, DEADLINE), ETIMEDOUT);
  CASE(futex_waitv) {
    long waiter[] = {0, (long)&number, 2};
    CHECK(syscall(449, waiter, 1, 0, DEADLINE, CLOCK_REALTIME) == -1);
    if (errno == ENOSYS || errno == EPERM) return 0;
    CHECK(errno == ETIMEDOUT);
  }
  CASE(clock_nanosleep_until) CHECK(!clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, DEADLINE, 0));
  CASE(clock_nanosleep_tai) CHECK(!clock_nanosleep(CLOCK_TAI, TIMER_ABSTIME, soon(CLOCK_TAI), 0));
  CASE(timerfd) {
    int timer = timerfd_create(CLOCK_REALTIME, 0);
    CHECK(!timerfd_settime(timer, TFD_TIMER_ABSTIME, &(struct itimerspec){.it_value = *DEADLINE}, 0));
    CHECK(read(timer, bytes, 8) == 8);
  }
  CASE(timer_settime) {
    timer_t timer;
    timer_create(CLOCK_REALTIME, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1}, &timer);
    CHECK(!timer_settime(timer, TIMER_ABSTIME, &(struct itimerspec){.it_value = *DEADLINE}, 0));
    CHECK(sigwaitinfo(&user, 0) == SIGUSR1);
  }
  CASE(mq_timedreceive) FAILS(mq_timedreceive(queue(), bytes, 1, 0, DEADLINE), ETIMEDOUT);
  CASE(mq_timedsend) {
    mqd_t full = queue();
    mq_send(full, bytes, 1, 0);
    FAILS(mq_timedsend(full, bytes, 1, 0, DEADLINE), ETIMEDOUT);
  }
  CASE(deadline_is_left_as_it_was) {
    struct timespec *deadline = DEADLINE;
    FAILS(sem_timedwait(&empty, deadline), ETIMEDOUT);
    CHECK(deadline->tv_sec * SECOND + deadline->tv_nsec == asked);
  }
  CASE(deadline_never) {
    LATER(kill(getppid(), SIGUSR1));
    signal(SIGUSR1, note_signal), pthread_sigmask(SIG_UNBLOCK, &user, 0);
    struct timespec never = {0x7fffffffffffffff, 0};
    int timer = timerfd_create(CLOCK_REALTIME, TFD_NONBLOCK);
    CHECK(!timerfd_settime(timer, TFD_TIMER_ABSTIME, &(struct itimerspec){.it_value = never}, 0));
    while (!signalled) usleep(1000);
    FAILS(read(timer, bytes, 8), EAGAIN);
  }

  CASE(nanosleep) CHECK(!nanosleep(DURATION, 0));
  CASE(usleep) CHECK(!usleep(WAIT / 1000));
  CASE(thrd_sleep) CHECK(!thrd_sleep(DURATION, 0));
  CASE(clock_nanosleep) CHECK(!clock_nanosleep(CLOCK_REALTIME, 0, DURATION, 0));
  CASE(poll) CHECK(!poll(0, 0, MILLISECONDS));
  CASE(ppoll) CHECK(!ppoll(0, 0, DURATION, 0));
  CASE(ppoll_with_mask) CHECK(!ppoll(0, 0, DURATION, &none));
  CASE(ppoll_with_signals_blocked) {
    pthread_sigmask(SIG_BLOCK, &all, 0);
    OFTEN continue;
    CHECK(!ppoll(0, 0, DURATION, &none));
  }
  CASE(select) CHECK(!select(0, 0, 0, 0, &(struct timeval){0, WAIT / 1000}));
  CASE(pselect) CHECK(!pselect(0, 0, 0, 0, DURATION, &none));
  CASE(epoll_wait) CHECK(!epoll_wait(epoll, &event, 1, MILLISECONDS));
  CASE(epoll_pwait) CHECK(!epoll_pwait(epoll, &event, 1, MILLISECONDS, &none));
  CASE(epoll_wait_while_a_child_ends) {
    LATER(0);
    CHECK(!epoll_wait(epoll, &event, 1, 4 * MILLISECONDS));
  }
  CASE(sigtimedwait) OFTEN FAILS(sigtimedwait(&user, 0, &(struct timespec){0, 1000}), EAGAIN);
  CASE(sigtimedwait_for_any) {
    pthread_sigmask(SIG_BLOCK, &all, 0);
    OFTEN continue;
    FAILS(sigtimedwait(&all, 0, DURATION), EAGAIN);
  }
  CASE(sigsuspend) {
    LATER(kill(getppid(), SIGUSR1));
    signal(SIGUSR1, note_signal), sigsuspend(&none);
    CHECK(signalled);
  }
  CASE(pause) {
    timer_t timer;
    signal(SIGUSR1, note_signal), pthread_sigmask(SIG_UNBLOCK, &user, 0);
    timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1}, &timer);
    timer_settime(timer, 0, &(struct itimerspec){*DURATION, *DURATION}, 0);
    pause();
    CHECK(signalled);
  }
  CASE(own_handler_for_our_signal) {
    sigaction(SIGWINCH, &(struct sigaction){.sa_handler = note_signal}, 0);
    OFTEN continue;
    CHECK(!signalled);
  }
  CASE(waitpid) {
    LATER(0);
    CHECK(wait(0) > 0);
  }
  CASE(semtimedop) {
    int set = semget(IPC_PRIVATE, 1, 0600);
    int result = semtimedop(set, &(struct sembuf){0, -1, 0}, 1, DURATION), error = errno;
    semctl(set, 0, IPC_RMID);
    CHECK(result == -1 && error == EAGAIN);
  }
  CASE(semop) {
    int set = semget(IPC_PRIVATE, 1, 0600);
    LATER(semop(set, &(struct sembuf){0, 1, 0}, 1));
    int result = semop(set, &(struct sembuf){0, -1, 0}, 1);
    semctl(set, 0, IPC_RMID);
    CHECK(!result);
  }
  CASE(msgrcv) {
    long message = 1, messages = msgget(IPC_PRIVATE, 0600);
    LATER(msgsnd(messages, &message, 0, 0));
    int result = msgrcv(messages, &message, 0, 0, 0);
    msgctl(messages, IPC_RMID, 0);
    CHECK(!result);
  }
  CASE(recv_with_timeout) FAILS(recv(impatient_socket(), bytes, 1, 0), EAGAIN);
  CASE(read_with_timeout) FAILS(read(impatient_socket(), bytes, 1), EAGAIN);
  CASE(large_write) {
    LATER(drain());
    OFTEN CHECK(write(ends[1], bytes, LARGE) == LARGE);
  }
  CASE(large_writev) {
    LATER(drain());
    OFTEN CHECK(writev(ends[1], &(struct iovec){bytes, LARGE}, 1) == LARGE);
  }
  CASE(large_send) {
    LATER(drain());
    OFTEN CHECK(send(ends[1], bytes, LARGE, 0) == LARGE);
  }
  CASE(large_getrandom) OFTEN CHECK(getrandom(bytes, LARGE / 16, 0) == LARGE / 16);
  CASE(syscall_ppoll) CHECK(!syscall(SYS_ppoll, 0, 0, DURATION, 0, 0));
  CASE(syscall_futex) FAILS(syscall(SYS_futex, &number, FUTEX_WAIT, 0, DURATION), ETIMEDOUT);
  CASE(inline_nanosleep) CHECK(!INLINE(nanosleep, DURATION, 0L, 0L, 0));
  CASE(inline_ppoll) CHECK(!INLINE(ppoll, 0L, 0L, DURATION, 0));
  CASE(inline_epoll_pwait) CHECK(!INLINE(epoll_pwait, epoll, &event, 1, MILLISECONDS));

  CHECK(nanoseconds(CLOCK_MONOTONIC) - began >= WAIT * 0.99);
  CHECK(nanoseconds(CLOCK_REALTIME) >= asked);
  return 0;
}
