/* Waits for the next stop, and meanwhile looks at a thread that makes none, or at why nobody runs. */
#include "scheduler.h"

#ifdef __x86_64__
#include <sys/time.h>
#include <sys/wait.h>

enum {
  MOST_TICKS_BETWEEN_LOOKS = 16,
  /* Of what is rare and not urgent: a deadlock, or a thread that has no other waiting for it. */
  TICKS_BETWEEN_CHECKS = 25,
  LOOKS_AT_COMPILER = 8,
};

static volatile sig_atomic_t ticked;

static void on_timer(int signal) { ticked = signal; }

void start_ticks(void) {
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_timer}, 0);
  struct timeval tick = {0, TICK / 1000};
  setitimer(ITIMER_REAL, &(struct itimerval){tick, tick}, 0);
}

void interrupt(struct thread *thread) {
  thread->is_interrupted = 1;
  ptrace(PTRACE_INTERRUPT, thread->id, 0, 0);
}

int nap_until_stop(long nanoseconds) {
  sigset_t children;
  sigemptyset(&children);
  sigaddset(&children, SIGCHLD);
  return sigtimedwait(&children, 0, &(struct timespec){0, nanoseconds}) > 0;
}

static int has_compiler(void) {
  for (struct task *task = tasks; task < tasks + task_count; task++)
    if (task->in_compiler) return 1;
  return 0;
}

/* Whether something that we do not schedule could end a wait. That counts as so once the first
   thread (number 0) is gone too: nobody may wait for the processes that are left behind. */
int depends_on_real_time(void) {
  EACH_THREAD(thread)
    if (thread->state == BLOCKED && thread->waits_for_outside) return 1;
  return has_timer || has_compiler() || threads->number;
}

/* linkdet and the compiler take their time, and that must not decide who runs. But the compiler may
   itself be waiting for another of the linker's threads. */
static int keeps_turn(struct thread *thread) {
  if (prints(thread)) return 1;
  for (struct task *task = tasks; task < tasks + task_count; task++)
    if (task->in_compiler && read_state(task->id, 0) != 'S') return turn.looks_asleep = 0, 1;
  return has_compiler() && ++turn.looks_asleep < LOOKS_AT_COMPILER;
}

static int has_lost_turn(struct thread *thread) {
  return read_call(thread, &thread->call) && read_state(thread->id, 0) == 'S' && !keeps_turn(thread);
}

/* The kernel reports the end of a first thread only with that of the last. */
static int has_ended_alone(struct thread *thread) {
  if (thread->id != thread->process->id) return 0;
  EACH_THREAD(other) {
    char state = other->process == thread->process && other != thread ? read_state(other->id, 0) : 0;
    if (state == 't' || state == 'S') return 1;
  }
  return 0;
}

static void watch_running(struct thread *thread) {
  if (++turn.ticks < turn.next_look || turn.ticks == 1 || thread->unborn) return;
  int is_awaited = has_company() || next_deadline() || has_unnoticed_return();
  if (!is_awaited && turn.ticks % TICKS_BETWEEN_CHECKS) return;
  char state = read_state(thread->id, 0);
  if (state == 'Z' && has_ended_alone(thread)) {
    wake_shared(thread->process, 0);
    give_way(thread, HELD);
  } else if (state == 'S' && !thread->followed && has_lost_turn(thread)) {
    follow_sleeper(thread);
  } else if (state == 'R' && !thread->followed) {
    long gap = turn.ticks / 2;
    turn.next_look = turn.ticks + (gap < MOST_TICKS_BETWEEN_LOOKS ? gap : MOST_TICKS_BETWEEN_LOOKS);
    interrupt(thread);
  }
}

void wake_in_real_time(void) {
  long last_turn = turns;
  EACH_THREAD(thread)
    if (thread->state == BLOCKED && !thread->followed && (thread->since != last_turn || next_deadline()))
      inexact("the linker waited for something outside it");
  next_turn();
}

static int is_deadlocked(void) {
  EACH_THREAD(thread) {
    char state = read_state(thread->id, 0);
    if (state != 't' && state != 'S' && (state != 'Z' || thread->state != HELD)) return 0;
    if (waits_on_named_futex(thread)) return wake_shared(thread->process, 0), 0;
  }
  return !depends_on_real_time() && !next_deadline();
}

/* Nobody can run. A signal, a write to shared memory or the passing of real time may change that. */
static void watch_waiting(void) {
  long deadline = next_deadline();
  if (deadline) simulated_time = simulated_time + TICK < deadline ? simulated_time + TICK : deadline;
  if (++turn.ticks % TICKS_BETWEEN_CHECKS == 0 && !notice_signals() && !notice_returns() && is_deadlocked())
    end_as_deadlocked();
  if (has_company() && threads->next) inexact("the linker waited for something outside it");
  if (has_company() || deadline) next_turn();
}

pid_t wait_and_watch(int *status) {
  /* A call that blocks is noticed long before the next tick. */
  for (long nap = SHORTEST_NAP; !ticked && running && running->followed && !is_any_ending();) {
    pid_t id = waitpid(-1, status, __WALL | WNOHANG);
    if (id) return id;
    if (nap_until_stop(nap)) continue;
    if (has_lost_turn(running)) return block(running), 0;
    if (nap < TICK) nap *= 2;
  }
  pid_t id = ticked ? 0 : waitpid(-1, status, __WALL);
  if (id > 0 || (id < 0 && errno != EINTR)) return id;
  ticked = 0;
  if (!threads || is_any_ending()) return 0;
  if (running) watch_running(running);
  else watch_waiting();
  return 0;
}
#endif
