/* What runs when the library is loaded, and what all wrappers share. */
#include "preload.h"

#include <sys/stat.h>

enum { MAIN_STACK_FILLED = 128 << 10 };

int is_ready, has_asked_machine;
PER_THREAD uint64_t randomness;
PER_THREAD struct thread_clock thread_clock;

long peek(pid_t thread, uint64_t address) {
  (void)thread;
  long word;
  __builtin_memcpy(&word, (void *)address, sizeof word);
  return word;
}

void poke(pid_t thread, uint64_t address, const void *bytes, size_t size) {
  (void)thread;
  for (size_t at = 0; at < size; at++) ((char *)address)[at] = ((const char *)bytes)[at];
}

/* A program that looks for a newer function finds our wrapper, whatever its C library has. */
static long not_implemented(void) {
  errno = ENOSYS;
  return -1;
}

static void *without_old_abi(void *function, const char *name) {
#ifdef __x86_64__
  /* Where glibc has two versions, dlsym may give the one for older types. */
  extern __typeof__(dlvsym) dlvsym __attribute__((weak));
  static const struct {
    const char *name, *old, *current;
  } versions[] = {{"pthread_cond_timedwait", "GLIBC_2.2.5", "GLIBC_2.3.2"},
                  {"realpath", "GLIBC_2.2.5", "GLIBC_2.3"},
                  {"nftw", "GLIBC_2.2.5", "GLIBC_2.3.3"},
                  {"nftw64", "GLIBC_2.2.5", "GLIBC_2.3.3"},
                  {"timer_settime", "GLIBC_2.2.5", "GLIBC_2.3.3"},
                  {"posix_spawn", "GLIBC_2.2.5", "GLIBC_2.15"},
                  {"posix_spawnp", "GLIBC_2.2.5", "GLIBC_2.15"},
                  {"pthread_attr_getaffinity_np", "GLIBC_2.3.3", "GLIBC_2.3.4"},
                  {"pthread_attr_setaffinity_np", "GLIBC_2.3.3", "GLIBC_2.3.4"}};
  for (size_t at = 0; dlvsym && at < LENGTH(versions); at++)
    if (!strcmp(name, versions[at].name) && function == dlvsym(RTLD_NEXT, name, versions[at].old))
      return dlvsym(RTLD_NEXT, name, versions[at].current);
#endif
  (void)name;
  return function;
}

void *find_next(const char *name) {
  int saved = errno;
  void *function = dlsym(RTLD_NEXT, name);
  if (function) function = without_old_abi(function, name);
  /* A plugin may have loaded these for itself alone. From 2.34 on, glibc holds the first two. */
  static const char *const libraries[] = {"libpthread.so.0", "librt.so.1", "libstdc++.so.6"};
  for (int at = 0; is_ready && !function && at < 3; at++) {
    void *library = dlopen(libraries[at], RTLD_LAZY | RTLD_NOLOAD);
    if (library) function = dlsym(library, name);
  }
  errno = saved;
  return function ? function : (void *)not_implemented;
}

static int is_compiler(void) { return !strcmp(program_invocation_short_name, COMPILER_ENTRY); }

void read_request_once(void) {
  static int asked;
  /* The environment is not there until the C library has started. */
  if (asked || !environ) return;
  asked = 1;
  if (!is_compiler()) read_request();
}

void need_request(void) {
  /* Stored only once, or all threads would fight over its cache line. */
  if (!has_asked_machine) has_asked_machine = 1;
  read_request_once();
}

/* LLVM's library looks at its streams when it starts. Any pipe is like another. */
static int looks_at_pipe(const struct call *call) {
  return call->number == SYS_fstat && !call->result &&
         S_ISFIFO(((struct stat *)call->arguments[1])->st_mode);
}

long finished(struct call *call) {
  if (looks_at_pipe(call)) read_request_once();
  else need_request();
  note_call(call);
  finish_call(call);
  if (writes_files) report_allocations();
  return call->result;
}

void begin_link(void) {
  randomness = request.seed;
  COUNT(reached);
  if (request.heap) prepare_heap(), fill_stack(MAIN_STACK_FILLED);
}

__attribute__((constructor)) static void start_up(void) {
  read_request_once();
  is_ready = 1;
  if (is_compiler()) unsetenv("LD_PRELOAD");
  else begin_link();
}
