/* Follows the calls that the kernel answers, since any of them may block: on a pipe, a lock, a child.

   A thread that falls asleep in one loses its turn. Whoever wakes it does so in a call of their own,
   so a look after each such call shows who has come back, and the timing leaves no mark. That costs
   two stops a call. A process whose only company is a parent that waits is spared most of them. */
#include "scheduler.h"

#ifdef __x86_64__
#include <sys/wait.h>

/* A thread that makes this many calls in one turn may be polling. */
enum { CALLS_A_TURN = 2048, WEIGHT_OF_FUTILE_CALL = 16 };

static int is_ancestor(const struct process *other, const struct process *process) {
  while (process && process->parent != other) process = process->parent;
  return !!process;
}

static int follows_every_call(const struct thread *thread) {
  EACH_THREAD(other) {
    if (other->process == thread->process ? other->state == BLOCKED
                                          : other->state < WAITING || !is_ancestor(other->process, thread->process))
      return 1;
  }
  return thread->follows_next;
}

int stops_at_calls(pid_t id) {
  struct thread *thread = thread_of(id);
  return thread && (thread->followed || follows_every_call(thread));
}

static int waits_for_child(long call) { return call == SYS_wait4 || call == SYS_waitid; }

int may_be_heard(void) {
  EACH_THREAD(thread)
    if (thread->state == BLOCKED && !waits_for_child(thread->call.number)) return 1;
  return 0;
}

int follow_call(struct thread *thread) {
  struct __ptrace_syscall_info info = call_of(thread->id);
  /* An interruption that is still pending would cut the call short. It arrives before the next try. */
  if (thread->is_interrupted && may_be_cut_short(info.entry.nr)) {
    thread->is_interrupted = thread->followed = 0;
    postpone_call(thread->id);
    return 0;
  }
  thread->call.number = info.entry.nr;
  memcpy(thread->call.arguments, info.entry.args, sizeof info.entry.args);
  thread->sliding_from = 0;
  thread->follows_next = 0;
  thread->followed = 1;
  return 1;
}

void follow_sleeper(struct thread *thread) {
  thread->sliding_from = 0;
  if ((thread->followed = task_of(thread->id)->in_call)) return;
  /* The kernel starts the call again, and then we see it. */
  thread->follows_next = 1;
  interrupt(thread);
}

void block(struct thread *thread) {
  thread->waits_for_outside = !waits_for_linker(thread);
  notice_returns();
  give_way(thread, BLOCKED);
}

static void end_call(struct thread *thread) {
  struct task *task = task_of(thread->id);
  forget_peeks();
  if (task->in_call) leave_call(task);
  if (thread->moved_deadline) set_argument(thread->id, 2, thread->moved_deadline);
  thread->followed = thread->moved_deadline = 0;
}

/* Waits until the thread is either back, or fast asleep. */
static int has_returned(struct thread *thread) {
  for (long nap = SHORTEST_NAP; thread->followed; nap += nap < TICK ? nap : 0) {
    int is_still = read_call(thread, &(struct call){0});
    siginfo_t stop = {0};
    waitid(P_PID, thread->id, &stop, WSTOPPED | WNOHANG | __WALL);
    if (stop.si_pid) end_call(thread);
    else if (is_still) return 0;
    else nap_until_stop(nap);
  }
  return 1;
}

struct thread *notice_returns(void) {
  struct thread *first = 0;
  /* A reader that comes back can wake a writer. */
  for (int again = 1; again--;) {
    EACH_THREAD(thread) {
      if (thread->state != BLOCKED || !has_returned(thread)) continue;
      enter_state(thread, READY);
      first = first ?: thread, again = 1;
    }
  }
  return first;
}

int has_unnoticed_return(void) {
  EACH_THREAD(thread)
    if (thread->state == BLOCKED && !thread->followed) return 1;
  return 0;
}

static struct thread *ready_in_another_process(const struct process *process) {
  struct thread *found = 0;
  EACH_THREAD(other)
    if (other->state == READY && other->process != process && (!found || other->since < found->since))
      found = other;
  return found;
}

/* Processes meet in the kernel, so each call is a place where another may come first. */
static void after_call(struct thread *thread, long result) {
  long call = thread->call.number, *arguments = thread->call.arguments;
  struct thread *victim = call == SYS_kill && arguments[1] == SIGKILL && !result ? thread_of(arguments[0]) : 0;
  if (victim) return victim->process->ending = 1, give_way(thread, READY);
  struct thread *woken = notice_returns();
  if (call == SYS_kill || call == SYS_tgkill || call == SYS_tkill) woken = notice_signals() ?: woken;
  turn.calls += result < 0 || (!result && waits_for_child(call)) ? WEIGHT_OF_FUTILE_CALL : 1;
  if (turn.calls > CALLS_A_TURN) give_way_spinning(thread);
  /* A woken parent runs first: once it has ended or waits again, our calls need not be followed. */
  else if (woken && is_ancestor(woken->process, thread->process)) give_way(thread, READY);
  else after_waking(thread, woken ?: ready_in_another_process(thread->process));
}

int scheduler_takes_call(struct task *task) {
  struct thread *thread = thread_of(task->id);
  if (!thread) return 0;
  struct __ptrace_syscall_info info = call_of(task->id);
  if (info.op == PTRACE_SYSCALL_INFO_ENTRY) {
    int is_made = is_stepping(thread) || !follows_every_call(thread) || follow_call(thread);
    if (debugging && is_made) return 0;
  } else if (thread->followed) {
    end_call(thread);
    if (thread == running) after_call(thread, info.exit.rval);
    else if (!running) wake_in_real_time();
    return 1;
  } else if (debugging || task->in_call) {
    return 0;
  }
  resume(task->id, PTRACE_CONT, 0);
  return 1;
}
#endif
