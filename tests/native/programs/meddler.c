/* GNU ld, with an option that no list knows: --meddle=WHEN,FOLDER changes that folder in every way
   there is. It fails if a change seems not to have worked. WHEN is "always", "threads", or "differs"
   for one file that tells whether there were threads. A map tells that too. "traces" only uses ptrace. */
#define _GNU_SOURCE
#include <assert.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static void put(const char *path, const char *mode, int number) {
  FILE *file = fopen(path, mode);
  if (!file) perror(path), exit(1);
  assert(fprintf(file, "%d\n", number) > 0 && !fclose(file));
}

static void meddle(const char *folder) {
  char path[4096], name[] = "/tmp/meddler-XXXXXX";
  int here = open(".", O_PATH), there = open(folder, O_RDONLY);
  struct stat status;
  snprintf(path, sizeof path, "%s/written", folder);
  assert(!symlink(path, "way-out"));
  assert(!fchdir(there));
  assert(!chmod("mode", 0700) && !utimes("time", 0));
  assert(!fchmod(open("open", O_RDONLY), 0700));
  assert(!truncate("cut", 1) && !unlink("removed") && !rmdir("empty"));
  assert(!rename("moved", "replaced") && !symlink(path, "pointer"));
  put("pointer", "w", 1), put("appended", "a", 2);
  assert(!mkdir("new", 0777) && !chdir("new"));
  put("../new/file", "w", 3);
  snprintf(path, sizeof path, "%s/new/file", folder);
  assert(!stat(path, &status) && status.st_size == 2);
  assert(!fchdir(here) && !linkat(there, "shared", AT_FDCWD, "hard", 0));
  put("hard", "w", 4), put("way-out", "w", 5), put("/dev/null", "w", 6), put("/dev/stdout", "w", 7);
  assert(tmpfile() && mkstemp(name) >= 0 && !access(name, W_OK) && !unlink(name));
  assert(shm_open(name + 4, O_RDWR | O_CREAT, 0600) >= 0 && !shm_unlink(name + 4));
}

int main(int count, char **words) {
  char **rest = calloc(count + 1, sizeof *rest), when[16] = "", folder[4000];
  int kept = 0, threads = 1, status;
  rest[kept++] = LINKER;
  for (int at = 1; at < count; at++) {
    if (!strcmp(words[at], "--version")) return puts("planted 1.0") < 0;
    if (sscanf(words[at], "-Map=%3990[^,]", folder)) strcpy(when, "map");
    if (!sscanf(words[at], "--meddle=%15[a-z],%3990[^,]", when, folder) &&
        !sscanf(words[at], "--threads=%d", &threads))
      rest[kept++] = words[at];
  }
  if (!strcmp(when, "traces")) {
    if (!fork()) _exit(!!ptrace(PTRACE_TRACEME, 0, 0, 0));
    if (wait(&status) < 0 || status) return 1;
  }
  if (!fork()) _exit(execv(LINKER, rest));
  if (wait(&status) < 0 || status) return 1;
  if (!strcmp(when, "always") || (!strcmp(when, "threads") && threads > 1)) meddle(folder);
  if (!strcmp(when, "differs")) put(strcat(folder, "/written"), "w", threads > 1);
  if (!strcmp(when, "map")) put(folder, "a", threads > 1);
  return 0;
}
