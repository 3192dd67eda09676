/* Shows more CPUs than there are. */
#include "preload.h"

#include <sched.h>
#include <stdarg.h>
#include <sys/sysinfo.h>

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
  return REAL(open64)(request.cpus && !strcmp(path, CGROUP_FILE) ? "/dev/null" : path, flags, mode);
}
