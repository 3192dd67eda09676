/* What /proc tells of a thread that does not run: what it waits for, and whether a signal is due. */
#include "scheduler.h"

#ifdef __x86_64__
#include <dirent.h>
#include <sys/stat.h>

enum { TEXT = 4096 };

char read_state(pid_t id, long *cpu) {
  char text[TEXT], state = 0, *name_end = strrchr(read_proc(id, "stat", text, TEXT), ')');
  long user = 0, system = 0;
  if (name_end)
    sscanf(name_end, ") %c %*d %*d %*d %*d %*d %*u %*u %*u %*u %*u %ld %ld", &state, &user, &system);
  if (cpu) *cpu = 1 + user + system;
  return state;
}

/* The state is already 'S' while a thread checks whether it has to sleep. The file `syscall` names
   a call only once it does sleep. */
int read_call(const struct thread *thread, struct call *call) {
  char text[TEXT];
  unsigned long *words = (unsigned long *)call->arguments;
  if (!*read_proc(thread->id, "syscall", text, TEXT)) return read_state(thread->id, 0) != 'R';
  return sscanf(text, "%ld %lx %lx %lx %lx %lx", &call->number, words, words + 1, words + 2, words + 3,
                words + 4) > 0;
}

/* Whether it is our own standard input, output or error, which linkdet holds the other end of. */
static int is_stream(const char *path) {
  struct stat file, own;
  for (int stream = 0; stream < 3 && !stat(path, &file); stream++)
    if (!fstat(stream, &own) && own.st_dev == file.st_dev && own.st_ino == file.st_ino) return 1;
  return 0;
}

/* INNER files connect only the linker's own threads. A STREAM leads to linkdet. */
enum file { INNER, STREAM, OUTER };

static enum file kind_of_file(pid_t id, int number) {
  char path[64], target[32] = "";
  struct stat file;
  snprintf(path, sizeof path, "/proc/%d/fd/%d", id, number);
  if (is_stream(path)) return STREAM;
  if (readlink(path, target, sizeof target - 1) < 0 || stat(path, &file)) return OUTER;
  int is_inner = S_ISREG(file.st_mode) || S_ISDIR(file.st_mode) || !strncmp(target, "pipe:", 5) ||
                 strstr(target, ":[event") || strstr(target, ":[signalfd") || strstr(target, "[pidfd");
  return is_inner && !strstr(target, ":[timerfd") && !strstr(target, ":inotify") ? INNER : OUTER;
}

static int has_only_inner_files(pid_t id) {
  char path[32];
  snprintf(path, sizeof path, "/proc/%d/fd", id);
  DIR *folder = opendir(path);
  int only_inner = !!folder;
  for (struct dirent *entry; only_inner && (entry = readdir(folder));)
    only_inner = *entry->d_name == '.' || kind_of_file(id, atoi(entry->d_name)) != OUTER;
  if (folder) closedir(folder);
  return only_inner;
}

int waits_for_linker(const struct thread *thread) {
  const long *arguments = thread->call.arguments;
  int is_endless;
  switch (thread->call.number) {
  case SYS_wait4:
  case SYS_waitid:
  case SYS_pause:
  case SYS_rt_sigsuspend: return 1;
  case SYS_rt_sigtimedwait: return !arguments[2];
  case SYS_read:
  case SYS_readv:
  case SYS_write:
  case SYS_writev: return kind_of_file(thread->id, arguments[0]) == INNER;
  case SYS_poll: is_endless = (int)arguments[2] < 0; break;
  case SYS_ppoll: is_endless = !arguments[2]; break;
  case SYS_select:
  case SYS_pselect6: is_endless = !arguments[4]; break;
  case SYS_epoll_wait:
  case SYS_epoll_pwait: is_endless = (int)arguments[3] < 0; break;
  default: return 0;
  }
  return is_endless && has_only_inner_files(thread->id);
}

int prints(const struct thread *thread) {
  long call = thread->call.number;
  return (call == SYS_write || call == SYS_writev) && kind_of_file(thread->id, thread->call.arguments[0]) == STREAM;
}

/* A mapping that has no name can be shared only with one's own processes. */
int waits_on_named_futex(const struct thread *thread) {
  static struct mapping mapping;
  int found = 0;
  if (thread->state != WAITING || !thread->futex || !thread->futex_shared) return 0;
  for (FILE *mappings = open_mappings(thread->id); next_mapping(mappings, &mapping);)
    if (thread->futex >= mapping.start && thread->futex < mapping.end && mapping.rights[3] == 's')
      found = strncmp(mapping.path, "/dev/zero", 9) && strncmp(mapping.path, "/memfd:", 7);
  return found;
}

static uint64_t signals_in(const char *status, const char *name) {
  const char *line = strstr(status, name);
  return line ? strtoul(line + strlen(name), 0, 16) : 0;
}

int has_signal(const struct thread *thread) {
  char text[TEXT];
  read_proc(thread->id, "status", text, TEXT);
  uint64_t harmless = 1 << (SIGCHLD - 1) | 1 << (SIGCONT - 1) | 1 << (SIGURG - 1) | 1 << (SIGWINCH - 1);
  uint64_t ignored = signals_in(text, "\nSigIgn:") | (harmless & ~signals_in(text, "\nSigCgt:"));
  uint64_t pending = signals_in(text, "\nSigPnd:") | signals_in(text, "\nShdPnd:");
  return !!(pending & ~ignored & ~signals_in(text, "\nSigBlk:"));
}
#endif
