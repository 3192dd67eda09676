/* Stops a saved link just before it changes a file outside its folder. linkdet then repeats it
   under the tracer, which can redirect. What gets past these functions is for Landlock to refuse. */
#include "preload.h"

void guard(int folder, long name, enum use use, int follows) {
  if (use == LOOKS) return;
  need_request();
  char place[PATH_MAX];
  if (!confinement || rule_path(TRACED, place)) return;
  if (locate(0, folder, name, follows, place, 0) && changes_outside(place, use)) stop_link(0);
}

#define GUARDED(name, folder, path, use, follows) \
  WRAP(name) { return guard(folder, (long)path, use, follows), PASS_ON(name); }
#define MAKES_AT(name, folder, path) GUARDED(name, folder, path, MAKES, 0)
#define REMOVES(name, folder, path) GUARDED(name, folder, path, ALTERS, 0)
#define SETS(name, follows) GUARDED(name, AT_FDCWD, a, ALTERS, follows)
#define SETS_AT(name, flags) GUARDED(name, a, b, ALTERS, !(flags & AT_SYMLINK_NOFOLLOW))
#define SETS_OPEN(name) GUARDED(name, a, 0, ALTERS, 1)

GUARDED(mkdir, AT_FDCWD, a, MAKES_FOLDER, 0) GUARDED(mkdirat, a, b, MAKES_FOLDER, 0)
MAKES_AT(mkdtemp, AT_FDCWD, a) MAKES_AT(mkfifo, AT_FDCWD, a) MAKES_AT(mkfifoat, a, b)
MAKES_AT(tmpfile, AT_FDCWD, "/tmp/any") MAKES_AT(tmpfile64, AT_FDCWD, "/tmp/any")
MAKES_AT(shm_open, AT_FDCWD, "/dev/shm/any") MAKES_AT(sem_open, AT_FDCWD, "/dev/shm/any")
REMOVES(unlink, AT_FDCWD, a) REMOVES(unlinkat, a, b)
REMOVES(remove, AT_FDCWD, a) REMOVES(rmdir, AT_FDCWD, a)

/* Landlock lets all of these through. */
SETS(chmod, 1) SETS(lchmod, 0) SETS_AT(fchmodat, d) SETS_OPEN(fchmod)
SETS(chown, 1) SETS(lchown, 0) SETS_AT(fchownat, e) SETS_OPEN(fchown)
SETS(utime, 1) SETS(utimes, 1) SETS(lutimes, 0) SETS_AT(utimensat, d) SETS_AT(futimesat, 0)
SETS_OPEN(futimes) SETS_OPEN(futimens)
SETS(setxattr, 1) SETS(lsetxattr, 0) SETS_OPEN(fsetxattr)
SETS(removexattr, 1) SETS(lremovexattr, 0) SETS_OPEN(fremovexattr)
