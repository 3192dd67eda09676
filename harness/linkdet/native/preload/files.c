/* The functions that open or name a file, for the journal. */
#include "preload.h"

#include <stdio.h>

static long shown_path(long path) { return (long)shown_file(0, path) ?: path; }

static int opened(int file, int flags) { return finished(&CALL(SYS_openat, file, 0, 0, flags)); }

#define OPENS(name, path, flags)         \
  WRAP(name) {                           \
    path = shown_path(path);             \
    before_open(flags);                  \
    return opened(PASS_ON(name), flags); \
  }
#define CREATES(name) OPENS(name, a, O_WRONLY | O_TRUNC)

OPENS(open, a, b) OPENS(open64, a, b) OPENS(__open_2, a, b) OPENS(__open64_2, a, b)
OPENS(openat, b, c) OPENS(openat64, b, c) OPENS(__openat_2, b, c) OPENS(__openat64_2, b, c)
CREATES(creat) CREATES(creat64)
CREATES(mkstemp) CREATES(mkstemp64) CREATES(mkstemps) CREATES(mkstemps64)
CREATES(mkostemp) CREATES(mkostemp64) CREATES(mkostemps) CREATES(mkostemps64)

static int flags_of(const char *mode) {
  if (*mode == 'w') return O_WRONLY | O_TRUNC;
  if (*mode == 'a') return O_WRONLY | O_APPEND;
  while (*mode && *mode != '+') mode++;
  return *mode ? O_RDWR : O_RDONLY;
}

#define OPENS_STREAM(name)                     \
  WRAP(name) {                                 \
    int flags = flags_of((char *)b);           \
    a = shown_path(a);                         \
    before_open(flags);                        \
    FILE *stream = (FILE *)PASS_ON(name);      \
    if (stream) opened(fileno(stream), flags); \
    return (long)stream;                       \
  }

OPENS_STREAM(fopen) OPENS_STREAM(fopen64) OPENS_STREAM(freopen) OPENS_STREAM(freopen64)

#define NAMES(name, folder, path) WRAP_AS(name, linkat, 0, 0, folder, path)

NAMES(rename, AT_FDCWD, b) NAMES(renameat, c, d) NAMES(renameat2, c, d)
NAMES(link, AT_FDCWD, b) NAMES(linkat, c, d)
NAMES(symlink, AT_FDCWD, b) NAMES(symlinkat, b, c)
WRAP_AS(truncate, truncate, a) WRAP_AS(truncate64, truncate, a)
