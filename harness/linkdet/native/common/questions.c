/* Notes what the linker asks of its machine, in the file beside LINKDET_STATUS that questions.py reads.

   A note is two letters, a text and a zero byte. The first letter tells whether the helper that
   saw the question is the one that can answer it, and the second its kind. Every system call counts
   as a question, unless it is known to be plain work. */
#include "control.h"

int only_listens;
static char notes[PATH_MAX];

#define PLAIN_WORK(X)                                                                              \
  X(read) X(write) X(pread64) X(pwrite64) X(readv) X(writev) X(preadv) X(pwritev) X(lseek) X(close) \
  X(close_range) X(dup) X(dup3) X(pipe2) X(flock) X(fsync) X(fdatasync) X(sync_file_range)         \
  X(ftruncate) X(truncate) X(fallocate) X(fadvise64) X(readahead) X(sendfile) X(splice)            \
  X(copy_file_range) X(memfd_create) X(renameat2) X(linkat) X(symlinkat) X(unlinkat) X(mkdirat)    \
  X(mknodat) X(fchmod) X(fchmodat) X(fchown) X(fchownat) X(utimensat) X(chdir) X(fchdir) X(mmap)   \
  X(munmap) X(mremap) X(mprotect) X(madvise) X(msync) X(brk) X(membarrier) X(futex) X(sched_yield) \
  X(nanosleep) X(clock_nanosleep) X(ppoll) X(pselect6) X(epoll_create1) X(epoll_ctl)               \
  X(epoll_pwait) X(eventfd2) X(clone) X(clone3) X(execve) X(exit) X(exit_group) X(wait4) X(waitid) \
  X(kill) X(tkill) X(tgkill) X(sigaltstack) X(rt_sigreturn) X(rt_sigsuspend) X(restart_syscall)    \
  X(set_tid_address) X(set_robust_list) X(rseq) X(setrlimit) X(sched_setaffinity) X(socketpair)    \
  X(sendto) X(sendmsg) X(recvfrom) X(recvmsg) X(connect) X(shutdown) X(setsid) X(setpgid)          \
  X(setitimer) X(timer_create) X(timer_settime) X(timer_delete) X(timerfd_create)                  \
  X(timerfd_settime) X(rt_sigtimedwait) X(signalfd4) X(pidfd_open)
#define OLDER_WORK(X)                                                                          \
  X(dup2) X(pipe) X(creat) X(rename) X(renameat) X(link) X(symlink) X(unlink) X(mkdir) X(rmdir) \
  X(chmod) X(chown) X(utime) X(utimes) X(poll) X(select) X(epoll_wait) X(fork) X(vfork)       \
  X(arch_prctl) X(alarm) X(pause)
#define NUMBER(name) SYS_##name,

const short plain_work[] = {PLAIN_WORK(NUMBER)
#ifdef __x86_64__
                                OLDER_WORK(NUMBER)
#endif
                                    - 1};

/* A call that is not here is noted by its number. */
static const struct named_call {
  int number;
  const char *name;
  /* Which argument is a path, and which says what exactly is asked: counted from 1, or 0 for none. */
  int path, detail;
} named_calls[] = {
#define NAMED(name) {SYS_##name, #name, 0, 0}
#ifdef SYS_open
    {SYS_open, "", 1, 0}, {SYS_access, "", 1, 0}, {SYS_readlink, "", 1, 0}, {SYS_stat, "stat", 1, 0},
    {SYS_lstat, "stat", 1, 0}, {SYS_getdents, "getdents", 0, 0}, NAMED(time), NAMED(getpgrp),
#endif
    {SYS_openat, "", 2, 0}, {SYS_openat2, "", 2, 0}, {SYS_faccessat, "", 2, 0},
    {SYS_faccessat2, "", 2, 0}, {SYS_readlinkat, "", 2, 0}, {SYS_fstat, "stat", 0, 0},
    {SYS_newfstatat, "stat", 2, 0}, {SYS_statx, "stat", 2, 0}, {SYS_statfs, "statfs", 0, 0},
    {SYS_fstatfs, "statfs", 0, 0}, {SYS_getdents64, "getdents", 0, 0}, {SYS_ioctl, "ioctl", 0, 2},
    {SYS_fcntl, "fcntl", 0, 2}, {SYS_prctl, "prctl", 0, 1}, {SYS_getrlimit, "getrlimit", 0, 1},
    {SYS_prlimit64, "getrlimit", 0, 2}, {SYS_clock_gettime, "clock_gettime", 0, 1},
    {SYS_rt_sigaction, "sigaction", 0, 1}, {SYS_rt_sigprocmask, "sigprocmask", 0, 0},
    NAMED(uname), NAMED(sysinfo), NAMED(getcwd), NAMED(umask), NAMED(getrandom), NAMED(getrusage),
    NAMED(times), NAMED(gettimeofday), NAMED(adjtimex), NAMED(clock_adjtime), NAMED(clock_getres),
    NAMED(getpid), NAMED(gettid), NAMED(getppid), NAMED(getpgid), NAMED(getsid), NAMED(getuid),
    NAMED(geteuid), NAMED(getresuid), NAMED(getgid), NAMED(getegid), NAMED(getresgid),
    NAMED(getgroups), NAMED(capget), NAMED(getpriority), NAMED(setpriority), NAMED(ioprio_get), NAMED(personality),
    NAMED(getcpu), NAMED(sched_getaffinity), NAMED(sched_getscheduler), NAMED(sched_getparam),
    NAMED(sched_getattr), NAMED(sched_rr_get_interval), NAMED(sched_get_priority_max),
    NAMED(sched_get_priority_min), NAMED(get_mempolicy), NAMED(mincore), NAMED(getitimer),
    NAMED(getxattr), NAMED(lgetxattr), NAMED(fgetxattr), NAMED(listxattr), NAMED(llistxattr),
    NAMED(flistxattr), NAMED(name_to_handle_at), NAMED(socket), NAMED(getsockname),
    NAMED(getsockopt), NAMED(syslog), NAMED(io_uring_setup), NAMED(perf_event_open),
};

