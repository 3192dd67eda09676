/* Who runs next.

   Ready threads come first. A paused thread then waits while the idle ones get a few turns, in which
   they can take over its work. Only then does an idle thread run without limit, and a timed wait
   ends when nobody can run at all.

   Each choice among threads is a numbered decision. Left alone it goes the plain way, which keeps
   a link close to one with a single thread. The seed makes those in the schedule's range. */
#include "scheduler.h"

#ifdef __x86_64__
enum {
  /* Idle turns for each pause. A TBB worker looks into one random queue between two yields. */
  IDLE_TURNS_A_PAUSE = 6,
  /* Threads that keep waking each other must not starve the one that they wait for. */
  FAIR_TURN = 1000,
  MICROSECOND = 1000,
};
#define ANY_RUNNABLE (1 << READY | 1 << IDLE | 1 << PAUSED)

long decisions;

/* Returns 0 for the plain way. Each decision depends on its number alone, so that any can be left out. */
int decide(struct thread *thread, int options) {
  if (options < 2) return 0;
  long number = decisions++;
  if (number == schedule.focused_decision && thread) reach_focus(thread);
  if (number < schedule.first || number >= schedule.end) return 0;
  uint64_t state = schedule.seed;
  int one_in = 1 << draw(&state, 4);
  state = draw(&state, UINT64_MAX) + number;
  return draw(&state, one_in) ? 0 : 1 + draw(&state, options - 1);
}

void enter_state(struct thread *thread, enum state state) {
  thread->state = state;
  thread->since = ++thread->process->turns;
}

/* The thread that has been in one of `states` for longest. */
static struct thread *oldest(struct process *process, int states, int spinners_too) {
  struct thread *found = 0;
  for (struct thread *thread = process->threads; thread; thread = thread->next)
    if (states >> thread->state & 1 && (spinners_too || !thread->spinning) &&
        (!found || thread->since < found->since))
      found = thread;
  return found;
}

int has_company(struct thread *thread) { return !!oldest(thread->process, ANY_RUNNABLE, 1); }

int has_children(struct process *process) {
  for (struct task *task = tasks; task < tasks + task_count; task++)
    if (task->exempt) return 1;
  for (struct process *other = processes; other; other = other->next)
    if (other->parent == process) return 1;
  return 0;
}

/* Whether something that runs in real time could end one of the process's waits. */
int depends_on_others(struct process *process) {
  return has_children(process) || oldest(process, 1 << LOOSE, 1);
}

int is_stepping(struct thread *thread) { return thread->stepping_over || thread->sliding_from; }

void go_on(struct thread *thread) {
  if (thread->unborn) return;
  if (thread->in_call) {
    thread->in_call = 0;
    thread->registers.orig_rax = -1;
    thread->registers.rax = thread->result;
    ptrace(PTRACE_SETREGS, thread->id, 0, &thread->registers);
  }
  resume(thread->id, is_stepping(thread) ? PTRACE_SINGLESTEP : PTRACE_CONT, 0);
}

static void run(struct thread *thread) {
  struct process *process = thread->process;
  if (thread->state == PAUSED) {
    process->idle_turns_left = IDLE_TURNS_A_PAUSE;
    for (struct thread *other = process->threads; other; other = other->next) {
      other->spinning = 0;            /* it may hold the lock that they spin on */
      other->rank -= other->rank > 0; /* or a worker could sit out the whole link */
    }
  }
  if (thread->state != IDLE) process->idle_turns = 0;
  thread->spinning = 0;
  thread->state = RUNNING;
  process->running = thread;
  process->clock_reads = 0;
  process->stall = (struct stall){0};
  if (process->threads_started > 1) trace_turn(thread->number);
  if (has_company(thread)) replant_for_company(process);
  go_on(thread);
}

/* The plain way is the thread that was started first. */
static struct thread *choose_ready(struct process *process, struct thread *previous) {
  int count = 0;
  for (struct thread *thread = process->threads; thread; thread = thread->next)
    count += thread->state == READY;
  int chosen = decide(previous, count);
  for (struct thread *thread = process->threads; thread; thread = thread->next)
    if (thread->state == READY && !chosen--) return thread;
  return 0;
}

static struct thread *first_to_go_on(struct process *process) {
  struct thread *found = oldest(process, 1 << PAUSED, 1);
  for (struct thread *thread = process->threads; thread; thread = thread->next)
    if (thread->state == PAUSED && thread->rank < found->rank) found = thread;
  return found;
}

/* Ends the waits whose time has come. Returns the next deadline, or 0. */
static long end_timed_waits(struct process *process) {
  long next = 0;
  for (struct thread *thread = process->threads; thread; thread = thread->next) {
    if (thread->state != WAITING || !thread->deadline) continue;
    if (thread->deadline <= process->clock) {
      thread->result = thread->result_at_deadline;
      enter_state(thread, READY);
    } else if (!next || thread->deadline < next) {
      next = thread->deadline;
    }
  }
  return next;
}

static struct thread *choose(struct process *process, struct thread *previous) {
  process->clock += MICROSECOND;
  long deadline = end_timed_waits(process);
  struct thread *thread;
  if (++process->choices % FAIR_TURN == 0 && (thread = oldest(process, ANY_RUNNABLE, 1))) return thread;
  if ((thread = choose_ready(process, previous))) return thread;
  struct thread *paused = first_to_go_on(process);
  if (paused)
    return process->idle_turns_left-- > 0 && (thread = oldest(process, 1 << IDLE, 0)) ? thread : paused;
  if ((thread = oldest(process, 1 << IDLE, 1))) {
    /* They may be waiting for a sleeper, so time passes ever faster. */
    if (deadline) process->clock += ++process->idle_turns * (thread->spinning ? 10000 : 1) * MICROSECOND;
    return thread;
  }
  if (!deadline || depends_on_others(process)) return 0;
  process->clock = deadline;
  return choose(process, previous);
}

static void switch_from(struct process *process, struct thread *previous) {
  if (process->running || process->ending) return;
  struct thread *thread = choose(process, previous);
  if (thread) run(thread);
}

void next_turn(struct process *process) { switch_from(process, 0); }

void give_way(struct thread *thread, enum state state) {
  struct process *process = thread->process;
  if (process->running == thread) process->running = 0;
  if (state == PAUSED) process->idle_turns_left = IDLE_TURNS_A_PAUSE;
  enter_state(thread, state);
  switch_from(process, state == LOOSE ? 0 : thread);
}

void after_waking(struct thread *thread, struct thread *woken) {
  if (thread->state != RUNNING) return give_way(thread, READY);
  if (woken && decide(thread, 2)) {
    enter_state(thread, READY);
    return run(woken);
  }
  if (woken) replant_for_company(thread->process);
  go_on(thread);
}
#endif
