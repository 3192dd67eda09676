/* The functions that count CPUs, or pin a thread to some. common/cpus.c keeps the pins. */
#include "preload.h"

#include <sched.h>
#include <sys/sysinfo.h>

static long shown_cpus(void) {
  need_request();
  return request.cpus;
}

static pid_t id_of_pthread(pthread_t thread) {
  /* The one place where both glibc and musl give the id away. */
  clockid_t clock;
  return REAL(pthread_getcpuclockid)(thread, &clock) ? -1 : ~(clock >> 3);
}

/* Gets or sets a thread's mask. Returns 0 or an errno value. */
static int affinity(long number, pid_t thread, size_t size, const cpu_set_t *mask) {
  long result = call_kernel(number, thread, size, (long)mask, 0, 0, 0);
  result = finished(&CALL(number, result, thread, size, (long)mask));
  while (result > 0 && (size_t)result < size) ((char *)mask)[result++] = 0;
  return result < 0 ? -result : 0;
}

int sched_getaffinity(pid_t thread, size_t size, cpu_set_t *mask) {
  return with_errno(-affinity(SYS_sched_getaffinity, thread, size, mask));
}

int sched_setaffinity(pid_t thread, size_t size, const cpu_set_t *mask) {
  return with_errno(-affinity(SYS_sched_setaffinity, thread, size, mask));
}

int pthread_getaffinity_np(pthread_t thread, size_t size, cpu_set_t *mask) {
  return affinity(SYS_sched_getaffinity, id_of_pthread(thread), size, mask);
}

int pthread_setaffinity_np(pthread_t thread, size_t size, const cpu_set_t *mask) {
  return affinity(SYS_sched_setaffinity, id_of_pthread(thread), size, mask);
}

/* glibc hands a new thread's mask straight to the kernel. So that gets the real CPUs, and the
   linker's mask follows them, where the kernel does not look. */
struct two_masks {
  struct cpu_mask real, shown;
  uint64_t has_shown;
};

static int read_masks(const pthread_attr_t *attributes, struct two_masks *both) {
  /* Attributes without a mask give all ones. */
  return attributes && shown_cpus() &&
         !REAL(pthread_attr_getaffinity_np)(attributes, sizeof *both, (cpu_set_t *)both) &&
         both->has_shown == 1;
}

int pthread_attr_setaffinity_np(pthread_attr_t *attributes, size_t size, const cpu_set_t *mask) {
  if (!shown_cpus() || !size) return REAL(pthread_attr_setaffinity_np)(attributes, size, mask);
  struct two_masks both = {.has_shown = 1};
  KERNEL(sched_getaffinity, 0, sizeof both.real, &both.real);
  poke(0, (long)&both.shown, mask, size < MASK_BYTES ? size : MASK_BYTES);
  /* Before 2.23, glibc refuses so long a mask. The thread is then not pinned. */
  REAL(pthread_attr_setaffinity_np)(attributes, sizeof both, (cpu_set_t *)&both);
  return 0;
}

int pthread_attr_getaffinity_np(const pthread_attr_t *attributes, size_t size, cpu_set_t *mask) {
  struct two_masks both;
  if (!read_masks(attributes, &both)) return REAL(pthread_attr_getaffinity_np)(attributes, size, mask);
  for (size_t at = 0; at < size; at++) ((char *)mask)[at] = at < MASK_BYTES ? both.shown.bytes[at] : 0;
  return 0;
}

uint32_t mask_number_for(const pthread_attr_t *attributes) {
  struct two_masks both;
  int saved = errno, has_mask = read_masks(attributes, &both);
  errno = saved;
  return has_mask ? keep_mask(&both.shown, 1) : mask_number_of(0);
}

int getcpu(unsigned *cpu, unsigned *node) {
  return with_errno(finished(&CALL(SYS_getcpu, KERNEL(getcpu, cpu, node), (long)cpu)));
}

int sched_getcpu(void) {
  unsigned cpu = 0;
  return getcpu(&cpu, 0) ? -1 : (int)cpu;
}

int get_nprocs(void) { return shown_cpus() ? request.cpus : REAL(get_nprocs)(); }
int get_nprocs_conf(void) { return shown_cpus() ? request.cpus : REAL(get_nprocs_conf)(); }

long sysconf(int name) {
  /* Allocators ask for the page size while they start, when dlsym may not allocate yet. */
  extern __typeof__(sysconf) __sysconf __attribute__((weak));
  int counts_cpus = name == _SC_NPROCESSORS_ONLN || name == _SC_NPROCESSORS_CONF;
  read_request_once(), note_name("sysconf", name);
  if (counts_cpus && shown_cpus()) return request.cpus;
  long answer = (__sysconf ? __sysconf : REAL(sysconf))(name);
  return name == _SC_PHYS_PAGES || name == _SC_AVPHYS_PAGES ? shown_pages(answer) : answer;
}