void prepare_questions(void) {
  const char *status = getenv("LINKDET_STATUS");
  size_t size = 0;
  while (status && status[size] && size < sizeof notes - 16) notes[size] = status[size], size++;
  if (size) append(notes + size, ".asked");
}

/* Remembers notes by their FNV-1a hash. At worst, a race or a collision notes something twice. */
static int is_new(const char *note) {
  static uint64_t seen[4096];
  uint64_t hash = 0xcbf29ce484222325;
  while (*note) hash = (hash ^ (unsigned char)*note++) * 0x100000001b3;
  return __atomic_exchange_n(&seen[hash % 4096], hash, __ATOMIC_RELAXED) != hash;
}

static void write_note(char *note, char *end, enum question kind) {
  note[0] = only_listens ? '-' : '+', note[1] = kind, *end = 0;
  if (!is_new(note)) return;
  long file = KERNEL(openat, AT_FDCWD, notes, O_WRONLY | O_APPEND | O_CLOEXEC);
  KERNEL(write, file, note, end + 1 - note);
  KERNEL(close, file);
}

static char *append_from(char *end, pid_t thread, uint64_t text, int most) {
  while (most-- && (*end = byte_at(thread, text++))) end++;
  return end;
}

void note_text(enum question kind, pid_t thread, uint64_t text) {
  char note[256];
  if (*notes && text) write_note(note, append_from(note + 2, thread, text, sizeof note - 3), kind);
}

void note_name(const char *name, long detail) {
  if (!*notes) return;
  char note[64], *end = append(note + 2, name);
  if (detail != NO_DETAIL) end = append_number(append(end, " "), (uint32_t)detail);
  write_note(note, end, A_CALL);
}

__attribute__((noinline)) static void write_path(pid_t thread, int folder, uint64_t path) {
  char note[2 * PATH_MAX + 4], *end = note + 2;
  if (byte_at(thread, path) != '/') {
    char link[64 + PATH_MAX];
    spell_path(link, thread, folder, 0);
    long size = KERNEL(readlinkat, AT_FDCWD, link, end, PATH_MAX);
    if (size <= 0) return;
    end = append(end + size, "/");
  }
  write_note(note, append_from(end, thread, path, PATH_MAX), A_FILE);
}

void note_path(pid_t thread, int folder, uint64_t path) {
  if (*notes && path && byte_at(thread, path)) write_path(thread, folder, path);
}

static int only_changes_something(const struct call *call) {
  int flags = open_flags(call);
  if (call->number == SYS_prlimit64) return !call->arguments[3];
  if (call->number == SYS_rt_sigaction) return !call->arguments[2];
  /* The C library saves the mask around each new thread. */
  if (call->number == SYS_rt_sigprocmask) return !!call->arguments[1];
  return flags >= 0 && flags & (O_WRONLY | O_CREAT | O_TRUNC);
}

void note_call(const struct call *call) {
  if (!*notes || call->result == -EFAULT || only_changes_something(call)) return;
  if (is_listed(call->number, plain_work)) return;
  for (size_t at = 0; at < LENGTH(named_calls); at++) {
    const struct named_call *named = &named_calls[at];
    if (named->number != call->number) continue;
    if (*named->name) note_name(named->name, named->detail ? (uint32_t)call->arguments[named->detail - 1] : NO_DETAIL);
    if (named->path)
      note_path(call->thread, named->path == 2 ? call->arguments[0] : AT_FDCWD, call->arguments[named->path - 1]);
    return;
  }
  note_name("system call", call->number);
}
