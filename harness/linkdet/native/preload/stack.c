/* Puts garbage in the part of the stack that the next calls will use. */
#include "preload.h"

/* Not memset: AddressSanitizer's would object to what earlier frames have left there. */
__attribute__((noinline)) void fill_stack(size_t size) {
  typedef unsigned char row __attribute__((vector_size(16)));
  volatile row *rows = __builtin_alloca(size);
  row garbage = (row){0} + (unsigned char)request.heap;
  for (size_t at = 0; at < size / sizeof *rows; at++) rows[at] = garbage;
}
