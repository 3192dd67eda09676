/* Reads folders in place of the C library, whose own system calls no wrapper sees. */
#include "preload.h"

#include <dirent.h>

/* A folder that is opened while all of these are in use stays with the C library. */
static struct listing {
  long folder, at, size;
  char bytes[LISTING_BYTES];
} listings[16];

#define EACH_LISTING(name) \
  for (struct listing *name = listings; name < listings + LENGTH(listings); name++)

static struct listing *listing_of(long folder) {
  EACH_LISTING(listing)
    if (folder && __atomic_load_n(&listing->folder, __ATOMIC_ACQUIRE) == folder) return listing;
  return 0;
}

static long opened(long folder) {
  need_request(), note_name("getdents", NO_DETAIL);
  /* Only on 64-bit systems is the kernel's entry laid out as the C library's. */
  if (!folder || !(request.inodes || request.entries) || sizeof(long) != 8) return folder;
  EACH_LISTING(listing)
    if (__sync_bool_compare_and_swap(&listing->folder, 0, folder)) {
      listing->at = listing->size = 0;
      break;
    }
  return folder;
}

WRAP(opendir) { return opened(PASS_ON(opendir)); }
WRAP(fdopendir) { return opened(PASS_ON(fdopendir)); }

WRAP(rewinddir) {
  struct listing *listing = listing_of(a);
  if (listing) listing->at = listing->size = 0;
  return PASS_ON(rewinddir);
}

WRAP(closedir) {
  struct listing *listing = listing_of(a);
  if (listing) __atomic_store_n(&listing->folder, 0, __ATOMIC_RELEASE);
  return PASS_ON(closedir);
}

static long next_entry(struct listing *listing) {
  if (listing->at == listing->size) {
    long file = REAL(dirfd)((DIR *)listing->folder), bytes = (long)listing->bytes;
    long size = KERNEL(getdents64, file, bytes, LISTING_BYTES);
    if (size < 0 && size != -ENOENT) errno = -size;
    if (size <= 0) return 0;
    listing->at = 0, listing->size = finished(&CALL(SYS_getdents64, size, file, bytes));
  }
  struct dirent *entry = (struct dirent *)(listing->bytes + listing->at);
  listing->at += entry->d_reclen;
  return (long)entry;
}

#define READS_FOLDER(name)                                \
  WRAP(name) {                                            \
    struct listing *listing = listing_of(a);              \
    return listing ? next_entry(listing) : PASS_ON(name); \
  }

READS_FOLDER(readdir) READS_FOLDER(readdir64)

static int scanned(int count, struct dirent **const *list, long is_sorted) {
  need_request(), note_name("getdents", NO_DETAIL), note_name(PAST_LIBRARY, NO_DETAIL);
  for (int at = 0; request.entries && !is_sorted && at < count / 2; at++) {
    struct dirent *first = (*list)[at];
    (*list)[at] = (*list)[count - 1 - at], (*list)[count - 1 - at] = first;
  }
  return count;
}

#define SCANS_FOLDER(name) \
  WRAP(name) { return scanned(PASS_ON(name), (void *)b, d); }

SCANS_FOLDER(scandir) SCANS_FOLDER(scandir64)
WRAP_AS(getdents64, getdents64, a, b)
