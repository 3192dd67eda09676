/* The processor's debug registers. Each thread has its own; ptrace needs no privilege for them. */
#include "writer.h"

#include <sys/user.h>

static struct watchpoint {
  uint64_t address, space;
  int history;
} watchpoints[WATCHPOINTS];
/* Counts the changes, so that a thread can tell that its registers are out of date. */
static uint64_t version;
static int refused;

enum { STATUS_REGISTER = 6, CONTROL_REGISTER = 7 };

static size_t debug_register(int number) {
#ifdef __x86_64__
  return offsetof(struct user, u_debugreg) + number * sizeof(long);
#else
  return -1 - number;
#endif
}

static int applies(int slot, struct task *task) {
  return watchpoints[slot].address && watchpoints[slot].space == address_space(task);
}

void arm(struct task *task) {
  if (task->armed_version == version) return;
  uint64_t control = 0;
  long failed = ptrace(PTRACE_POKEUSER, task->id, debug_register(CONTROL_REGISTER), 0);
  for (int slot = 0; slot < WATCHPOINTS && !failed; slot++) {
    if (!applies(slot, task)) continue;
    failed = ptrace(PTRACE_POKEUSER, task->id, debug_register(slot), watchpoints[slot].address);
    /* Enabled, for writes to one byte. */
    control |= 1ul << 2 * slot | 1ul << (16 + 4 * slot);
  }
  failed = failed || ptrace(PTRACE_POKEUSER, task->id, debug_register(CONTROL_REGISTER), control);
  if (!failed) task->armed_version = version;
  else if (errno != ESRCH) refused = 1;
}

/* A thread that is running has to be stopped first. It is armed when it reports that. */
static void set(struct task *task, int slot, uint64_t address, int history) {
  watchpoints[slot] = (struct watchpoint){address, address_space(task), history};
  version++;
  for (struct task *other = tasks; other < tasks + task_count; other++) {
    if (other->in_compiler) continue;
    arm(other);
    int will_stop = other->in_call || other->in_writer_call;
    if (other->armed_version != version && applies(slot, other) && !will_stop)
      ptrace(PTRACE_INTERRUPT, other->id, 0, 0);
  }
  if (!address || (!refused && lseek(history, 0, SEEK_END))) return;
  /* If nobody writes the byte, it must end up with this value. */
  struct step first = {.kind = refused ? UNWATCHED : AT_FIRST};
  read_memory(task->id, address, &first.value, 1);
  record_step(history, task, first, MOST_SOURCES);
}

void watch_source(struct task *task, int level, uint64_t address) {
  set(task, level, address, source_histories[level]);
}

void watch_mapping(struct task *task, uint64_t address, int history) {
  int slot = source_count;
  while (slot < WATCHPOINTS && watchpoints[slot].address) slot++;
  if (slot < WATCHPOINTS) set(task, slot, address, history);
  else record_step(history, task, (struct step){.kind = UNWATCHED}, MOST_SOURCES);
}

/* Moves the watchpoints in a range of memory. A `new_start` of 0 removes them. */
void move_watchpoints(struct task *task, uint64_t start, uint64_t length, uint64_t new_start) {
  for (int slot = 0; slot < WATCHPOINTS; slot++) {
    uint64_t offset = watchpoints[slot].address - start;
    if (applies(slot, task) && offset < length)
      set(task, slot, new_start ? new_start + offset : 0, watchpoints[slot].history);
  }
}

static void record_write(struct task *task, int slot, enum step_kind kind) {
  struct step step = {.kind = kind};
  read_memory(task->id, watchpoints[slot].address, &step.value, 1);
  if (kind == BY_INSTRUCTION) find_copy_source(task, watchpoints[slot].address, &step);
  record_step(watchpoints[slot].history, task, step, slot < source_count ? slot + 1 : 0);
}

int watchpoint_hit(struct task *task) {
  siginfo_t signal;
  if (ptrace(PTRACE_GETSIGINFO, task->id, 0, &signal) || signal.si_code != TRAP_HWBKPT) return 0;
  long hit = ptrace(PTRACE_PEEKUSER, task->id, debug_register(STATUS_REGISTER), 0);
  ptrace(PTRACE_POKEUSER, task->id, debug_register(STATUS_REGISTER), 0);
  for (int slot = WATCHPOINTS; slot--;)
    if (hit & 1 << slot && applies(slot, task)) record_write(task, slot, BY_INSTRUCTION);
  return 1;
}

/* What the kernel writes to memory sets off no watchpoint. */
void kernel_filled(struct task *task, uint64_t start, uint64_t length) {
  for (int slot = 0; slot < WATCHPOINTS; slot++)
    if (applies(slot, task) && watchpoints[slot].address - start < length)
      record_write(task, slot, BY_KERNEL);
}
