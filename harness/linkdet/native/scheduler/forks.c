/* tracer --hold COMMAND...: starts the linker once for many schedules.

   No schedule acts before the program's entry point, and addresses, clock and random bytes are the
   same in every link. So a copy that is made there goes on just as a fresh start would. For each
   link we fork, and that tracer makes the linker fork. */
#include "scheduler.h"

int holding;

#ifdef __x86_64__
#include <sched.h>
#include <sys/prctl.h>
#include <sys/time.h>

/* The registers at the entry point. While the linker is held, a system call instruction is there. */
static struct user_regs_struct at_entry;

static long must_call(pid_t id, long number, const uint64_t arguments[6]) {
  long result = make_call(id, at_entry, number, arguments);
  if (result < 0) exit(CANNOT_TRACE);
  return result;
}
#define CALL(id, name, ...) must_call(id, SYS_##name, (uint64_t[6]){__VA_ARGS__})

/* Room on the stack that holds only zeros, and gets them back. */
static uint64_t scratch(void) { return at_entry.rsp - (1 << 20); }

static void leave_asleep(pid_t held) {
  struct user_regs_struct registers = at_entry;
  registers.rax = SYS_pause;
  if (ptrace(PTRACE_SETREGS, held, 0, &registers) || ptrace(PTRACE_DETACH, held, 0, 0))
    exit(CANNOT_TRACE);
}

/* The C library keeps the thread's id at `own_id`. */
static pid_t copy_of(pid_t held, uint64_t own_id) {
  if (attach(held) || ptrace(PTRACE_INTERRUPT, held, 0, 0) || !wait_for_stop(held)) exit(CANNOT_TRACE);
  share_one_cpu(held);
  long flags = CLONE_PARENT | SIGCHLD | (own_id ? CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID : 0);
  pid_t copy = CALL(held, clone, flags, 0, 0, own_id);
  leave_asleep(held);
  if (!wait_for_stop(copy)) exit(CANNOT_TRACE);
  return copy;
}

static void give_streams(struct process *process) {
  char path[32] = "";
  for (int stream = 0; stream < 3; stream++) {
    snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), stream);
    store(process, scratch(), path, sizeof path);
    CALL(process->id, openat, AT_FDCWD, scratch(), stream ? O_WRONLY : O_RDWR);
  }
  store(process, scratch(), (char[sizeof path]){0}, sizeof path);
}

void hold(struct process *process) {
  holding = 0;
  pid_t held = process->id;
  uint16_t code;
  /* A copy would lack what else the libraries have started, and the next schedule has its own date. */
  if (task_count > 1 || effects->threads || effects->masks_used || has_timer ||
      schedule.time_was_used || has_traced() || ptrace(PTRACE_GETREGS, held, 0, &at_entry) ||
      !load(process, at_entry.rip, &code, sizeof code))
    exit(CANNOT_TRACE);
  setitimer(ITIMER_REAL, &(struct itimerval){0}, 0);
  store(process, at_entry.rip, &(uint16_t){SYSCALL_INSTRUCTION}, sizeof code);
  CALL(held, prctl, PR_GET_TID_ADDRESS, scratch());
  uint64_t own_id = peek(held, scratch());
  CALL(held, prctl, PR_SET_PDEATHSIG, SIGKILL);
  /* Where Yama lets a process trace only its descendants. */
  make_call(held, at_entry, SYS_prctl, (uint64_t[6]){PR_SET_PTRACER, getpid()});
  for (int stream = 0; stream < 3; stream++) CALL(held, close, stream);
  leave_asleep(held);
  size_t effects_size = offsetof(struct effects, journal) + effects->journal_used % JOURNAL_BYTES;
  void *effects_so_far = memcpy(malloc(effects_size), effects, effects_size);

  serve(&(char){0}, 1, fork);
  move_into_child();
  memcpy(effects, effects_so_far, effects_size);
  read_schedule();
  linker = tasks->id = process->id = running->id = copy_of(held, own_id);
  open_memory(process);
  give_streams(process);
  store(process, at_entry.rip, &code, sizeof code);
  ptrace(PTRACE_SETREGS, linker, 0, &at_entry);
  start_ticks();
}
#endif
