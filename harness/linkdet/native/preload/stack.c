/* Puts garbage in the part of the stack that the next calls will use. */
#include "preload.h"

/* Not memset: AddressSanitizer's would object to what earlier frames have left there. */
__attribute__((noinline)) void fill_stack(size_t size) {
  volatile uint64_t *words = __builtin_alloca(size);
  for (size_t at = 0; at < size / sizeof *words; at++) words[at] = request.heap * 0x0101010101010101;
}
