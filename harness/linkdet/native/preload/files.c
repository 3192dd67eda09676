/* The functions that open or name a file, for the journal and the guard. */
#include "preload.h"

#include <stdio.h>

/* The fake file lasts until the wrapper returns. */
#define SHOW_PATH(folder, path, flags)                                   \
  struct fake_file fake __attribute__((cleanup(close_fake_file))) = {0}; \
  path = path_to_open(folder, path, flags, &fake)

static long path_to_open(int folder, long path, int flags, struct fake_file *fake) {
  if (path) guard(folder, path, use_of_open(flags), open_follows(flags));
  need_request();
  note_call(&CALL(SYS_openat, 0, folder, path, flags));
  before_open(flags);
  return make_fake_file_for(0, path, fake) ? (long)fake->path : path;
}

static int opened(int file, int flags) { return finished(&CALL(SYS_openat, file, 0, 0, flags)); }

#define OPENS(name, folder, path, flags) \
  WRAP(name) {                           \
    SHOW_PATH(folder, path, flags);      \
    return opened(PASS_ON(name), flags); \
  }
#define OPENS_HERE(name) OPENS(name, AT_FDCWD, a, b)
#define OPENS_AT(name) OPENS(name, a, b, c)
#define CREATES(name) OPENS(name, AT_FDCWD, a, O_WRONLY | O_TRUNC)

OPENS_HERE(open) OPENS_HERE(open64) OPENS_HERE(__open_2) OPENS_HERE(__open64_2)
OPENS_AT(openat) OPENS_AT(openat64) OPENS_AT(__openat_2) OPENS_AT(__openat64_2)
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
    SHOW_PATH(AT_FDCWD, a, flags);             \
    FILE *stream = (FILE *)PASS_ON(name);      \
    if (stream) opened(fileno(stream), flags); \
    return (long)stream;                       \
  }

OPENS_STREAM(fopen) OPENS_STREAM(fopen64) OPENS_STREAM(freopen) OPENS_STREAM(freopen64)

#define NAMES(name, old_folder, old, use, folder, path)                         \
  WRAP(name) {                                                                  \
    guard(old_folder, old, use, 0), guard(folder, path, MAKES, 0);              \
    return finished(&CALL(SYS_linkat, (int)PASS_ON(name), 0, 0, folder, path)); \
  }

NAMES(rename, AT_FDCWD, a, ALTERS, AT_FDCWD, b)
NAMES(renameat, a, b, ALTERS, c, d) NAMES(renameat2, a, b, ALTERS, c, d)
NAMES(link, AT_FDCWD, a, SHARES, AT_FDCWD, b) NAMES(linkat, a, b, SHARES, c, d)
NAMES(symlink, 0, 0, LOOKS, AT_FDCWD, b) NAMES(symlinkat, 0, 0, LOOKS, b, c)

#define TRUNCATES(name) \
  WRAP(name) { return guard(AT_FDCWD, a, ALTERS, 1), finished(&CALL(SYS_truncate, (int)PASS_ON(name), a)); }

TRUNCATES(truncate) TRUNCATES(truncate64)
