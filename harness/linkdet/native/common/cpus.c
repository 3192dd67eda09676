/* The CPUs that are shown, and those of them to which each thread is pinned.

   The kernel knows nothing of a CPU that we made up, so the pins are kept in the effects, where all
   of the linker's processes find them. They need no lock, which a killed process could hold. */
#include "control.h"

static pid_t id_of(pid_t thread) { return thread ? thread : KERNEL(gettid); }

/* The thread's entry, or else the free one where it belongs. */
static uint64_t *pin_of(pid_t thread) {
  uint64_t *pin = 0;
  for (unsigned at = 0; at < MOST_PINS; at++) {
    pin = &effects->pins[(thread + at) % MOST_PINS];
    uint64_t entry = __atomic_load_n(pin, __ATOMIC_ACQUIRE);
    if (!entry || entry >> 32 == (uint64_t)thread) break;
  }
  return pin;
}

uint32_t mask_number_of(pid_t thread) { return effects->masks_used ? *pin_of(id_of(thread)) : 0; }

static void pin_thread(pid_t thread, uint32_t number, int replaces) {
  for (;;) {
    uint64_t *pin = pin_of(thread), entry = *pin;
    int is_own = entry >> 32 == (uint64_t)thread;
    if (is_own && !replaces) return;
    if (entry && !is_own && pin != pin_of(thread)) continue; /* another thread has just taken it */
    if (__sync_bool_compare_and_swap(pin, entry, (uint64_t)thread << 32 | number)) return;
  }
}

void inherit_mask(pid_t thread, uint32_t number) {
  if (number) pin_thread(id_of(thread), number, 0);
}

static int has_cpu(const struct cpu_mask *mask, long cpu) { return mask->bytes[cpu / 8] >> cpu % 8 & 1; }

static void mask_of(pid_t thread, struct cpu_mask *mask) {
  uint32_t number = mask_number_of(thread);
  for (long at = 0; at < MASK_BYTES; at++) {
    long left = request.cpus - 8 * at;
    mask->bytes[at] = number ? effects->masks[number % MOST_MASKS].bytes[at]
                             : left >= 8 ? 255 : left > 0 ? (1 << left) - 1 : 0;
  }
}

uint32_t keep_mask(const struct cpu_mask *asked, int is_real) {
  struct cpu_mask mask = {0};
  int count = 0;
  for (long cpu = 0; cpu < request.cpus && cpu < 8 * MASK_BYTES; cpu++)
    if (has_cpu(asked, cpu)) mask.bytes[cpu / 8] |= 1 << cpu % 8, count++;
  if (!count && !is_real) return 0;
  uint32_t number = COUNT(masks_used) + 1;
  /* A real CPU that is not shown can be had too, as under taskset. */
  effects->masks[number % MOST_MASKS] = count ? mask : *asked;
  return number;
}

unsigned shown_cpu(pid_t thread, unsigned real) {
  struct cpu_mask mask;
  mask_of(thread, &mask);
  unsigned count = 0;
  for (int at = 0; at < MASK_BYTES; at++) count += __builtin_popcount(mask.bytes[at]);
  for (unsigned cpu = 0, skipped = count ? real % count : 0; cpu < 8 * MASK_BYTES; cpu++)
    if (has_cpu(&mask, cpu) && !skipped--) return cpu;
  return real;
}

static void set_affinity(struct call *call, pid_t thread, size_t size) {
  if (call->result && call->result != -EINVAL) return;
  struct cpu_mask asked = {0};
  for (size_t at = 0; at < size && at < MASK_BYTES; at++)
    asked.bytes[at] = byte_at(call->thread, call->arguments[2] + at);
  uint32_t number = keep_mask(&asked, !call->result);
  if (number) pin_thread(id_of(thread), number, 1), call->result = 0;
}

static void get_affinity(struct call *call, pid_t thread, size_t size) {
  if (call->result <= 0) return;
  size_t needed = request.cpus < 8 * MASK_BYTES ? (request.cpus + 63) / 64 * 8 : MASK_BYTES;
  struct cpu_mask mask;
  mask_of(thread, &mask);
  if ((size_t)call->result < needed) call->result = needed;
  if (call->result > MASK_BYTES) call->result = MASK_BYTES;
  if (size < needed) call->result = -EINVAL;
  else poke(call->thread, call->arguments[2], &mask, call->result);
}

void show_cpus(struct call *call) {
  pid_t thread = (pid_t)call->arguments[0] ?: call->thread;
  if (call->number == SYS_sched_setaffinity) set_affinity(call, thread, (unsigned)call->arguments[1]);
  if (call->number == SYS_sched_getaffinity) get_affinity(call, thread, (unsigned)call->arguments[1]);
  if (call->number == SYS_getcpu && !call->result && call->arguments[0]) {
    unsigned real;
    for (size_t at = 0; at < sizeof real; at++)
      ((char *)&real)[at] = byte_at(call->thread, call->arguments[0] + at);
    poke(call->thread, call->arguments[0], &(unsigned){shown_cpu(call->thread, real)}, sizeof real);
  }
}
