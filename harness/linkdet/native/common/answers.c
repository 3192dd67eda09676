/* Gives the answers of another machine to the calls that fill a record or tell an id.

   A request of 1 or 2 chooses one of two machines. Every call that tells a fact tells the same. */
#include "control.h"

#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

/* Where a number lies in a record. The status of a file has a second layout, that of statx, which
   not every C library declares. */
struct field {
  short offset, size, statx_offset, statx_size;
};
#define IN(record, member) offsetof(struct record, member), sizeof ((struct record *)0)->member
#define STATUS(member, ...) {IN(stat, member), __VA_ARGS__}
#define INODE STATUS(st_ino, 32, 8)
#define MODE STATUS(st_mode, 28, 2)
#define MODIFIED STATUS(st_mtim.tv_sec, 112, 8)

/* The kinds of record that a change applies to. An OLD_FILE was there before the link: what the
   link has written stays as the link made it. NO_INPUT is an old folder or the linker itself,
   whose times the condition `mtime` does not vary. */
enum record { ANY_FILE = 1, OLD_FILE = 2, STREAM = 4, NO_INPUT = 8, FOLDER = 16, SYSTEM = 32, DISK = 64 };
enum how { SET, ADD, FLIP, CLEAR, EIGHTHS, OTHER_USER, OTHER_GROUP };

#define MEMORY(member) {&request.memory, SYSTEM, {IN(sysinfo, member), 0, 0}, EIGHTHS, MEMORY_EIGHTHS}
#define LOAD(member, ...) {&request.load, SYSTEM, {IN(sysinfo, member), 0, 0}, ADD, __VA_ARGS__}
#define FILE_SYSTEM(member, how, ...) \
  {&request.file_system, DISK, {IN(statfs, member), 0, 0}, how, {__VA_ARGS__}}
#define EARLIER(record, ...) {&request.file_times, record, __VA_ARGS__, ADD, {-90061, -40000003}}
enum { BTRFS = 0x9123683e, XFS = 0x58465342, NO_ACCESS_TIMES = 0x400, PSEUDO_TERMINALS = 136, BOTH_STREAMS = 1 };

static const struct change {
  const long *request;
  enum record record;
  struct field field;
  enum how how;
  long operands[2];
} changes[] = {
    {&request.user_id, ANY_FILE, STATUS(st_uid, 20, 4), OTHER_USER, {0}},
    {&request.user_id, ANY_FILE, STATUS(st_gid, 24, 4), OTHER_GROUP, {0}},
    {&request.inodes, ANY_FILE, INODE, FLIP, {INODE_FLIP, INODE_FLIP}},
    {&request.device, ANY_FILE, STATUS(st_dev, 140, 4), FLIP, {0x35, 0x4a}},
    {&request.blocks, ANY_FILE, STATUS(st_blksize, 4, 4), SET, {16 << 10, 64 << 10}},
    {&request.blocks, OLD_FILE, STATUS(st_blocks, 48, 8), ADD, {32, 128}},
    {&request.blocks, DISK, {IN(statfs, f_bsize), 0, 0}, SET, {16 << 10, 64 << 10}},
    {&request.blocks, DISK, {IN(statfs, f_frsize), 0, 0}, SET, {16 << 10, 64 << 10}},
    {&request.links, OLD_FILE, STATUS(st_nlink, 16, 4), ADD, {1, 6}},
    {&request.permissions, OLD_FILE, MODE, FLIP, {S_IWGRP | S_IROTH, 0}},
    {&request.permissions, OLD_FILE, MODE, CLEAR, {0, S_IWUSR | S_IWGRP | S_IWOTH}},
    EARLIER(NO_INPUT, MODIFIED),
    EARLIER(OLD_FILE, STATUS(st_atim.tv_sec, 64, 8)),
    EARLIER(OLD_FILE, STATUS(st_ctim.tv_sec, 96, 8)),
    EARLIER(OLD_FILE, {0, 0, 80, 8}), /* its birth */
    {&request.file_system, FOLDER, STATUS(st_nlink, 16, 4), SET, {1, 1}},
    {&request.file_system, FOLDER, STATUS(st_size, 40, 8), ADD, {58, 8192}},
    FILE_SYSTEM(f_type, SET, BTRFS, XFS),
    FILE_SYSTEM(f_fsid, FLIP, 0x1234567, 0x7654321),
    FILE_SYSTEM(f_flags, FLIP, NO_ACCESS_TIMES, 0),
    FILE_SYSTEM(f_blocks, EIGHTHS, 16, 80),
    FILE_SYSTEM(f_bfree, EIGHTHS, 16, 80),
    FILE_SYSTEM(f_bavail, EIGHTHS, 16, 80),
    FILE_SYSTEM(f_files, EIGHTHS, 16, 80),
    FILE_SYSTEM(f_ffree, EIGHTHS, 16, 80),
    {&request.device, ANY_FILE, {0, 0, 144, 8}, ADD, {100, 200}}, /* its mount */
    MEMORY(totalram), MEMORY(freeram), MEMORY(sharedram), MEMORY(bufferram),
    MEMORY(totalswap), MEMORY(freeswap),
    LOAD(uptime, UPTIME_ADDED), LOAD(procs, {111, 999}),
    LOAD(loads[0], LOAD_ADDED), LOAD(loads[1], LOAD_ADDED), LOAD(loads[2], LOAD_ADDED),
    {&request.terminal, STREAM, MODE, SET, {S_IFCHR | 0620, S_IFCHR | 0620}},
    {&request.terminal, STREAM, STATUS(st_rdev, 128, 8), SET, {0, 0}},
    {&request.terminal, STREAM, {offsetof(struct stat, st_rdev) + 1, 1, 128, 4}, SET,
     {PSEUDO_TERMINALS, PSEUDO_TERMINALS}},
};

