/* The system calls that wait: which take a deadline, and which a pause could cut short. */
#include "control.h"

#include <linux/futex.h>

#define DAY (86400 * SECOND)
/* A later deadline means "never", and would overflow. */
#define LAST_SECOND 8000000000L

static int futex_has_deadline(int operation) {
  enum { LOCK_PI2 = 13 };
  operation &= FUTEX_CMD_MASK;
  return operation == FUTEX_WAIT_BITSET || operation == FUTEX_WAIT_REQUEUE_PI ||
         operation == FUTEX_LOCK_PI || operation == LOCK_PI2;
}

struct deadline deadline_of(const struct call *call) {
  switch (call->number) {
  case SYS_futex: return (struct deadline){futex_has_deadline(call->arguments[1]) ? 3 : -1, 0};
  case SYS_futex_waitv: return (struct deadline){3, 0};
  case SYS_futex_wait:
  case SYS_mq_timedsend:
  case SYS_mq_timedreceive: return (struct deadline){4, 0};
  case SYS_clock_nanosleep: return (struct deadline){2, 0};
  case SYS_timer_settime:
  case SYS_timerfd_settime: return (struct deadline){2, 1};
  default: return (struct deadline){-1, 0};
  }
}

/* Which clock a deadline is on may be hidden in a timer or a condition variable, so its value
   decides: durations and times since boot are decades away from any time of day. */
int true_deadline(const struct call *call, struct deadline where, struct timespec copy[2]) {
  if (!clock_is_moved() || where.argument < 0 || !call->arguments[where.argument]) return 0;
  for (int member = 0; member <= where.member; member++) {
    uint64_t address = call->arguments[where.argument] + member * sizeof *copy;
    copy[member] = (struct timespec){peek(call->thread, address), peek(call->thread, address + 8)};
  }
  struct timespec *limit = &copy[where.member];
  int64_t now = true_time(CLOCK_REALTIME);
  long shown_second = request.clock_at ? request.clock_at : now / SECOND + request.clock_shift;
  if (limit->tv_sec < shown_second / 2 || limit->tv_sec > LAST_SECOND) return 0;
  if (limit->tv_nsec < 0 || limit->tv_nsec >= SECOND) return 0;
  int64_t asked = limit->tv_sec * SECOND + limit->tv_nsec, shown = shown_time(call->clock, now);
  /* A deadline near the true time comes from a reading of the clock that we did not change. */
  if (labs(asked - now) < DAY && labs(shown - now) > 2 * DAY) return 0;
  int64_t meant = asked - shown + now;
  call->clock->shown_deadline = asked, call->clock->true_deadline = meant;
  *limit = (struct timespec){meant / SECOND, meant % SECOND};
  return 1;
}

int may_be_cut_short(long number) {
  static const short calls[] = {
#ifdef SYS_poll
      SYS_poll, SYS_select, SYS_epoll_wait, SYS_pause,
#endif
      SYS_ppoll, SYS_pselect6, SYS_epoll_pwait, SYS_epoll_pwait2, SYS_io_getevents,
      SYS_nanosleep, SYS_clock_nanosleep, SYS_futex, SYS_rt_sigsuspend, SYS_rt_sigtimedwait,
      SYS_semop, SYS_semtimedop, SYS_msgrcv, SYS_msgsnd,
      SYS_read, SYS_readv, SYS_write, SYS_writev, SYS_sendfile, SYS_getrandom,
      SYS_accept, SYS_accept4, SYS_connect, SYS_recvfrom, SYS_recvmsg, SYS_recvmmsg,
      SYS_sendto, SYS_sendmsg, SYS_sendmmsg, -1};
  return is_listed(number, calls);
}
