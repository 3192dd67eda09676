/* Each case prints the time of day as one function tells it: seconds and nanoseconds. */
#include "cases.h"

#include <sys/time.h>
#include <sys/timeb.h>
#include <sys/timex.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static int tell(long seconds, long fraction) { return printf("%ld %ld\n", seconds, fraction) < 0; }

static int tell_clock(clockid_t clock) {
  struct timespec now;
  /* The alarm clock needs hardware that a virtual machine may lack. */
  if (clock_gettime(clock, &now)) CHECK(clock == CLOCK_REALTIME_ALARM && !clock_gettime(CLOCK_REALTIME, &now));
  return tell(now.tv_sec, now.tv_nsec);
}

static int new_file(void) { return open("new", O_WRONLY | O_CREAT | O_TRUNC, 0666); }

int main(int count, char **words) {
  const char *chosen = words[1];
  struct timespec now;
  struct timeval day;
  struct timex state = {0};
  struct ntptimeval ntp;
  struct timeb old;
  struct stat file;
  struct statx extended;
  time_t seconds;
  CASE(time) return tell(time(0), 0);
  CASE(time_by_pointer) return time(&seconds), tell(seconds, 0);
  CASE(gettimeofday) return gettimeofday(&day, 0) || tell(day.tv_sec, day.tv_usec * 1000);
  CASE(realtime) return tell_clock(CLOCK_REALTIME);
  CASE(coarse) return tell_clock(CLOCK_REALTIME_COARSE);
  CASE(tai) return tell_clock(CLOCK_TAI);
  CASE(alarm) return tell_clock(CLOCK_REALTIME_ALARM);
  CASE(timespec_get) return !timespec_get(&now, TIME_UTC) || tell(now.tv_sec, now.tv_nsec);
  CASE(ftime) return ftime(&old) || tell(old.time, old.millitm * 1000000L);
  CASE(adjtimex) return adjtimex(&state) < 0 || tell(state.time.tv_sec, 0);
  CASE(ntp_adjtime) return ntp_adjtime(&state) < 0 || tell(state.time.tv_sec, 0);
  CASE(clock_adjtime) return clock_adjtime(CLOCK_REALTIME, &state) < 0 || tell(state.time.tv_sec, 0);
  CASE(ntp_gettime) return ntp_gettime(&ntp) < 0 || tell(ntp.time.tv_sec, 0);
  CASE(syscall_clock_gettime) return syscall(SYS_clock_gettime, CLOCK_REALTIME, &now) || tell(now.tv_sec, now.tv_nsec);
  CASE(syscall_gettimeofday) return syscall(SYS_gettimeofday, &day, 0) || tell(day.tv_sec, day.tv_usec * 1000);
  CASE(fstat) return fstat(new_file(), &file) || tell(file.st_mtime, file.st_mtim.tv_nsec);
  CASE(stat) return new_file() < 0 || stat("new", &file) || tell(file.st_ctime, file.st_ctim.tv_nsec);
  CASE(lstat) return new_file() < 0 || lstat("new", &file) || tell(file.st_mtime, 0);
  CASE(fstatat) return new_file() < 0 || fstatat(AT_FDCWD, "new", &file, 0) || tell(file.st_mtime, 0);
  CASE(statx) return new_file() < 0 || statx(AT_FDCWD, "new", 0, STATX_MTIME, &extended) || tell(extended.stx_mtime.tv_sec, 0);

  /* These have tests of their own. */
  if (!strcmp(chosen, "input")) return stat(words[count - 1], &file) || tell(file.st_mtime, file.st_mtim.tv_nsec);
  if (!strcmp(chosen, "monotonic")) return tell_clock(CLOCK_MONOTONIC);
  if (!strcmp(chosen, "next-second")) {
    for (time_t start = time(0); time(0) == start;) usleep(10000);
    return 0;
  }
  return 2;
}
