/* Lists folders backwards, and with the inode numbers that are shown. */
#include "control.h"

/* The start of the kernel's linux_dirent64. */
struct __attribute__((may_alias)) entry {
  uint64_t inode, next;
  uint16_t size;
};

static const struct entry *entry_at(const long *words, long offset) {
  return (const struct entry *)&words[offset / sizeof *words];
}

/* Changes the whole entries within `size` bytes, and returns the bytes that those take. */
__attribute__((noinline)) static long show_entries(pid_t thread, uint64_t address, long size) {
  long words[LISTING_BYTES / sizeof(long) + sizeof(struct entry)] = {0}, end = 0;
  for (long at = 0; at < size; at += sizeof *words)
    words[at / sizeof *words] = peek(thread, address + at);
  while (entry_at(words, end)->size && end + entry_at(words, end)->size <= size)
    end += entry_at(words, end)->size;
  for (long at = 0; at < end; at += entry_at(words, at)->size) {
    const struct entry *entry = entry_at(words, at);
    uint64_t place = address + (request.entries ? end - at - entry->size : at);
    uint64_t inode = entry->inode ^ (request.inodes ? INODE_FLIP : 0);
    poke(thread, place, entry, entry->size);
    poke(thread, place, &inode, sizeof inode);
  }
  return end;
}

void show_listing(const struct call *call) {
  for (long done = 0, part = 1; part && done < call->result; done += part) {
    long size = call->result - done < LISTING_BYTES ? call->result - done : LISTING_BYTES;
    part = show_entries(call->thread, call->arguments[1] + done, size);
  }
}
