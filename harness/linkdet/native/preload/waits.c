/* The functions that wait. The kernel must get their deadlines in true time, and our pauses must
   not cut them short: a program without signal handlers never sees EINTR or a short write. */
#include "preload.h"

static long wait_in(any_function *function, struct call *call, struct deadline where) {
  struct timespec copy[2];
  long *words = call->arguments;
  if (true_deadline(call, where, copy)) words[where.argument] = (long)copy;
  long suspended = suspend_pauses();
  long result = function(words[0], words[1], words[2], words[3], words[4], words[5]);
  resume_pauses(suspended);
  return result;
}

#define WRAP_DEADLINE(name, argument, member)                             \
  WRAP(name) {                                                            \
    return wait_in(NEXT_FUNCTION(#name), &CALL(-1, 0, a, b, c, d, e, f), \
                   (struct deadline){argument, member});                  \
  }
#define TIMED(name, argument) WRAP_DEADLINE(name, argument, 0)
#define WAITS(name) TIMED(name, -1)

TIMED(sem_timedwait, 1) TIMED(sem_clockwait, 2)
TIMED(pthread_cond_timedwait, 2) TIMED(pthread_cond_clockwait, 3)
TIMED(pthread_mutex_timedlock, 1) TIMED(pthread_mutex_clocklock, 2)
TIMED(pthread_rwlock_timedrdlock, 1) TIMED(pthread_rwlock_clockrdlock, 2)
TIMED(pthread_rwlock_timedwrlock, 1) TIMED(pthread_rwlock_clockwrlock, 2)
TIMED(pthread_timedjoin_np, 2) TIMED(pthread_clockjoin_np, 3)
TIMED(cnd_timedwait, 2) TIMED(mtx_timedlock, 1)
TIMED(clock_nanosleep, 2) TIMED(mq_timedsend, 4) TIMED(mq_timedreceive, 4)
WRAP_DEADLINE(timer_settime, 2, 1) WRAP_DEADLINE(timerfd_settime, 2, 1)

WAITS(sleep) WAITS(usleep) WAITS(nanosleep) WAITS(thrd_sleep) WAITS(aio_suspend)
WAITS(poll) WAITS(ppoll) WAITS(__poll_chk) WAITS(__ppoll_chk) WAITS(select) WAITS(pselect)
WAITS(epoll_wait) WAITS(epoll_pwait) WAITS(epoll_pwait2)
WAITS(pause) WAITS(sigsuspend) WAITS(sigwait) WAITS(sigwaitinfo) WAITS(sigtimedwait)
WAITS(semop) WAITS(semtimedop) WAITS(msgrcv) WAITS(msgsnd)
WAITS(read) WAITS(__read_chk) WAITS(readv) WAITS(write) WAITS(writev)
WAITS(sendfile) WAITS(sendfile64) WAITS(getrandom)
WAITS(accept) WAITS(accept4) WAITS(connect)
WAITS(recv) WAITS(__recv_chk) WAITS(recvfrom) WAITS(recvmsg) WAITS(recvmmsg)
WAITS(send) WAITS(sendto) WAITS(sendmsg) WAITS(sendmmsg)

/* A signal handler may call write, and must not be the first to look it up. */
__attribute__((constructor)) static void look_up_write(void) {
  int saved = errno;
  wrap_write(-1, 0, 0, 0, 0, 0);
  errno = saved;
}

#ifdef HAS_OWN_SYSTEM_CALLS
long wrap_syscall(long number, long a, long b, long c, long d, long e, long f) __asm__("syscall");
long wrap_syscall(long number, long a, long b, long c, long d, long e, long f) {
  struct call call = CALL(number, 0, a, b, c, d, e, f);
  struct deadline where = deadline_of(&call);
  struct timespec copy[2];
  long *words = call.arguments;
  if (true_deadline(&call, where, copy)) words[where.argument] = (long)copy;
  before_open(open_flags(&call));
  /* The kernel restarts a futex that has no time limit. Thread pools make many of those. */
  long suspended = (number == SYS_futex ? d != 0 : may_be_cut_short(number)) ? suspend_pauses() : 0;
  call.result = call_kernel(number, words[0], words[1], words[2], words[3], words[4], words[5]);
  resume_pauses(suspended);
  if ((unsigned long)finished(&call) <= -4096ul) return call.result;
  errno = -call.result;
  return -1;
}
#endif
