/* Shows another host name, and another user who owns the true user's files. */
#include "control.h"

#include <stddef.h>
#include <sys/utsname.h>

/* Every system has an entry for these two, so a linker can look them up. */
enum { NOBODY = 65534, DAEMON = 1 };

static uint32_t other_id(uint32_t id) { return id == NOBODY ? DAEMON : NOBODY; }

static void show_owner(const struct call *call, uint64_t address) {
  uint32_t ids[2], own[2] = {KERNEL(geteuid), KERNEL(getegid)};
  long word = peek(call->thread, address);
  __builtin_memcpy(ids, &word, sizeof ids);
  for (int at = 0; at < 2; at++)
    if (ids[at] == own[at]) ids[at] = other_id(ids[at]);
  poke(call->thread, address, ids, sizeof ids);
}

void show_host(struct call *call) {
  long number = call->number;
  if (request.host_name && number == SYS_uname) {
    uint64_t name = call->arguments[0] + offsetof(struct utsname, nodename);
    poke(call->thread, name, OTHER_HOST, sizeof OTHER_HOST);
  }
  if (!request.user_id) return;
  if (number == SYS_getuid || number == SYS_geteuid || number == SYS_getgid || number == SYS_getegid)
    call->result = other_id(call->result);
  for (int at = 0; at < 3 && (number == SYS_getresuid || number == SYS_getresgid); at++) {
    uint32_t id = other_id(number == SYS_getresuid ? KERNEL(geteuid) : KERNEL(getegid));
    poke(call->thread, call->arguments[at], &id, sizeof id);
  }
  uint64_t owner = file_status_of(call).owner;
  if (owner) show_owner(call, owner);
}
