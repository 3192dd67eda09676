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
  running = add_process(linker, 0);
  start_ticks();
}

/* The trace tells which program is the linker itself: the one that does things side by side. */
static void note_parallel(struct process *process, int how) {
  static int is_noted;
  if (process->parallel == HAS_THREADS || (how == HAS_PROCESSES && is_noted)) return;
  process->parallel = how, is_noted = 1;
  plant_in_new_modules(process);
}

static void created(struct thread *creator, pid_t id, int event) {
  struct process *process = creator->process;
  int is_thread = !syscall(SYS_tgkill, process->id, id, 0);
  struct thread *thread = is_thread ? add_thread(process, id) : add_process(id, process);
  thread->unborn = 1;
  enter_state(thread, READY);
  if (is_thread) return note_parallel(process, HAS_THREADS), after_waking(creator, thread);
  if (event == PTRACE_EVENT_VFORK) thread->process->vfork_parent = creator->id;
  after_forking(creator, thread, event == PTRACE_EVENT_VFORK);
}

static void release_vfork_parent(struct process *process) {
  struct thread *vfork_parent = thread_of(process->vfork_parent);
  if (vfork_parent && vfork_parent->state == HELD) enter_state(vfork_parent, READY);
  process->vfork_parent = 0;
}

/* Whichever thread called execve, it now has the id of the first. */
static void started_program(struct task *task, struct thread *thread) {
  struct process *process = thread->process;
  for (struct thread *other = threads, *next; other; other = next) {
    next = other->next;
    if (other->process == process && other != thread) remove_thread(other);
  }
  *thread = (struct thread){.id = thread->id, .number = thread->number, .process = process, .next = thread->next};
  running = thread;
  release_vfork_parent(process);
  new_program(task);
  if (task->in_compiler) {
    sched_setaffinity(task->id, sizeof allowed_cpus, &allowed_cpus);
    remove_thread(thread);
    resume(task->id, PTRACE_CONT, 0);
    return next_turn();
  }
  memset(process->loaded, 0, sizeof process->loaded);
  process->entry = process->hit_alone_count = process->parallel = 0;
  process->entropy = process->first_entropy;
  open_memory(process);
  uint64_t entry = fix_layout(process);
  if (entry) stop_at_entry(process, entry);
  else trace("failed the linker is no x86-64 program");
  /* A parent can now go and wait, which makes the child's calls cheaper. */
  notice_returns();
  if (!has_company()) return go_on(thread);
  let_start(thread);
  give_way(thread, thread->state);
}

/* A thread's first stop, or one that we have asked for. */
static void interrupted(struct thread *thread, int signal) {
  thread->is_interrupted = 0;
  if (thread->unborn) {
    thread->unborn = 0;
    if (thread->state == RUNNING) go_on(thread);
  } else if (signal == SIGTRAP && !is_stepping(thread) && !thread->follows_next) {
    look_for_spin(thread);
  } else {
    go_on(thread);
  }
}

static int trapped(struct thread *thread, int may_have_stepped) {
  siginfo_t signal;
  if (!may_have_stepped && at_breakpoint(thread)) return 1;
  if (ptrace(PTRACE_GETSIGINFO, thread->id, 0, &signal)) return 1;
  if (signal.si_code == SI_KERNEL) return at_breakpoint(thread);
  if (signal.si_code != TRAP_TRACE && signal.si_code != TRAP_BRKPT) return 0;
  after_step(thread);
  return 1;
}

int scheduler_takes(struct task *task, int status) {
  int event = status >> 16, signal = WSTOPSIG(status);
  struct thread *thread = thread_of(task->id);
  if (!thread) return 0; /* the compiler */
  if (event == PTRACE_EVENT_STOP) return undo_interruption(task), interrupted(thread, signal), 1;
  int may_have_stepped = is_stepping(thread);
  if (thread->stepping_over) finish_step(thread);
  switch (event) {
  case PTRACE_EVENT_SECCOMP:
    if (answer_call(thread)) return 1;
    thread->sliding_from = 0; /* the main loop does not step */
    return 0;
  case PTRACE_EVENT_EXEC: return started_program(task, thread), 1;
  case PTRACE_EVENT_FORK:
  case PTRACE_EVENT_VFORK:
  case PTRACE_EVENT_CLONE:
    if (!task->created) return 0;
    created(thread, task->created->id, event);
    return 1;
  default: return !event && signal == SIGTRAP && trapped(thread, may_have_stepped);
  }
}

void scheduler_sees_parallel(pid_t id) {
  struct thread *thread = thread_of(id);
  if (thread) note_parallel(thread->process, HAS_PROCESSES);
}

void scheduler_loses(pid_t id, int status) {
  struct thread *thread = thread_of(id);
  if (!thread) return;
  struct process *process = thread->process;
  int is_last = process->thread_count == 1;
  process->ending |= WIFSIGNALED(status);
  if (is_last) release_vfork_parent(process);
  /* The kernel has woken whoever joins the thread or wants its robust locks, but we hold their wait. */
  if (is_last || !process->ending) wake_shared(is_last ? 0 : process, 0);
  remove_thread(thread);
  if (is_last && !is_any_ending()) notice_returns(), notice_signals();
  next_turn();
}
#endif
