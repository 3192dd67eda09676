/* Tells whether a call of a saved link would change something outside its folder.

   LINKDET_CONFINE holds one rule in each line: a letter of `enum rule`, then a path.
   confinement.py writes it. */
#include "control.h"

#include <signal.h>
#include <sys/stat.h>

enum { MOST_LINKS = 40 };

const char *confinement;

static const char *next_line(const char *line) {
  while (*line && *line++ != '\n') {}
  return line;
}

/* If `path` starts with the path in this line, what is left of it. Otherwise 0. */
static const char *rest_after(const char *line, const char *path) {
  for (line++; *line && *line != '\n'; line++, path++)
    if (*line != *path) return 0;
  return path;
}

const char *under_rule(enum rule rule, const char *path) {
  const char *shortest = 0;
  for (const char *line = confinement; *line; line = next_line(line)) {
    const char *rest = *line == (char)rule ? rest_after(line, path) : 0;
    if (rest && (!shortest || rest > shortest)) shortest = rest;
  }
  return shortest;
}

char *rule_path(enum rule rule, char *path) {
  for (const char *line = confinement; *line; line = next_line(line)) {
    if (*line != (char)rule) continue;
    while (*++line && *line != '\n') *path++ = *line;
    *path = 0;
    return path;
  }
  return 0;
}

mode_t type_at(const char *path) {
  struct stat status = {0};
  KERNEL(newfstatat, AT_FDCWD, path, &status, AT_SYMLINK_NOFOLLOW);
  return status.st_mode & S_IFMT;
}

static int is_same(const char *one, const char *other) {
  while (*one && *one == *other) one++, other++;
  return *one == *other;
}

/* Whether a link in /proc leads to a pipe or a deleted file, which has no path to follow. */
static int is_nameless(const char *link, const char *target, long size) {
  if (!is_under(link, "/proc") || is_same(link, "/proc/self") || is_same(link, "/proc/thread-self"))
    return 0;
  return *target != '/' || (size > 10 && is_same(target + size - 10, " (deleted)"));
}

/* Resolves the path `rest` into `place` as the kernel would, but through missing folders too. */
static int walk(pid_t thread, char *rest, int follows, char *place, viewer *view) {
  char *end = place, target[2 * PATH_MAX], *name = rest;
  for (int links = 0;;) {
    while (*name == '/') name++;
    if (!*name && end == place) append(place, "/");
    if (!*name) return 1;
    char *start = end;
    for (*end++ = '/'; *name && *name != '/' && end < place + PATH_MAX - 1;) *end++ = *name++;
    *end = 0;
    if (*name && *name != '/') return 0;
    if (is_same(start, "/.") || is_same(start, "/..")) {
      int climbs = start[2];
      for (end = start; climbs && end > place && *--end != '/';) {}
      *end = 0;
      continue;
    }
    if (thread && (is_same(place, "/proc/self") || is_same(place, "/proc/thread-self")))
      end = append_number(start + 1, thread);
    if (!*name && !follows) continue;
    long size = KERNEL(readlinkat, AT_FDCWD, view ? view(place) : place, target, PATH_MAX - 1);
    if (size <= 0) continue;
    target[size] = 0;
    if (is_nameless(place, target, size) && !*name) continue;
    char *whole = target + size;
    while (*name && whole < target + sizeof target - 1) *whole++ = *name++;
    *whole = 0;
    if (*name || ++links > MOST_LINKS) return 0;
    append(rest, target);
    name = rest;
    end = *target == '/' ? place : start;
    *end = 0;
  }
}

int locate(pid_t thread, int folder, uint64_t name, int follows, char *place, viewer *view) {
  char rest[2 * PATH_MAX];
  spell_path(rest, thread, folder, name);
  return walk(thread, rest, follows || !name || !byte_at(thread, name), place, view);
}

static int is_writable(const char *place, enum use use, mode_t type) {
  if (under_rule(WRITABLE, place)) return 1;
  /* Other programs have such names too, as ld.gold has beside ld, so executables are protected. */
  if (under_rule(LINKERS_OWN, place)) return type != S_IFREG || KERNEL(faccessat, AT_FDCWD, place, X_OK);
  if (is_under(place, "/proc")) return place[5] && place[6] >= '0' && place[6] <= '9';
  return use == OPENS_TO_WRITE && type == S_IFCHR;
}

int changes_outside(const char *place, enum use use) {
  mode_t type = type_at(place);
  if (use == LOOKS || is_writable(place, use, type)) return 0;
  /* Making a folder that exists, or altering a file that does not, fails and changes nothing. */
  if (use == MAKES_FOLDER) return !type;
  return type || (use != ALTERS && use != SHARES);
}

enum use use_of_open(int flags) {
  int writes = (flags & O_ACCMODE) != O_RDONLY || flags & (O_CREAT | O_TRUNC);
  return writes && !(flags & O_PATH) ? OPENS_TO_WRITE : LOOKS;
}

int open_follows(int flags) { return !(flags & O_NOFOLLOW || (flags & O_CREAT && flags & O_EXCL)); }

void stop_link(pid_t thread) {
  char mark[PATH_MAX];
  if (rule_path(STOP_MARK, mark)) KERNEL(mkdirat, AT_FDCWD, mark, 0700);
  if (!thread) thread = KERNEL(getpid);
  KERNEL(kill, thread, SIGKILL);
}
