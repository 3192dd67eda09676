/* Each case makes the file "made" in the working directory, in its own way. */
#include "cases.h"

static int unnamed(void) {
  char link[32];
  sprintf(link, "/proc/self/fd/%d", open(".", O_TMPFILE | O_WRONLY, 0666));
  return linkat(AT_FDCWD, link, AT_FDCWD, "made", AT_SYMLINK_FOLLOW);
}

int main(int count, char **words) {
  const char *chosen = words[count - 1];
  int parent = open("sub", O_RDONLY | O_DIRECTORY);
  char name[] = "madeXXXXXX";
  CASE(open) return open("made", O_WRONLY | O_CREAT, 0666) < 0;
  CASE(open64) return open64("made", O_RDWR | O_CREAT | O_TRUNC, 0666) < 0;
  CASE(open_new_for_update) return open("made", O_RDWR | O_CREAT, 0666) < 0;
  CASE(openat) return openat(parent, "../made", O_RDWR | O_CREAT | O_EXCL, 0666) < 0;
  CASE(creat) return creat("made", 0666) < 0;
  CASE(fopen) return !fopen("made", "w+");
  CASE(fopen64) return !fopen64("made", "wb");
  CASE(freopen) return !freopen("made", "w", stdout);
  CASE(mkstemp) return mkstemp(name) < 0;
  CASE(mkostemps) return mkostemps(name, 0, O_CLOEXEC) < 0;
  CASE(syscall) return syscall(SYS_openat, AT_FDCWD, "made", O_WRONLY | O_CREAT, 0666) < 0;
  CASE(rename) return rename("old", "made");
  CASE(renameat) return renameat(AT_FDCWD, "old", parent, "../made");
  CASE(renameat2) return renameat2(AT_FDCWD, "old", parent, "../made", RENAME_NOREPLACE);
  CASE(link) return link("old", "made");
  CASE(linkat) return unnamed();
  CASE(symlink) return symlink("old", "made");
  CASE(symlinkat) return symlinkat("nothing", parent, "../made");
  CASE(after_chdir) return chdir("sub") || creat("../made", 0666) < 0;
  return 2;
}
