/* The functions that tell the memory, the limits, the file system and the terminal.
   common/answers.c changes their answers. */
#include "preload.h"

#include <sys/ioctl.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>

/* Not through the C library: allocators ask while they start, when dlsym may not allocate yet. */
static int answered(struct call call) {
  long *words = call.arguments;
  call.result = call_kernel(call.number, words[0], words[1], words[2], words[3], 0, 0);
  return with_errno(finished(&call));
}

int wrap_sysinfo(long record) __asm__("sysinfo");
int wrap_sysinfo(long record) { return answered(CALL(SYS_sysinfo, 0, record)); }

long shown_pages(long pages) {
  need_request(), note_name("sysinfo", NO_DETAIL);
  return pages > 0 ? (long)shown_memory(pages * 8) / 8 : pages;
}

WRAP(get_phys_pages) { return shown_pages(PASS_ON(get_phys_pages)); }
WRAP(get_avphys_pages) { return shown_pages(PASS_ON(get_avphys_pages)); }

#define TELLS_LIMIT(name)                                         \
  int wrap_##name(long resource, long limits) __asm__(#name); \
  int wrap_##name(long resource, long limits) { return answered(CALL(SYS_prlimit64, 0, 0, resource, 0, limits)); }

TELLS_LIMIT(getrlimit) TELLS_LIMIT(getrlimit64)
WRAP_AS(prlimit, prlimit64, a, b, c, d) WRAP_AS(prlimit64, prlimit64, a, b, c, d)

WRAP_AS(statfs, statfs, a, b) WRAP_AS(statfs64, statfs, a, b)
WRAP_AS(fstatfs, fstatfs, a, b) WRAP_AS(fstatfs64, fstatfs, a, b)

static int with_shown_disk(int error, struct statvfs *shown, struct call call) {
  struct statfs disk;
  call.arguments[1] = (long)&disk;
  if (error || answered(call) || !(request.file_system || request.blocks)) return error;
  shown->f_bsize = disk.f_bsize, shown->f_frsize = disk.f_frsize, shown->f_blocks = disk.f_blocks;
  shown->f_bfree = disk.f_bfree, shown->f_bavail = disk.f_bavail, shown->f_files = disk.f_files;
  shown->f_ffree = shown->f_favail = disk.f_ffree;
  shown->f_flag = (shown->f_flag & ~ST_NOATIME) | (disk.f_flags & ST_NOATIME);
  __builtin_memcpy(&shown->f_fsid, &disk.f_fsid, sizeof shown->f_fsid);
  return 0;
}

#define TELLS_DISK(name, system_call) \
  WRAP(name) { return with_shown_disk(PASS_ON(name), (void *)b, CALL(SYS_##system_call, 0, a)); }

TELLS_DISK(statvfs, statfs) TELLS_DISK(statvfs64, statfs)
TELLS_DISK(fstatvfs, fstatfs) TELLS_DISK(fstatvfs64, fstatfs)

WRAP_AS(ioctl, ioctl, a, b, c)

int isatty(int file) {
  char settings[64];
  return !answered(CALL(SYS_ioctl, 0, file, TCGETS, (long)settings));
}

/* The C library's termios starts as the kernel's does. */
WRAP(tcgetattr) { return (int)PASS_ON(tcgetattr) ? answered(CALL(SYS_ioctl, 0, a, TCGETS, b)) : 0; }

#define TERMINAL_NAME "/dev/pts/0"

WRAP(ttyname) { return isatty(a) && is_shown_terminal(0, a) ? (long)TERMINAL_NAME : PASS_ON(ttyname); }

WRAP(ttyname_r) {
  if (!isatty(a) || !is_shown_terminal(0, a)) return PASS_ON(ttyname_r);
  if (c < (long)sizeof TERMINAL_NAME) return ERANGE;
  append((char *)b, TERMINAL_NAME);
  return 0;
}
