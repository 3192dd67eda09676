/* Each case prints a byte that it never set. */
#include "cases.h"

#include <malloc.h>
#include <new>

static int tell(void *block, size_t at) {
  CHECK(block);
  return printf("%d\n", ((volatile unsigned char *)block)[at]) < 0;
}

static void *set(size_t size) { return memset(malloc(size), 1, size); }

static void *kept(void *block, size_t size) {
  for (size_t at = 0; at < size; at++) CHECK(((char *)block)[at] == 1);
  return block;
}

static void *aligned(void *block, size_t alignment) {
  CHECK((size_t)block % alignment == 0);
  return block;
}

int main(int, char **words) {
  const char *chosen = words[1];
  void *block;
  CASE(malloc) return tell(malloc(100), 99);
  CASE(malloc_large) return tell(malloc(12 << 20), (12 << 20) - 1);
  CASE(malloc_again) return free(set(100)), tell(malloc(100), 99);
  CASE(realloc_null) return tell(realloc(0, 100), 99);
  CASE(realloc_grown) return tell(kept(realloc(set(100), 20000), 100), 19999);
  CASE(reallocarray) return tell(kept(reallocarray(set(100), 200, 100), 100), 19999);
  CASE(aligned_alloc) return tell(aligned(aligned_alloc(64, 640), 64), 639);
  CASE(posix_memalign) return posix_memalign(&block, 256, 640) || tell(aligned(block, 256), 639);
  CASE(memalign) return tell(aligned(memalign(128, 640), 128), 639);
  CASE(valloc) return tell(aligned(valloc(640), 4096), 639);
  CASE(pvalloc) return tell(aligned(pvalloc(640), 4096), 4000);
  CASE(new) return tell(new char[100], 99);
  CASE(new_nothrow) return tell(new (std::nothrow) char[100], 99);
  CASE(new_aligned) return tell(aligned(operator new(640, std::align_val_t(64)), 64), 639);
  CASE(freed) return block = set(200), set(200), free(block), tell(block, 100);
  CASE(slack) return block = malloc(97), tell(block, malloc_usable_size(block) - 1);
  CASE(realloc_by_little) return tell(kept(realloc(set(97), 100), 97), 99);
  CASE(realloc_mapped) return tell(kept(realloc(set(1 << 20), 2 << 20), 1 << 20), (2 << 20) - 1);
  CASE(realloc_after_calloc) return tell(realloc(calloc(97, 1), 100), 99);
  CASE(realloc_shrunk_and_grown) return tell(kept(realloc(realloc(set(100), 97), 100), 97), 99);

  if (strcmp(chosen, "promises")) return 2;
  for (size_t size = 1; size < 300000; size += size / 3 + 1) {
    free(set(size));
    char *zeros = (char *)calloc(size, 1);
    for (size_t at = 0; at < size; at++) CHECK(!zeros[at]);
  }
  CHECK(!calloc(-1, 2) && !reallocarray(0, -1, 2) && !malloc(-1) && errno == ENOMEM);
  CHECK(posix_memalign(&block, 3, 8) == EINVAL);
  block = set(100);
  CHECK(!realloc(block, -4096) && kept(block, 100));
  return 0;
}
