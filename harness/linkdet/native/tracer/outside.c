/* Gives a saved link stand-ins for the files outside its folder that it changes.

   A stand-in lies at the file's old path, below one of two folders. OUTPUTS is part of the stage,
   so what lands there is compared, and is gone before the next link. STATE is for the linker's own
   counters, logs and caches, and lasts from link to link. */
#include "tracer.h"

#include <sys/sendfile.h>
#include <sys/stat.h>

int redirects, has_left_folder;

static char outputs[PATH_MAX], state[PATH_MAX];

void prepare_redirects(void) {
#ifdef OWN_ARCHITECTURE
  redirects = confinement && rule_path(OUTPUTS, outputs) && rule_path(STATE, state);
#endif
  has_left_folder = redirects && type_at(state);
}

/* Joins two paths. The result lasts until the next call. */
static char *below(const char *folder, const char *place) {
  static char path[2 * PATH_MAX];
  snprintf(path, sizeof path, "%s%s", folder, place);
  return path;
}

/* A real folder stays in view, since a stand-in for it holds only what has changed. */
const char *viewed(const char *place) {
  if (!has_left_folder || under_rule(WRITABLE, place)) return place;
  const char *folders[] = {outputs, state};
  for (int at = 0; at < 2; at++) {
    const char *path = below(folders[at], place);
    mode_t type = type_at(path);
    if (type && !(type == S_IFDIR && type_at(place) == S_IFDIR)) return path;
  }
  return place;
}

/* Whether the nearest folder above `place` is one that the linker made for its state. */
static int is_in_state_folder(const char *place) {
  char above[PATH_MAX];
  snprintf(above, sizeof above, "%s", place);
  for (char *end; (end = strrchr(above, '/')) > above;) {
    *end = 0;
    if (type_at(above)) break;
    if (type_at(below(state, above))) return 1;
  }
  return 0;
}

/* Whether a file is one that the linker keeps for itself. What the case names is always an output. */
static int is_state(const char *place, enum use use, int flags) {
  if (use == SHARES) return 1; /* the new name needs the content */
  if (under_rule(NAMED, place)) return 0;
  const char *name = under_rule(STATE_IN, place);
  int builds_on_old = flags != -1 && !(flags & (O_TRUNC | O_EXCL)) &&
                      (flags & O_APPEND || (flags & O_ACCMODE) == O_RDWR);
  return builds_on_old || (name && !strchr(name, '/')) || is_in_state_folder(place);
}

static void make_folders_above(char *path) {
  for (char *end = path; (end = strchr(end + 1, '/')); *end = '/') {
    *end = 0;
    mkdir(path, 0755);
  }
}

/* An output starts empty: it may be published, and the old file is not ours to show. */
static void make_stand_in(const char *path, const char *place, int with_content) {
  if (type_at(place) == S_IFDIR) {
    mkdir(path, 0755);
    return;
  }
  int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
  int old = with_content && type_at(place) == S_IFREG ? open(place, O_RDONLY | O_CLOEXEC) : -1;
  while (sendfile(file, old, 0, 1 << 30) > 0) {}
  close(file), close(old);
}

const char *redirected(const char *place, enum use use, int flags) {
  const char *seen = viewed(place);
  if (seen != place) return seen;
  if (!changes_outside(place, use)) return 0;
  has_left_folder = 1;
  mkdir(state, 0700);
  int lasts = is_state(place, use, flags);
  char *path = below(lasts ? state : outputs, place);
  make_folders_above(path);
  int needs_old = flags == -1 ? use == ALTERS || use == SHARES : !(flags & O_CREAT && flags & O_EXCL);
  if (needs_old && type_at(place)) make_stand_in(path, place, lasts);
  return path;
}
