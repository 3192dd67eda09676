/* What the C and C++ standards leave open, done as another library does it.

   These functions tell nothing about the machine, and some are the hottest that a linker has. So
   they only look at the request: until it has been read, they answer as usual. */
#include "preload.h"

/* The bits of request.libraries, in the order of PARTS in conditions/libraries.py. */
enum { TIES = 1, MATCHES = 2, SIGNS = 4, WIDE = 8, OVERLAPS = 16, RANDOM = 32, HASHES = 64 };
#define ASKED(part) __builtin_expect(request.libraries & (part), 0)

typedef int comparison(const void *, const void *);

/* Reversing the input, unlike reversing each run of ties in the result, also shows a comparison
   that never says "equal", or that falls back on the elements' addresses. */
static void before_sorting(char *low, size_t count, size_t size) {
  note_name("qsort", NO_DETAIL);
  if (!ASKED(TIES) || count < 2) return;
  for (char *high = low + (count - 1) * size; low < high; low += size, high -= size)
    for (size_t at = 0; at < size; at++) {
      char kept = low[at];
      low[at] = high[at], high[at] = kept;
    }
}

WRAP(qsort) { return before_sorting((char *)a, b, c), PASS_ON(qsort); }
WRAP(qsort_r) { return before_sorting((char *)a, b, c), PASS_ON(qsort_r); }

/* Any equal element will do, so this gives a neighbour of the usual one. */
WRAP(bsearch) {
  char *found = (char *)PASS_ON(bsearch), *first = (char *)b;
  comparison *compare = (comparison *)e;
  note_name("bsearch", NO_DETAIL);
  if (!found || !ASKED(MATCHES)) return (long)found;
  if (found > first && !compare((void *)a, found - d)) return (long)(found - d);
  if (found < first + (c - 1) * d && !compare((void *)a, found + d)) return (long)(found + d);
  return (long)found;
}

/* Allocators and sanitizers compare and copy while they start, when dlsym may not be called yet.
   These plain loops serve until this library has started. */
static int compare_bytes(const unsigned char *one, const unsigned char *other, size_t size, int is_text) {
  for (; size--; one++, other++)
    if (*one != *other || (is_text && !*one)) return *one - *other;
  return 0;
}

static int plain_memcmp(const void *a, const void *b, size_t size) { return compare_bytes(a, b, size, 0); }
static int plain_strncmp(const char *a, const char *b, size_t size) {
  return compare_bytes((const void *)a, (const void *)b, size, 1);
}
static int plain_strcmp(const char *a, const char *b) { return plain_strncmp(a, b, SIZE_MAX); }

static void *copy_upwards(void *to, const void *from, size_t size) {
  for (size_t at = 0; at < size; at++) ((volatile char *)to)[at] = ((const char *)from)[at];
  return to;
}

static void *copy_downwards(void *to, const void *from, size_t size) {
  while (size--) ((volatile char *)to)[size] = ((const char *)from)[size];
  return to;
}

static __typeof__(plain_memcmp) *usual_memcmp = plain_memcmp;
static __typeof__(plain_strncmp) *usual_strncmp = plain_strncmp;
static __typeof__(plain_strcmp) *usual_strcmp = plain_strcmp;
static __typeof__(copy_upwards) *usual_memcpy = copy_upwards;

__attribute__((constructor)) static void find_usual_functions(void) {
  usual_memcmp = find_next("memcmp"), usual_strncmp = find_next("strncmp");
  usual_strcmp = find_next("strcmp"), usual_memcpy = find_next("memcpy");
}

/* Only the sign is promised. Some libraries give no more, and some a result whose low byte is 0. */
static int resized(int result) {
  int sign = (result > 0) - (result < 0);
  return ASKED(WIDE) ? sign * 0x100 : sign;
}

#define COMPARED(call) (ASKED(SIGNS | WIDE) ? resized(call) : (call))

int memcmp(const void *a, const void *b, size_t size) { return COMPARED(usual_memcmp(a, b, size)); }
int strncmp(const char *a, const char *b, size_t size) { return COMPARED(usual_strncmp(a, b, size)); }
int strcmp(const char *a, const char *b) { return COMPARED(usual_strcmp(a, b)); }
WRAP(strcasecmp) { return COMPARED((int)PASS_ON(strcasecmp)); }
WRAP(strncasecmp) { return COMPARED((int)PASS_ON(strncasecmp)); }
WRAP(strcoll) { return note_name("strcoll", NO_DETAIL), COMPARED((int)PASS_ON(strcoll)); }

/* glibc forgives an overlap. Others copy in one direction, whichever way the blocks lie. */
void *memcpy(void *to, const void *from, size_t size) {
  if (ASKED(OVERLAPS)) {
    if ((uintptr_t)to - (uintptr_t)from < size) return copy_upwards(to, from, size);
    if ((uintptr_t)from - (uintptr_t)to < size) return copy_downwards(to, from, size);
  }
  return usual_memcpy(to, from, size);
}

/* Each library has its own sequence for a seed. This maps 31 bits one to one, and keeps no order. */
static long redrawn(unsigned usual) {
  note_name("rand", NO_DETAIL);
  return ASKED(RANDOM) ? ((usual ^ usual >> 15) * 0x2c1b3c6d + 1) & RAND_MAX : usual;
}

WRAP(rand) { return redrawn(PASS_ON(rand)); }
WRAP(rand_r) { return redrawn(PASS_ON(rand_r)); }
WRAP(random) { return redrawn(PASS_ON(random)); }

/* libstdc++'s std::hash of a string, and so the order of an unordered_map. A table that one of the
   program's libraries fills when it starts must be searched with the same hash later. */
WRAP(_ZSt11_Hash_bytesPKvmm) {
  need_request();
  /* -1 if only a plugin's private copy of libstdc++ has the function. */
  long usual = ASKED(HASHES) ? -1 : PASS_ON(_ZSt11_Hash_bytesPKvmm);
  if (usual != -1) return usual;
  uint64_t state = c;
  for (long at = 0; at < b; at++) state = (state ^ ((unsigned char *)a)[at]) * 0x100000001b3;
  return draw(&state, UINT64_MAX);
}
