/* Notices a running thread that waits for another without telling us.

   A timer only says when to look. A loop that comes back to the same registers is a spin, and the
   thread is always left at that loop's lowest address, so the moment of the look leaves no mark. A
   thread that blocks in the kernel is let loose, which leaves no mark unless it comes back. Anything
   else that takes the turn from a thread makes the link inexact. */
#include "scheduler.h"

#ifdef __x86_64__
#include <sys/time.h>
#include <sys/wait.h>

enum {
  TICK_MICROSECONDS = 2000,
  TICKS_A_SECOND = 1000000 / TICK_MICROSECONDS,
  MOST_TICKS_BETWEEN_LOOKS = 16,
  LONGEST_SPIN = 200, /* instructions */
  NEAR = 512,         /* bytes */
  LONGEST_LOOP = 50,  /* hundredths of a second of CPU */
  LONGEST_TURN = 500,
  TICKS_UNTIL_LOOSE = 5,
  TICKS_BETWEEN_WAKES = 25,
  WAKES_UNTIL_STUCK = 40,
  SECONDS_FOR_CHILDREN = 5,
};

static volatile sig_atomic_t ticked;
/* Once a turn has been taken away, there is no exact replay left to wait for. */
static int preempted;

static void on_timer(int signal) { ticked = signal; }

void start_ticks(void) {
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_timer}, 0);
  struct timeval tick = {0, TICK_MICROSECONDS};
  setitimer(ITIMER_REAL, &(struct itimerval){tick, tick}, 0);
}

static void read_about(struct thread *thread, const char *name, char text[static 512]) {
  snprintf(text, 512, "/proc/%d/task/%d/%s", thread->process->id, thread->id, name);
  int file = open(text, O_RDONLY | O_CLOEXEC);
  ssize_t size = read(file, text, 511);
  text[size > 0 ? size : 0] = 0;
  close(file);
}

/* Returns the letter of the thread's state, and its CPU time in hundredths of a second. */
static char read_state(struct thread *thread, long *cpu) {
  char text[512], state = 0;
  long user = 0, system = 0;
  read_about(thread, "stat", text);
  char *name_end = strrchr(text, ')');
  if (name_end)
    sscanf(name_end, ") %c %*d %*d %*d %*d %*d %*u %*u %*u %*u %*u %ld %ld", &state, &user, &system);
  *cpu = 1 + user + system;
  return state;
}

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
  struct stall *stall = &thread->process->stall;
  struct user_regs_struct registers;
  long cpu;
  if (ptrace(PTRACE_GETREGS, thread->id, 0, &registers)) return;
  /* A system call that we cut short has to start again before anything else happens. */
  int in_call = (long)registers.orig_rax >= 0;
  int stayed = has_stayed(&stall->last_seen, &registers);
  stall->last_seen = registers;
  int found = stayed && !in_call ? follow_loop(thread, registers) : WORKS;
  if (found == STEPPED_OUT) return;
  read_state(thread, &cpu);
  if (!stall->cpu_at_start) stall->cpu_at_start = cpu;
  if (!stayed) stall->cpu_at_loop = cpu;
  /* A spin that counts its rounds looks like work, until it has gone on for too long. */
  int loops_too_long = cpu - stall->cpu_at_loop > (preempted ? 1 : LONGEST_LOOP);
  if (found == WORKS && (loops_too_long || cpu - stall->cpu_at_start > LONGEST_TURN)) {
    inexact("a thread ran for so long that its turn was taken away");
    preempted = found = SPINS;
  }
  if (found == WORKS) return go_on(thread);
  thread->spinning = 1;
  give_way(thread, IDLE);
}

static int has_deadline(struct process *process) {
  for (struct thread *thread = process->threads; thread; thread = thread->next)
    if (thread->state == WAITING && thread->deadline) return 1;
  return 0;
}

/* Whether a thread that sleeps in the kernel most likely waits for another process. */
static int waits_for_outside(struct thread *thread) {
  char text[512];
  long call = -1, file = -1;
  read_about(thread, "syscall", text);
  sscanf(text, "%ld %lx", &call, &file);
  int prints = (call == SYS_write || call == SYS_writev) && (file == 1 || file == 2);
  return prints || has_children(thread->process);
}

static void watch_running(struct thread *thread) {
  struct stall *stall = &thread->process->stall;
  if (++stall->ticks < stall->next_look || stall->ticks == 1 || thread->unborn) return;
  if (!has_company(thread) && !has_deadline(thread->process)) return;
  long cpu;
  char state = read_state(thread, &cpu);
  if (state == 'S' || state == 'Z') {
    long most_ticks = waits_for_outside(thread) ? 2 * TICKS_A_SECOND : TICKS_UNTIL_LOOSE;
    if (++stall->ticks_asleep > most_ticks) give_way(thread, LOOSE);
    return;
  }
  stall->ticks_asleep = 0;
  if (state != 'R') return;
  long gap = stall->ticks / 2;
  stall->next_look = stall->ticks + (gap < MOST_TICKS_BETWEEN_LOOKS ? gap : MOST_TICKS_BETWEEN_LOOKS);
  ptrace(PTRACE_INTERRUPT, thread->id, 0, 0);
}

/* Whether a timer, or a process that shares a futex, could still wake one of the threads. */
static int can_be_woken(struct process *process) {
  static struct mapping mapping;
  int found = process->has_timer;
  for (FILE *mappings = open_mappings(process->id); next_mapping(mappings, &mapping);)
    for (struct thread *thread = process->threads; thread; thread = thread->next)
      found |= mapping.rights[3] == 's' && thread->futex >= mapping.start && thread->futex < mapping.end;
  return found;
}

/* Nobody can run. A signal, a write to shared memory or the passing of real time may change that. */
static void watch_waiting(struct process *process) {
  process->clock += TICK_MICROSECONDS * 1000L;
  if (++process->stall.ticks % TICKS_BETWEEN_WAKES == 0) {
    wake_all(process, 0);
    if (depends_on_others(process) || can_be_woken(process)) process->futile_wakes = 0;
    if (process->threads_started > 1 && ++process->futile_wakes > WAKES_UNTIL_STUCK) {
      trace("deadlocked");
      kill(process->id, SIGKILL);
    }
  }
  next_turn(process);
  if (process->running && process->threads_started > 1)
    inexact("the linker waited for something outside it");
}

pid_t wait_and_watch(int *status, int linker_has_ended) {
  static long ticks_since_end;
  if (linker_has_ended && ticked && ++ticks_since_end > SECONDS_FOR_CHILDREN * TICKS_A_SECOND)
    return trace("failed the linker leaves a process running"), -1;
  pid_t id = ticked ? 0 : waitpid(-1, status, __WALL);
  if (id > 0 || (id < 0 && errno != EINTR)) return id;
  ticked = 0;
  for (struct process *process = processes; process; process = process->next) {
    if (process->ending) continue;
    if (process->running) watch_running(process->running);
    else watch_waiting(process);
  }
  return 0;
}
#endif