/* Every system has an entry for these two, so a linker can look them up. */
enum { NOBODY = 65534, DAEMON = 1 };

static uint32_t other_id(uint32_t id) { return id == NOBODY ? DAEMON : NOBODY; }

static uint64_t changed(const struct change *change, uint64_t value) {
  uint64_t operand = change->operands[*change->request == 2];
  switch (change->how) {
  case SET: return operand;
  case ADD: return value + operand;
  case FLIP: return value ^ operand;
  case CLEAR: return value & ~operand;
  case EIGHTHS: return value / 8 * operand;
  /* The other user owns the true user's files. */
  case OTHER_USER: return value == (uint64_t)KERNEL(geteuid) ? other_id(value) : value;
  default: return value == (uint64_t)KERNEL(getegid) ? other_id(value) : value;
  }
}

static struct field within(const struct call *call, struct field field) {
  return call->number == SYS_statx ? (struct field){field.statx_offset, field.statx_size, 0, 0} : field;
}

static uint64_t number_at(const struct call *call, uint64_t record, struct field field) {
  uint64_t value = 0;
  field = within(call, field);
  for (int at = 0; at < field.size; at++)
    ((char *)&value)[at] = byte_at(call->thread, record + field.offset + at);
  return value;
}

static void change_record(const struct call *call, uint64_t record, int kinds) {
  for (const struct change *each = changes; each < changes + LENGTH(changes); each++) {
    if (!*each->request || !(each->record & kinds)) continue;
    uint64_t value = changed(each, number_at(call, record, each->field));
    struct field field = within(call, each->field);
    poke(call->thread, record + field.offset, &value, field.size);
  }
}

static uint64_t inode_at(const char *path) {
  struct stat status = {0};
  KERNEL(newfstatat, AT_FDCWD, path, &status);
  return status.st_ino;
}

static uint64_t inode_of_open(pid_t thread, int file) {
  char link[64 + PATH_MAX];
  spell_path(link, thread, file, 0);
  return inode_at(link);
}

static uint64_t inode_of_program(pid_t thread) {
  char link[32], *end = append(link, "/proc/");
  append(thread ? append_number(end, thread) : append(end, "self"), "/exe");
  return inode_at(link);
}

static int is_stream(uint64_t inode) {
  return inode && (inode == effects->streams[0] || inode == effects->streams[1]);
}

int is_shown_terminal(pid_t thread, int file) {
  if (!request.terminal) return 0;
  uint64_t inode = inode_of_open(thread, file);
  /* Standard input is /dev/null, which is no terminal under any other number. */
  return is_stream(inode) || (file == STDIN_FILENO && inode == inode_at("/dev/null"));
}

void prepare_answers(void) {
  if (effects->first_moment || !(changes_file_status() || request.descriptors)) return;
  effects->first_moment = true_time(CLOCK_REALTIME_COARSE);
  effects->streams[0] = inode_of_open(0, STDERR_FILENO);
  if (request.terminal == BOTH_STREAMS) effects->streams[1] = inode_of_open(0, STDOUT_FILENO);
  /* Takes the lowest descriptors, as a parent such as make does when it leaves its own open. */
  for (int count = 0; count < 3 * request.descriptors; count++) KERNEL(openat, AT_FDCWD, "/dev/null");
}

int changes_file_status(void) {
  return request.user_id || request.inodes || request.device || request.blocks || request.links ||
         request.permissions || request.file_times || request.file_system || request.terminal;
}

