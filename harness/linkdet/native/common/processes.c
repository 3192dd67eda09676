/* Notices processes of the linker that run side by side, and counts them as threads.

   That is so for two children at once, and for a parent that shares memory with its child or uses
   a file before it waits. A wrapper does none of these, nor a linker that forks only to end sooner. */
#include "control.h"

/* The parents that have not waited since they forked. */
static struct parent {
  pid_t thread;
  int has_forked;
  long writes;
} parents[64];

static struct parent *parent_of(pid_t thread) { return &parents[thread % 64]; }

struct reader {
  long file, at, size;
  char bytes[1024];
};

/* Opens one of the thread's files in /proc. */
static void open_about(struct reader *reader, pid_t thread, const char *name) {
  char path[64], *end = append(path, "/proc/");
  if (thread) end = append_number(append(append_number(end, thread), "/task/"), thread);
  else end = append(end, "thread-self");
  append(append(end, "/"), name);
  reader->file = KERNEL(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
  reader->at = reader->size = 0;
}

/* Returns 0 at the end, and closes the file then. */
static char next_byte(struct reader *reader) {
  if (reader->at == reader->size && reader->file >= 0)
    reader->at = 0, reader->size = KERNEL(read, reader->file, reader->bytes, sizeof reader->bytes);
  if (reader->size > 0) return reader->bytes[reader->at++];
  if (reader->file >= 0) KERNEL(close, reader->file);
  reader->file = -1;
  return 0;
}

/* Reads up to the next byte that is no digit, and past it. */
static uint64_t next_number(struct reader *reader, int base) {
  for (uint64_t number = 0;;) {
    char byte = next_byte(reader);
    int digit = byte >= '0' && byte <= '9' ? byte - '0' : byte >= 'a' ? byte - 'a' + 10 : base;
    if (digit >= base) return number;
    number = number * base + digit;
  }
}

static void skip_past(struct reader *reader, char last) {
  for (char byte; (byte = next_byte(reader)) && byte != last;) continue;
}

static int is_compiler(pid_t child) {
  struct reader reader;
  open_about(&reader, child, "comm");
  const char *name = COMPILER_ENTRY;
  while (*name && next_byte(&reader) == *name) name++;
  skip_past(&reader, 0);
  return !*name;
}

/* A child counts until it has been waited for, so the answer does not depend on who is faster. */
static int count_children(pid_t thread) {
  struct reader reader;
  int count = 0;
  open_about(&reader, thread, "children");
  for (pid_t child; (child = next_number(&reader, 10));) count += !is_compiler(child);
  return count;
}

/* From /proc, since the preload library does not see the writes that stdio makes. */
static long count_writes(pid_t thread) {
  struct reader reader;
  open_about(&reader, thread, "io");
  for (int field = 0; field < 4; field++) skip_past(&reader, ' ');
  long count = next_number(&reader, 10);
  skip_past(&reader, 0);
  return count;
}

static int shares_memory(pid_t thread) {
  struct reader reader;
  int shares = 0;
  open_about(&reader, thread, "maps");
  for (uint64_t start; (start = next_number(&reader, 16)); skip_past(&reader, '\n')) {
    char rights[4];
    next_number(&reader, 16);
    for (int at = 0; at < 4; at++) rights[at] = next_byte(&reader);
    shares |= rights[1] == 'w' && rights[3] == 's' && start != (uint64_t)effects;
  }
  return shares;
}

void after_fork(pid_t thread, int copies_memory) {
  if (effects->threads) return;
  if (count_children(thread) > 1 || (copies_memory && shares_memory(thread))) COUNT(threads);
  else *parent_of(thread) = (struct parent){thread, 1, count_writes(thread)};
}

/* Whether the thread has forked since this was last asked. */
static int take_fork(pid_t thread) {
  struct parent *parent = parent_of(thread);
  if (!parent->has_forked || parent->thread != thread || effects->threads) return 0;
  parent->has_forked = 0;
  return 1;
}

void before_wait(pid_t thread) {
  if (effects->threads) return;
  int has_written = take_fork(thread) && count_writes(thread) != parent_of(thread)->writes;
  if (count_children(thread) > !has_written) COUNT(threads);
}

void after_using_file(pid_t thread) {
  if (take_fork(thread) && count_children(thread)) COUNT(threads);
}
