/* Shows more CPUs than there are. */
#include "preload.h"

#include <sched.h>
#include <sys/sysinfo.h>

static long shown_cpus(void) {
  need_request();
  return request.cpus;
}

int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *mask) {
  int error = REAL(sched_getaffinity)(pid, size, mask);
  if (!error && shown_cpus()) show_cpus((unsigned char *)mask, size);
  return error;
}

int pthread_getaffinity_np(pthread_t thread, size_t size, cpu_set_t *mask) {
  int error = REAL(pthread_getaffinity_np)(thread, size, mask);
  if (!error && shown_cpus()) show_cpus((unsigned char *)mask, size);
  return error;
}

/* Moving to a CPU that we made up must succeed. */
int sched_setaffinity(pid_t pid, size_t size, const cpu_set_t *mask) {
  return shown_cpus() ? 0 : REAL(sched_setaffinity)(pid, size, mask);
}

int pthread_setaffinity_np(pthread_t thread, size_t size, const cpu_set_t *mask) {
  return shown_cpus() ? 0 : REAL(pthread_setaffinity_np)(thread, size, mask);
}

int get_nprocs(void) { return shown_cpus() ? request.cpus : REAL(get_nprocs)(); }
int get_nprocs_conf(void) { return shown_cpus() ? request.cpus : REAL(get_nprocs_conf)(); }

long sysconf(int name) {
  /* Allocators ask for the page size while they start, when dlsym may not allocate yet. */
  extern __typeof__(sysconf) __sysconf __attribute__((weak));
  int counts_cpus = name == _SC_NPROCESSORS_ONLN || name == _SC_NPROCESSORS_CONF;
  if (counts_cpus && shown_cpus()) return request.cpus;
  return (__sysconf ? __sysconf : REAL(sysconf))(name);
}
