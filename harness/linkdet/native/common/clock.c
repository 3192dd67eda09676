/* Shows another time of day: shifted, or stopped. Monotonic and CPU clocks are left alone.

   A program may wait for a stopped clock, and must not hang. So a thread sees it advance to a
   deadline that has passed, and it starts to run for a linker that keeps on asking. */
#include "control.h"

#include <sys/timex.h>

#define READS_BEFORE_RUNNING 16
#define TIME_BEFORE_RUNNING (2 * SECOND)

int clock_is_moved(void) { return request.clock_shift || request.clock_at; }

int64_t true_time(clockid_t clock) {
  struct timespec now = {0};
  KERNEL(clock_gettime, clock, &now);
  return now.tv_sec * SECOND + now.tv_nsec;
}

/* A stopped clock's milliseconds, microseconds and nanoseconds each follow its second, so that a
   stamp of only one of them changes with it. */
int64_t moved_time(int64_t time) {
  long second = request.clock_at;
  if (!second) return time + request.clock_shift * SECOND;
  return second * SECOND + second % 997 * 1000000 + second % 991 * 1000 + second % 983;
}

int64_t shown_time(struct thread_clock *clock, int64_t time) {
  int64_t shown = moved_time(time);
  if (!request.clock_at) return shown;
  int64_t now = true_time(CLOCK_REALTIME), elapsed = now - effects->started;
  if (COUNT(clock_reads) >= READS_BEFORE_RUNNING && elapsed > TIME_BEFORE_RUNNING) shown += elapsed;
  if (now >= clock->true_deadline && clock->shown_deadline > clock->advanced_to)
    clock->advanced_to = clock->shown_deadline;
  if (clock->advanced_to > shown) shown = clock->advanced_to;
  /* CLOCK_TAI is whole seconds ahead. */
  return time > now ? shown + (time - now + SECOND - 1) / SECOND * SECOND : shown;
}

static void store_moment(const struct call *call, uint64_t address, int64_t time, long unit) {
  long moment[] = {time / SECOND, time % SECOND / unit};
  poke(call->thread, address, moment, sizeof moment);
}

void show_moment(const struct call *call, uint64_t address, long unit) {
  if (!address) return;
  int64_t time = peek(call->thread, address) * SECOND + peek(call->thread, address + 8) * unit;
  store_moment(call, address, shown_time(call->clock, time), unit);
}

static void show_timex(const struct call *call, uint64_t address) {
  int status = peek(call->thread, address + offsetof(struct timex, status));
  show_moment(call, address + offsetof(struct timex, time), status & STA_NANO ? 1 : 1000);
}

/* Only what happened during the link happened on the moved clock. The inputs keep their times. */
static void show_file_times(const struct call *call, uint64_t address, int count) {
  for (; count--; address += 16) {
    long seconds = peek(call->thread, address);
    if (seconds < effects->started / SECOND || seconds >= INT64_MAX / SECOND) continue;
    int64_t time = seconds * SECOND + peek(call->thread, address + 8);
    if (time < effects->started || time > true_time(CLOCK_REALTIME)) continue;
    store_moment(call, address, moved_time(time), 1);
  }
}

/* Files get their times from a clock that lags by up to a tick. This waits for it to catch up, so
   that a new file does not look older than the link. */
void before_open(int flags) {
  if (!clock_is_moved() || flags < 0 || (flags & O_ACCMODE) == O_RDONLY) return;
  for (int naps = 0; naps < 100 && true_time(CLOCK_REALTIME_COARSE) < effects->started; naps++)
    KERNEL(nanosleep, &(struct timespec){.tv_nsec = 200000});
}

int tells_time_of_day(clockid_t clock) {
  return clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE ||
         clock == CLOCK_REALTIME_ALARM || clock == CLOCK_TAI;
}

void show_clock(struct call *call) {
  struct file_status status = file_status_of(call);
  show_file_times(call, status.times, status.time_count);
  long *arguments = call->arguments;
  switch (call->number) {
  case SYS_clock_gettime:
    if (tells_time_of_day(arguments[0])) show_moment(call, arguments[1], 1);
    break;
  case SYS_gettimeofday: show_moment(call, arguments[0], 1000); break;
  case SYS_adjtimex: show_timex(call, arguments[0]); break;
  case SYS_clock_adjtime:
    if (tells_time_of_day(arguments[0])) show_timex(call, arguments[1]);
    break;
#ifdef SYS_time
  case SYS_time:
    call->result = shown_time(call->clock, call->result * SECOND) / SECOND;
    if (arguments[0]) poke(call->thread, arguments[0], &call->result, sizeof call->result);
    break;
#endif
  }
}
