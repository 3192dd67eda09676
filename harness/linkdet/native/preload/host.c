/* The functions that tell the host's name, the user's id and the program's own path. */
#include "preload.h"

WRAP_AS(uname, uname, a)
WRAP_AS(getresuid, getresuid, a, b, c) WRAP_AS(getresgid, getresgid, a, b, c)
WRAP_AS(readlinkat, readlinkat, a, b, c, d) WRAP_AS(__readlinkat_chk, readlinkat, a, b, c, d)

/* jemalloc reads a link while it starts, when dlsym may not allocate yet. */
WRAP(readlink) {
  (void)d, (void)e, (void)f;
  long size = finished(&CALL(SYS_readlinkat, KERNEL(readlinkat, AT_FDCWD, a, b, c), AT_FDCWD, a, b, c));
  return with_errno(size);
}
WRAP_AS(__readlink_chk, readlinkat, AT_FDCWD, a, b, c)

static int is_own_program(const char *path) {
  const char *root = OTHER_ROOT "/";
  if (has_text_at(0, (long)path, OWN_PROGRAM)) return 1;
  while (*root && *root == *path) root++, path++;
  return !*root;
}

/* Resolving the path that readlink showed would undo the change. */
static long resolved(long path, long buffer) {
  need_request();
  if (!request.own_path || !path || !is_own_program((char *)path))
    return (long)REAL(realpath)((char *)path, (char *)buffer);
  char shown[sizeof OTHER_ROOT + PATH_MAX] = OTHER_ROOT;
  if (!REAL(realpath)((char *)path, shown + sizeof OTHER_ROOT - 1)) return 0;
  if (!buffer) return (long)REAL(strdup)(shown);
  shown[PATH_MAX - 1] = 0;
  return (long)REAL(strcpy)((char *)buffer, shown);
}

#define RESOLVES(name, buffer)                   \
  WRAP(name) {                                   \
    (void)b, (void)c, (void)d, (void)e, (void)f; \
    return resolved(a, buffer);                  \
  }

RESOLVES(realpath, b) RESOLVES(__realpath_chk, b) RESOLVES(canonicalize_file_name, 0)

/* Allocators ask while they start, when dlsym may not allocate yet. */
#define TELLS_ID(type, name) \
  type name(void) { return finished(&CALL(SYS_##name, KERNEL(name), 0)); }

TELLS_ID(uid_t, getuid) TELLS_ID(uid_t, geteuid) TELLS_ID(gid_t, getgid) TELLS_ID(gid_t, getegid)

static int with_shown_name(int error, long name, long size) {
  need_request(), note_name("uname", NO_DETAIL);
  if (!error && request.host_name && size >= (long)sizeof OTHER_HOST)
    poke(0, name, OTHER_HOST, sizeof OTHER_HOST);
  return error;
}

WRAP(gethostname) { return with_shown_name(PASS_ON(gethostname), a, b); }
WRAP(__gethostname_chk) { return with_shown_name(PASS_ON(__gethostname_chk), a, b); }