static void show_file_status(const struct call *call, uint64_t record) {
  uint64_t mode = number_at(call, record, (struct field)MODE);
  int64_t seconds = number_at(call, record, (struct field)MODIFIED), first = effects->first_moment;
  int64_t rest = number_at(call, record, (struct field)STATUS(st_mtim.tv_nsec, 120, 4));
  uint64_t inode = number_at(call, record, (struct field)INODE);
  int is_old = seconds == first / SECOND ? rest < first % SECOND : seconds < first / SECOND, kinds = ANY_FILE;
  if (is_old && S_ISREG(mode)) kinds |= OLD_FILE;
  if (is_old && request.file_times && (S_ISDIR(mode) || inode == inode_of_program(call->thread))) kinds |= NO_INPUT;
  if (S_ISDIR(mode)) kinds |= FOLDER;
  else if (is_stream(inode)) kinds |= STREAM;
  change_record(call, record, kinds);
}

static void show_terminal(struct call *call) {
  /* The kernel's termios, which has a longer form with the speeds. */
  enum { LONG_FORM = 0x802c542a };
  static const uint32_t settings[11] = {0x500, 0x5, 0xbf, 0x8a3b, [9] = 38400, 38400};
  uint32_t question = call->arguments[1];
  if (question != TCGETS && question != LONG_FORM && question != TIOCGWINSZ) return;
  if (!is_shown_terminal(call->thread, call->arguments[0])) return;
  if (question == TIOCGWINSZ) poke(call->thread, call->arguments[2], (uint16_t[4]){43, 132}, 8);
  else poke(call->thread, call->arguments[2], settings, question == TCGETS ? 36 : 44);
  call->result = 0;
}

static void show_names(const struct call *call) {
  const struct {
    long request, offset;
    const char *text;
  } names[] = {{request.host_name, offsetof(struct utsname, nodename), OTHER_HOST},
               {request.host_name, offsetof(struct utsname, domainname), OTHER_DOMAIN},
               {request.kernel, offsetof(struct utsname, release), OTHER_RELEASE},
               {request.kernel, offsetof(struct utsname, version), OTHER_BUILD}};
  for (size_t at = 0; at < LENGTH(names); at++) {
    char text[sizeof((struct utsname *)0)->release] = "";
    append(text, names[at].text);
    if (names[at].request) poke(call->thread, call->arguments[0] + names[at].offset, text, sizeof text);
  }
}

static void show_ids(const struct call *call, uint32_t own) {
  for (int at = 0; at < 3; at++) poke(call->thread, call->arguments[at], &(uint32_t){other_id(own)}, 4);
}

/* Shows the hard limit halfway down to the soft one, which stays real. */
static void show_hard_limit(const struct call *call, uint64_t limits) {
  if (!request.hard_limits || !limits) return;
  uint64_t soft = peek(call->thread, limits), hard = peek(call->thread, limits + 8), most = 1ul << 40;
  if (soft >= most) return;
  hard = soft + ((hard < most ? hard : most) - soft) / 2;
  poke(call->thread, limits + 8, &hard, sizeof hard);
}

int has_other_answer(const struct call *call) {
  static const short numbers[] = {SYS_uname, SYS_sysinfo, SYS_getrlimit, SYS_prlimit64, SYS_statfs, SYS_fstatfs,
                                  SYS_getuid, SYS_geteuid, SYS_getresuid, SYS_getgid, SYS_getegid,
                                  SYS_getresgid, SYS_ioctl, SYS_getdents64, -1};
  return is_listed(call->number, numbers) || file_status_of(call).record || open_flags(call) >= 0;
}

void show_answer(struct call *call) {
  if (call->number == SYS_ioctl) show_terminal(call);
  if (call->result < 0) return;
  uint64_t status = file_status_of(call).record, disk = call->arguments[1];
  if (status && changes_file_status()) show_file_status(call, status);
  switch (call->number) {
  case SYS_uname: show_names(call); break;
  case SYS_sysinfo: change_record(call, call->arguments[0], SYSTEM); break;
  case SYS_getrlimit: show_hard_limit(call, call->arguments[1]); break;
  case SYS_prlimit64: show_hard_limit(call, call->arguments[3]); break;
  case SYS_statfs:
  case SYS_fstatfs:
    /* /proc and other virtual file systems have no blocks, and are the same everywhere. */
    if (peek(call->thread, disk + offsetof(struct statfs, f_blocks))) change_record(call, disk, DISK);
    break;
  case SYS_getuid:
  case SYS_geteuid:
  case SYS_getgid:
  case SYS_getegid:
    if (request.user_id) call->result = other_id(call->result);
    break;
  case SYS_getresuid:
  case SYS_getresgid:
    if (request.user_id) show_ids(call, call->number == SYS_getresuid ? KERNEL(geteuid) : KERNEL(getegid));
    break;
  }
}
