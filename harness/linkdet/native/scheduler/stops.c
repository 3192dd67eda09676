/* Where the tracer's main loop hands over: sorts each stop of a thread. */
#include "scheduler.h"

#ifdef __x86_64__
#include <sched.h>
#include <sys/wait.h>

static cpu_set_t allowed_cpus;

/* Only we or one thread run at a time, and each hand-over costs far less within one CPU. */
void share_one_cpu(pid_t id) {
  cpu_set_t current = {0};
  CPU_SET(sched_getcpu(), &current);
  sched_getaffinity(0, sizeof allowed_cpus, &allowed_cpus);
  sched_setaffinity(0, sizeof current, &current);
  sched_setaffinity(id, sizeof current, &current);
}

void start_scheduler(void) {
  if (!debugging && !holding) share_one_cpu(linker);
  add_process(linker, 0);
  start_ticks();
}

static void created(struct thread *creator, pid_t id) {
  struct process *process = creator->process;
  int is_thread = !syscall(SYS_tgkill, process->id, id, 0);
  struct thread *thread = is_thread ? add_thread(process, id) : add_process(id, process)->running;
  thread->unborn = 1;
  if (!is_thread) return go_on(thread), after_waking(creator, 0);
  enter_state(thread, READY);
  if (thread->number == 1) plant_in_new_modules(process);
  after_waking(creator, thread);
}

static void started_program(struct task *task, struct thread *thread) {
  struct process *parent = thread->process->parent, *process = thread->process;
  pid_t id = process->id;
  while (process->threads->next) remove_thread(process->threads);
  remove_thread(process->threads);
  new_program(task);
  if (task->exempt) {
    sched_setaffinity(id, sizeof allowed_cpus, &allowed_cpus);
    return resume(id, PTRACE_CONT, 0);
  }
  process = add_process(id, 0);
  process->parent = parent;
  uint64_t entry = fix_layout(process);
  if (entry) stop_at_entry(process, entry);
  else trace("failed the linker is no x86-64 program");
  go_on(process->running);
}

/* A thread's first stop, or one that stalls.c has asked for. */
static void interrupted(struct thread *thread, int signal) {
  if (thread->unborn) {
    thread->unborn = 0;
    if (thread->state == RUNNING) go_on(thread);
  } else if (thread->state == RUNNING && signal == SIGTRAP && !is_stepping(thread)) {
    look_for_spin(thread);
  } else {
    go_on(thread);
  }
}

static int trapped(struct thread *thread) {
  siginfo_t signal;
  if (ptrace(PTRACE_GETSIGINFO, thread->id, 0, &signal)) return 1;
  if (signal.si_code == SI_KERNEL) return at_breakpoint(thread);
  if (signal.si_code != TRAP_TRACE && signal.si_code != TRAP_BRKPT) return 0;
  after_step(thread);
  return 1;
}

/* Returns whether the stop is dealt with. If not, the caller lets the thread go on. */
int scheduler_takes(struct task *task, int status) {
  int event = status >> 16, signal = WSTOPSIG(status);
  struct thread *thread = thread_of(task->id);
  if (!thread) return 0; /* the compiler */
  if (event == PTRACE_EVENT_STOP) return undo_interruption(task), interrupted(thread, signal), 1;
  if (thread->stepping_over) finish_step(thread);
  if (thread->state == LOOSE) inexact("a thread waited in the kernel for another");
  switch (event) {
  case PTRACE_EVENT_SECCOMP:
    if (answer_call(thread)) return 1;
    thread->sliding_from = 0; /* the main loop does not step */
    return 0;
  case PTRACE_EVENT_EXEC: return started_program(task, thread), 1;
  case PTRACE_EVENT_FORK:
  case PTRACE_EVENT_VFORK:
  case PTRACE_EVENT_CLONE: return task->created && (created(thread, task->created->id), 1);
  default: return !event && signal == SIGTRAP && trapped(thread);
  }
}

void scheduler_loses(pid_t id) {
  struct thread *thread = thread_of(id);
  if (!thread) return;
  struct process *process = thread->process;
  int last = !process->threads->next;
  if (thread->state == LOOSE && !process->ending) inexact("a thread waited in the kernel for another");
  remove_thread(thread);
  if (last) return;
  /* The kernel has woken whoever joins the thread, but we hold their wait. */
  wake_all(process, 1);
  next_turn(process);
}
#endif
