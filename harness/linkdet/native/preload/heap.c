/* Hands out blocks in another order, and full of garbage. */
#include "preload.h"

enum { SHUFFLED_UP_TO = 4096, FILLED_UP_TO = 8 << 20, COUNTED_UP_TO = 1000 };

void *malloc(size_t size) {
  __auto_type allocate = REAL(malloc);
  if (!request.heap) return allocate(size);
  if (effects->allocations < COUNTED_UP_TO) COUNT(allocations);
  void *block = allocate(size);
  if (!block) return 0;
  if (size <= SHUFFLED_UP_TO && !draw(&randomness, 4)) {
    /* Handing out the later of two blocks first breaks "allocated later means higher". */
    void *other = allocate(size);
    if (other) {
      free(block);
      block = other;
    }
  }
  return memset(block, request.heap, size < FILLED_UP_TO ? size : FILLED_UP_TO);
}
