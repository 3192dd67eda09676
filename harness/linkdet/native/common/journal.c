/* Notes the files that the linker opens or names, outside the folder that linkdet scans itself.

   An entry is a letter, a path and a zero byte. The kernel spells the path, so it is absolute and
   free of symbolic links. effects.py reads the entries. */
#include "control.h"

#include <sys/stat.h>

enum { READ = 'r', UPDATED = 'u', APPENDED = 'a', WRITTEN = 'w' };

int writes_files;
static int journal_is_on;
static char stage[PATH_MAX];

int is_under(const char *path, const char *folder) {
  if (!*folder) return 0;
  while (*folder && *path == *folder) path++, folder++;
  return !*folder && (*path == '/' || !*path);
}

void prepare_journal(void) {
  const char *folder = getenv("LINKDET_STAGE");
  for (size_t at = 0; folder && folder[at] && at < sizeof stage - 1; at++) stage[at] = folder[at];
  journal_is_on = 1;
}

/* Writes the path of the link in /proc that leads to a thread's open file or working directory. */
static char *proc_link(char *link, pid_t thread, int file) {
  char *end = append(link, "/proc/");
  end = thread ? append_number(end, thread) : append(end, "thread-self");
  return file == AT_FDCWD ? append(end, "/cwd") : append_number(append(end, "/fd/"), file);
}

void spell_path(char path[64 + PATH_MAX], pid_t thread, int folder, uint64_t name) {
  char first = name ? byte_at(thread, name) : 0;
  char *end = first == '/' ? path : append(proc_link(path, thread, folder), first ? "/" : "");
  long word = 0;
  for (uint64_t at = name; first && at < name + PATH_MAX; at++) {
    /* An aligned word never reaches into another page. */
    if (at == name || !(at & 7)) word = peek(thread, at & -8);
    if (!(*end++ = ((char *)&word)[at & 7])) return;
  }
  *end = 0;
}

static void note(char kind, const char *link) {
  /* A confined link changes only stand-ins and the linker's own files. */
  if (confinement && kind != READ) return;
  char path[PATH_MAX];
  long size = KERNEL(readlinkat, AT_FDCWD, link, path, sizeof path - 1);
  if (size <= 0 || path[0] != '/') return;
  path[size] = 0;
  if (is_under(path, stage) || is_under(path, "/proc") || is_under(path, "/sys") ||
      is_under(path, "/dev") || is_under(path, "/memfd:" FAKE_FILE_NAME " (deleted)"))
    return;
  uint64_t at = __atomic_fetch_add(&effects->journal_used, size + 2, __ATOMIC_RELAXED);
  if (at + size + 2 > JOURNAL_BYTES) return;
  append(effects->journal + at + 1, path);
  /* Last, so that an entry is whole even if the linker is killed. */
  __atomic_store_n(effects->journal + at, kind, __ATOMIC_RELEASE);
}

static int is_empty(const char *link) {
  struct stat status = {0};
  KERNEL(newfstatat, AT_FDCWD, link, &status);
  return !status.st_size;
}

static char kind_of_open(int flags, const char *link) {
  if (flags & O_TRUNC || (flags & O_CREAT && flags & O_EXCL)) return WRITTEN;
  if ((flags & O_ACCMODE) != O_RDONLY && flags & O_APPEND) return APPENDED;
  if ((flags & O_ACCMODE) == O_WRONLY || (flags & O_CREAT && is_empty(link))) return WRITTEN;
  return (flags & O_ACCMODE) == O_RDWR ? UPDATED : READ;
}

static void note_open(const struct call *call, int flags) {
  if ((flags & O_ACCMODE) != O_RDONLY) writes_files = 1;
  /* O_TMPFILE includes O_DIRECTORY. Such a file has no name until it is linked. */
  if (!journal_is_on || flags & (O_DIRECTORY | O_PATH)) return;
  char link[64];
  proc_link(link, call->thread, call->result);
  note(kind_of_open(flags, link), link);
}

static void note_new_name(const struct call *call, int folder, uint64_t name, int flags) {
  if (!journal_is_on) return;
  char path[64 + PATH_MAX];
  spell_path(path, call->thread, folder, name);
  long file = KERNEL(openat, AT_FDCWD, path, O_PATH | O_CLOEXEC | flags);
  if (file < 0) return;
  proc_link(path, 0, file);
  note(WRITTEN, path);
  KERNEL(close, file);
}

int open_flags(const struct call *call) {
  switch (call->number) {
#ifdef SYS_open
  case SYS_open: return call->arguments[1];
  case SYS_creat: return O_WRONLY | O_CREAT | O_TRUNC;
#endif
  case SYS_openat: return call->arguments[2];
  case SYS_openat2: return call->arguments[2] ? peek(call->thread, call->arguments[2]) : -1;
  default: return -1;
  }
}

void journal_call(const struct call *call) {
  const long *arguments = call->arguments;
  int flags = open_flags(call);
  if (flags >= 0) note_open(call, flags);
  switch (call->number) {
#ifdef SYS_rename
  case SYS_rename:
  case SYS_link:
  case SYS_symlink: note_new_name(call, AT_FDCWD, arguments[1], O_NOFOLLOW); break;
#endif
  case SYS_truncate: note_new_name(call, AT_FDCWD, arguments[0], 0); break;
  case SYS_symlinkat: note_new_name(call, arguments[1], arguments[2], O_NOFOLLOW); break;
#ifdef SYS_renameat
  case SYS_renameat:
#endif
  case SYS_renameat2:
  case SYS_linkat: note_new_name(call, arguments[2], arguments[3], O_NOFOLLOW); break;
  }
}
