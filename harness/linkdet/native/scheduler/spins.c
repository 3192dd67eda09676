/* Notices a running thread that waits for another without telling us.

   A timer only says when to look. A loop that comes back to the same registers is a spin, and the
   thread is always left at that loop's lowest address, so the moment of the look leaves no mark.
   Anything else that takes the turn from a thread makes the link inexact. */
#include "scheduler.h"

#ifdef __x86_64__
#include <sys/wait.h>

enum {
  LONGEST_SPIN = 200, /* instructions */
  NEAR = 512,         /* bytes */
  LONGEST_LOOP = 50,  /* hundredths of a second of CPU */
  LONGEST_TURN = 500,
};

/* Once a turn has been taken away, there is no exact replay left to wait for. */
static int preempted;

/* Takes one step. Returns 0, with any new stop left to the main loop, if something else happened. */
static int step(struct thread *thread, struct user_regs_struct *registers) {
  uint16_t code;
  if (!load(thread->process, registers->rip, &code, sizeof code) || (uint8_t)code == BREAKPOINT ||
      code == SYSCALL_INSTRUCTION)
    return go_on(thread), 0;
  siginfo_t signal;
  return !ptrace(PTRACE_SINGLESTEP, thread->id, 0, 0) && wait_for_stop(thread->id) == SIGTRAP &&
         !ptrace(PTRACE_GETSIGINFO, thread->id, 0, &signal) && signal.si_code == TRAP_TRACE &&
         !waitid(P_PID, thread->id, &signal, WSTOPPED | WNOHANG | __WALL) &&
         !ptrace(PTRACE_GETREGS, thread->id, 0, registers);
}

enum { STEPPED_OUT = -1, WORKS, SPINS };

static int follow_loop(struct thread *thread, struct user_regs_struct start) {
  struct user_regs_struct now = start;
  /* After the first step the registers no longer show how the thread was interrupted. */
  if (!step(thread, &now)) return STEPPED_OUT;
  start = now;
  uint64_t lowest = start.rip;
  struct user_regs_struct seen[LONGEST_SPIN];
  int length = 0;
  for (int rounds = 0; memcmp(&now, &start, sizeof now) || !length; length++) {
    if (length == LONGEST_SPIN || (rounds += now.rip == start.rip) > 4) return WORKS;
    seen[length] = now;
    if (!step(thread, &now)) return STEPPED_OUT;
    if (now.rip < lowest) lowest = now.rip;
  }
  /* A count that is kept in memory shows in the registers for only a part of each round. */
  for (int steps = 0; steps < length; steps++) {
    if (memcmp(&now, &seen[steps], sizeof now)) return WORKS;
    if (!step(thread, &now)) return STEPPED_OUT;
  }
  for (int steps = 0; now.rip != lowest; steps++) {
    if (steps == LONGEST_SPIN) return WORKS;
    if (!step(thread, &now)) return STEPPED_OUT;
  }
  return SPINS;
}

static int near(uint64_t one, uint64_t other) { return one - other + NEAR < 2 * NEAR; }

/* Whether the thread may still be in the loop in which it was last seen. */
static int has_stayed(const struct user_regs_struct *last, const struct user_regs_struct *now) {
  int changed = (last->rbx != now->rbx) + (last->rbp != now->rbp) + (last->r12 != now->r12) +
                (last->r13 != now->r13) + (last->r14 != now->r14) + (last->r15 != now->r15) +
                (last->rsi != now->rsi) + (last->rdi != now->rdi) + (last->r8 != now->r8);
  return near(last->rsp, now->rsp) && changed <= 2;
}

void look_for_spin(struct thread *thread) {
  struct user_regs_struct registers;
  long cpu;
  if (ptrace(PTRACE_GETREGS, thread->id, 0, &registers)) return;
  /* A system call that we cut short has to start again before anything else happens. */
  int in_call = (long)registers.orig_rax >= 0;
  int stayed = has_stayed(&turn.last_seen, &registers);
  turn.last_seen = registers;
  int found = stayed && !in_call ? follow_loop(thread, registers) : WORKS;
  if (found == STEPPED_OUT) return;
  if (found == SPINS) note_spin(thread);
  /* Alone, it takes nobody's turn. */
  if (!has_company() && !next_deadline() && !has_unnoticed_return()) return go_on(thread);
  read_state(thread->id, &cpu);
  if (!turn.cpu_at_start) turn.cpu_at_start = cpu;
  if (!stayed) turn.cpu_at_loop = cpu;
  /* A spin that counts its rounds looks like work, until it has gone on for too long. */
  int loops_too_long = cpu - turn.cpu_at_loop > (preempted ? 1 : LONGEST_LOOP);
  if (found == WORKS && (loops_too_long || cpu - turn.cpu_at_start > LONGEST_TURN)) {
    inexact("a thread ran for so long that its turn was taken away");
    preempted = 1;
    found = SPINS;
  }
  if (found == WORKS) return go_on(thread);
  give_way_spinning(thread);
}
#endif
