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
  /* They must not starve a thread that has come back from the kernel either. */
  CHOICES_BETWEEN_LOOKS = 64,
  MICROSECOND = 1000,
};
#define ANY_RUNNABLE (1 << READY | 1 << IDLE | 1 << PAUSED)

long decisions, turns, simulated_time = CLOCK_AT_START;
struct thread *running;
struct turn turn;
static long choices, idle_turns;
static int idle_turns_left;

/* Numbers a decision, and returns whether the seed makes it. Its random `state` depends on the
   number alone, so that any other decision can be left out. */
static int is_seeded(struct thread *thread, uint64_t *state, int *one_in) {
  long number = decisions++;
  if (number == schedule.focused_decision && thread) reach_focus(thread);
  *state = schedule.seed;
  *one_in = 1 << draw(state, 4);
  *state = draw(state, UINT64_MAX) + number;
  return number >= schedule.first && number < schedule.end;
}

/* Returns 0 for the plain way. */
int decide(struct thread *thread, int options) {
  uint64_t state;
  int one_in;
  if (options < 2 || !is_seeded(thread, &state, &one_in)) return 0;
  return draw(&state, one_in) ? 0 : 1 + draw(&state, options - 1);
}

void enter_state(struct thread *thread, enum state state) {
  thread->state = state;
  thread->since = ++turns;
}

/* The thread that has been in one of `states` for longest. */
static struct thread *oldest(int states, int spinners_too) {
  struct thread *found = 0;
  EACH_THREAD(thread)
    if (states >> thread->state & 1 && (spinners_too || !thread->spinning) &&
        (!found || thread->since < found->since))
      found = thread;
  return found;
}

int has_company(void) { return !!oldest(ANY_RUNNABLE, 1); }

long next_deadline(void) {
  long next = 0;
  EACH_THREAD(thread)
    if (thread->state == WAITING && thread->deadline && (!next || thread->deadline < next))
      next = thread->deadline;
  return next;
}

int is_stepping(struct thread *thread) { return thread->stepping_over || thread->sliding_from; }

void go_on(struct thread *thread) {
  if (thread->unborn) return;
  if (thread->in_call) deliver_answer(thread);
  resume(thread->id, is_stepping(thread) ? PTRACE_SINGLESTEP : PTRACE_CONT, 0);
}

static void run(struct thread *thread) {
  if (thread->state == PAUSED) {
    idle_turns_left = IDLE_TURNS_A_PAUSE;
    EACH_THREAD(other) {
      other->spinning = 0;            /* it may hold the lock that they spin on */
      other->rank -= other->rank > 0; /* or a worker could sit out the whole link */
    }
  }
  if (thread->state != IDLE) idle_turns = 0;
  thread->spinning = 0;
  thread->state = RUNNING;
  running = thread;
  turn = (struct turn){0};
  if (threads->next) trace_turn(thread->number);
  if (has_company()) replant_for_company(thread->process);
  go_on(thread);
}

/* The plain way is the thread that was started first. */
static struct thread *choose_ready(struct thread *previous) {
  int count = 0;
  EACH_THREAD(thread) count += thread->state == READY;
  int chosen = decide(previous, count);
  EACH_THREAD(thread)
    if (thread->state == READY && !chosen--) return thread;
  return 0;
}

static struct thread *first_to_go_on(void) {
  struct thread *found = oldest(1 << PAUSED, 1);
  EACH_THREAD(thread)
    if (thread->state == PAUSED && thread->rank < found->rank) found = thread;
  return found;
}

static void end_timed_waits(void) {
  EACH_THREAD(thread) {
    if (thread->state != WAITING || !thread->deadline || thread->deadline > simulated_time) continue;
    thread->result = thread->result_at_deadline;
    enter_state(thread, READY);
  }
}

/* An idle thread may be waiting for a sleeper, so time passes ever faster. It may also be at work,
   so that has a limit, or the linker's own time limits would fail it. */
static void pass_idle_time(struct thread *thread) {
  enum { LONGEST_YIELD = 1000, SPIN = 10000 };
  if (idle_turns < LONGEST_YIELD) idle_turns++;
  simulated_time += (thread->spinning ? SPIN : idle_turns) * MICROSECOND;
}

/* A busy machine can hold a thread up for longer than another naps. Pauses get only a second for
   that in all, so that they run into no time limit of the linker. */
static int outlasts(long deadline) {
  static long time_left = SECOND;
  long nap = deadline - simulated_time;
  if (!deadline || nap > SECOND / 4 || nap > time_left || depends_on_real_time()) return 0;
  time_left -= nap;
  simulated_time = deadline;
  return 1;
}

static struct thread *choose(struct thread *previous) {
  simulated_time += MICROSECOND;
  end_timed_waits();
  if (++choices % CHOICES_BETWEEN_LOOKS == 0 || !has_company()) notice_returns();
  struct thread *thread;
  if (choices % FAIR_TURN == 0 && (thread = oldest(ANY_RUNNABLE, 1))) return thread;
  if ((thread = choose_ready(previous))) return thread;
  struct thread *paused = first_to_go_on();
  long deadline = next_deadline();
  if (paused) {
    if (idle_turns_left-- <= 0) return paused;
    if ((thread = oldest(1 << IDLE, 0))) return thread;
    return outlasts(deadline) ? choose(previous) : paused;
  }
  if ((thread = oldest(1 << IDLE, 1))) {
    if (deadline) pass_idle_time(thread);
    return thread;
  }
  if (!deadline || depends_on_real_time()) return 0;
  simulated_time = deadline;
  return choose(previous);
}

/* Until the last thread of a process is gone, the others could not tell whether it has ended. */
int is_any_ending(void) {
  EACH_THREAD(thread)
    if (thread->process->ending) return 1;
  return 0;
}

static void switch_from(struct thread *previous) {
  if (running || !threads || is_any_ending()) return;
  struct thread *thread = choose(previous);
  if (thread) run(thread);
}

void next_turn(void) { switch_from(0); }

void give_way(struct thread *thread, enum state state) {
  if (running == thread) running = 0, turn = (struct turn){0};
  if (state == PAUSED) idle_turns_left = IDLE_TURNS_A_PAUSE;
  enter_state(thread, state);
  switch_from(state == BLOCKED || state == HELD ? 0 : thread);
}

void give_way_spinning(struct thread *thread) {
  notice_returns();
  thread->spinning = 1;
  give_way(thread, IDLE);
}

/* A process may run a program that has no pause points, so the seed can also make it start late. */
void after_forking(struct thread *parent, struct thread *child, int is_vfork) {
  enum { PLAIN, AT_ONCE, LATE, LATER, WAYS };
  uint64_t state;
  int way = is_seeded(parent, &state, &(int){0}) ? draw(&state, WAYS) : PLAIN;
  child->process->lateness = way < LATE ? 0 : 1 + (way - LATE) * 2;
  if (is_vfork) return give_way(parent, HELD);
  let_start(child);
  if (way != AT_ONCE) return replant_for_company(parent->process), go_on(parent);
  enter_state(parent, READY);
  run(child);
}

void let_start(struct thread *child) {
  int lateness = child->process->lateness;
  child->process->lateness = 0;
  child->rank = lateness;
  if (lateness) idle_turns_left = IDLE_TURNS_A_PAUSE;
  enter_state(child, lateness ? PAUSED : READY);
}

void after_waking(struct thread *thread, struct thread *woken) {
  if (woken && decide(thread, 2)) {
    enter_state(thread, READY);
    return run(woken);
  }
  if (woken) replant_for_company(thread->process);
  go_on(thread);
}
#endif
