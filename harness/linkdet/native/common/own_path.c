/* Shows the linker another path to its own program. All that lies beside it is still found. */
#include "control.h"

void show_own_path(struct call *call) {
  int link = call->number == SYS_readlinkat;
#ifdef SYS_readlink
  if (!link && call->number != SYS_readlink) return;
#else
  if (!link) return;
#endif
  if (!has_text_at(call->thread, call->arguments[link], OWN_PROGRAM)) return;
  uint64_t buffer = call->arguments[link + 1], room = call->arguments[link + 2];
  char path[sizeof OTHER_ROOT + PATH_MAX];
  uint64_t size = sizeof OTHER_ROOT - 1;
  __builtin_memcpy(path, OTHER_ROOT, size);
  for (long at = 0; at < call->result && at < PATH_MAX; at++)
    path[size++] = byte_at(call->thread, buffer + at);
  /* As the kernel does, cut it short: a caller then asks again with more room. */
  call->result = size < room ? size : room;
  poke(call->thread, buffer, path, call->result);
}
