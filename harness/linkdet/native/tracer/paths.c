/* The system calls that take a path, and how a saved link's are pointed at other files. */
#include "tracer.h"

/* What the table has in place of an argument's index. */
enum { NONE = -1, ALWAYS = -2, NEVER = -3, IF_ASKED = -4 };

static const struct path_call {
  int number, folder, name;
  enum use use;
  /* When a symbolic link at the end is followed. Otherwise, the argument with the AT_ flags. */
  int follows;
} calls[] = {
#ifdef SYS_open
    {SYS_open, NONE, 0, OPENS_TO_WRITE, ALWAYS}, {SYS_creat, NONE, 0, OPENS_TO_WRITE, ALWAYS},
    {SYS_mkdir, NONE, 0, MAKES_FOLDER, NEVER},   {SYS_mknod, NONE, 0, MAKES, NEVER},
    {SYS_rename, NONE, 0, ALTERS, NEVER},        {SYS_rename, NONE, 1, MAKES, NEVER},
    {SYS_link, NONE, 0, SHARES, NEVER},          {SYS_link, NONE, 1, MAKES, NEVER},
    {SYS_unlink, NONE, 0, ALTERS, NEVER},        {SYS_rmdir, NONE, 0, ALTERS, NEVER},
    {SYS_symlink, NONE, 1, MAKES, NEVER},        {SYS_chmod, NONE, 0, ALTERS, ALWAYS},
    {SYS_chown, NONE, 0, ALTERS, ALWAYS},        {SYS_lchown, NONE, 0, ALTERS, NEVER},
    {SYS_utime, NONE, 0, ALTERS, ALWAYS},        {SYS_utimes, NONE, 0, ALTERS, ALWAYS},
    {SYS_futimesat, 0, 1, ALTERS, ALWAYS},       {SYS_access, NONE, 0, LOOKS, ALWAYS},
    {SYS_stat, NONE, 0, LOOKS, ALWAYS},          {SYS_lstat, NONE, 0, LOOKS, NEVER},
    {SYS_readlink, NONE, 0, LOOKS, NEVER},
#endif
#ifdef SYS_renameat
    {SYS_renameat, 0, 1, ALTERS, NEVER},         {SYS_renameat, 2, 3, MAKES, NEVER},
#endif
    {SYS_openat, 0, 1, OPENS_TO_WRITE, ALWAYS},  {SYS_openat2, 0, 1, OPENS_TO_WRITE, ALWAYS},
    {SYS_mkdirat, 0, 1, MAKES_FOLDER, NEVER},    {SYS_mknodat, 0, 1, MAKES, NEVER},
    {SYS_renameat2, 0, 1, ALTERS, NEVER},        {SYS_renameat2, 2, 3, MAKES, NEVER},
    {SYS_linkat, 0, 1, SHARES, IF_ASKED},        {SYS_linkat, 2, 3, MAKES, NEVER},
    {SYS_symlinkat, 1, 2, MAKES, NEVER},         {SYS_unlinkat, 0, 1, ALTERS, NEVER},
    {SYS_truncate, NONE, 0, ALTERS, ALWAYS},     {SYS_utimensat, 0, 1, ALTERS, 3},
    {SYS_fchmodat, 0, 1, ALTERS, ALWAYS},        {SYS_fchmodat2, 0, 1, ALTERS, 3},
    {SYS_fchmod, 0, NONE, ALTERS, ALWAYS},       {SYS_fchown, 0, NONE, ALTERS, ALWAYS},
    {SYS_fchownat, 0, 1, ALTERS, 4},             {SYS_setxattr, NONE, 0, ALTERS, ALWAYS},
    {SYS_lsetxattr, NONE, 0, ALTERS, NEVER},     {SYS_fsetxattr, 0, NONE, ALTERS, ALWAYS},
    {SYS_removexattr, NONE, 0, ALTERS, ALWAYS},  {SYS_lremovexattr, NONE, 0, ALTERS, NEVER},
    {SYS_fremovexattr, 0, NONE, ALTERS, ALWAYS}, {SYS_setxattrat, 0, 1, ALTERS, 2},
    {SYS_removexattrat, 0, 1, ALTERS, 2},        {SYS_newfstatat, 0, 1, LOOKS, 3},
    {SYS_statx, 0, 1, LOOKS, 2},                 {SYS_statfs, NONE, 0, LOOKS, ALWAYS},
    {SYS_faccessat, 0, 1, LOOKS, ALWAYS},        {SYS_faccessat2, 0, 1, LOOKS, 3},
    {SYS_readlinkat, 0, 1, LOOKS, NEVER},        {SYS_chdir, NONE, 0, LOOKS, ALWAYS},
    {SYS_execve, NONE, 0, LOOKS, ALWAYS},
};

#define FOR_EACH_CALL(each) \
  for (const struct path_call *each = calls; each < calls + LENGTH(calls); each++)

void trap_path_calls(void (*trap)(int call)) {
  FOR_EACH_CALL(each)
    if (redirects || (each->use != LOOKS && each->number != SYS_openat)) trap(each->number);
  if (redirects) trap(SYS_ptrace);
}

int is_path_call(long number) {
  FOR_EACH_CALL(each)
    if (each->number == number) return redirects || each->use != LOOKS;
  return 0;
}

static int follows(const struct path_call *row, const struct call *call) {
  if (row->follows == IF_ASKED) return call->arguments[4] & AT_SYMLINK_FOLLOW;
  if (row->follows < 0) return row->follows == ALWAYS;
  return !(call->arguments[row->follows] & AT_SYMLINK_NOFOLLOW);
}

/* The kernel gets the new path below the stack's red zone. Returns whether that worked. */
static int replace_path(struct task *task, int argument, const char *path, uint64_t *free_below) {
  size_t size = strlen(path) + 1;
  *free_below = (*free_below - size) & -16;
  poke(task->id, *free_below, path, size);
  if (!has_text_at(task->id, *free_below, path)) return 0;
  replace_argument(task, argument, *free_below);
  return 1;
}

void confine_call(struct task *task, const struct call *call, uint64_t stack_pointer) {
  uint64_t free_below = stack_pointer - RED_ZONE;
  int flags = open_flags(call);
  /* A process has one tracer at most, so this linker would fail because of us. */
  if (call->number == SYS_ptrace) stop_link(task->id);
  FOR_EACH_CALL(row) {
    if (row->number != call->number) continue;
    enum use use = flags == -1 ? row->use : use_of_open(flags);
    if (use == LOOKS && !has_left_folder) continue;
    uint64_t name = row->name == NONE ? 0 : call->arguments[row->name];
    int folder = row->folder == NONE ? AT_FDCWD : call->arguments[row->folder];
    int is_open_file = !name || !byte_at(task->id, name);
    if (is_open_file && (use == LOOKS || row->folder == NONE)) continue;
    char place[PATH_MAX];
    int last = flags == -1 ? follows(row, call) : open_follows(flags);
    if (!locate(task->id, folder, name, last, place, viewed)) {
      if (use != LOOKS) stop_link(task->id);
    } else if (!redirects) {
      if (changes_outside(place, use)) stop_link(task->id);
    } else if (!is_open_file) {
      const char *other = redirected(place, use, flags);
      if (other && !replace_path(task, row->name, other, &free_below)) stop_link(task->id);
    } else if (changes_outside(place, use)) {
      /* An open file cannot be swapped for another, so the call only seems to work. */
      replace_argument(task, row->folder, -1);
      task->only_seems_to_work = 1;
    }
  }
}
