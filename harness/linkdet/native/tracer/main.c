/* The tracer's main loop: waits for threads to stop, and decides when they go on. */
#include "tracer.h"

#include <sys/prctl.h>
#include <sys/wait.h>

static uint64_t randomness;

static long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static void pause_task(struct task *task, long longest) {
  task->paused_until = now() + 1 + draw(&randomness, longest);
}

static void handle_stop(struct task *task, int status) {
  if (scheduled && WSTOPSIG(status) == (SIGTRAP | 0x80) && scheduler_takes_call(task)) return;
  if (debugging && !as_filtered(task, &status)) return;
  int event = status >> 16, signal = WSTOPSIG(status), how = PTRACE_CONT;
  if (watching && writer_takes(task, status)) return;
  if (scheduled && scheduler_takes(task, status)) return;
  if (event == PTRACE_EVENT_SECCOMP) {
    if ((confinement || !task->in_compiler) && enter_call(task)) how = PTRACE_SYSCALL;
  } else if (event == PTRACE_EVENT_EXEC) {
    new_program(task);
  } else if (event == PTRACE_EVENT_STOP) {
    set_breakpoints(task);
    undo_interruption(task);
    int asked = task->is_interrupted;
    task->is_interrupted = 0;
    /* If we did not ask, this is a new thread, and half of those start late. */
    if (request.delay && (asked || draw(&randomness, 2))) {
      pause_task(task, asked ? request.delay : request.delay * 5);
      return;
    }
  } else if (signal == (SIGTRAP | 0x80)) {
    leave_call(task);
  } else if (!event && !(request.listen && hears_signal(task, signal))) {
    undo_interruption(task);
    resume(task->id, PTRACE_CONT, signal);
    return;
  }
  resume(task->id, how, 0);
}

/* A new task can stop before its creator has told of it. It then waits for what it inherits. */
static void stopped(struct task *task, int status) {
  int event = status >> 16;
  forget_peeks();
  if (!task->is_announced) {
    task->first_stop = status;
    return;
  }
  int creates = event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK || event == PTRACE_EVENT_CLONE;
  struct task *created = task->created = creates ? note_creation(task, event) : 0;
  handle_stop(task, status);
  if (scheduled && effects->threads) scheduler_sees_parallel(task->id);
  if (created && created->first_stop) handle_stop(created, created->first_stop);
}

/* Stopping a sleeping thread would show nothing, and could cut a write to a pipe short. */
static int is_running(pid_t id) {
  char text[128], *name_end = strrchr(read_proc(id, "stat", text, sizeof text), ')');
  return name_end && name_end[2] == 'R';
}

/* Resumes the threads whose pause is over and interrupts another. Returns the time to sleep. */
static long shuffle_threads(void) {
  static long next_interrupt;
  long time = now();
  if (effects->threads && time >= next_interrupt) {
    int first = draw(&randomness, task_count);
    for (int i = 0; i < task_count && i < 4; i++) {
      struct task *task = &tasks[(first + i) % task_count];
      if (task->paused_until || task->in_compiler || task->in_call || !is_running(task->id)) continue;
      task->is_interrupted = !ptrace(PTRACE_INTERRUPT, task->id, 0, 0);
      break;
    }
    next_interrupt = time + request.delay / 10 + draw(&randomness, request.delay / 2 + 1);
  }
  long wake = effects->threads ? next_interrupt : time + 100000;
  for (struct task *task = tasks; task < tasks + task_count; task++) {
    if (task->paused_until && task->paused_until <= time) {
      task->paused_until = 0;
      ptrace(PTRACE_CONT, task->id, 0, 0);
    }
    if (task->paused_until && task->paused_until < wake) wake = task->paused_until;
  }
  return wake - time;
}

int main(int argc, char **argv) {
  holding = argc > 1 && !strcmp(argv[1], "--hold");
  argc -= holding, argv += holding;
  if (argc < 2) return CANNOT_TRACE;
  beside_library = argc > 3 && !strcmp(argv[1], "--only-confine");
  if (beside_library) {
    confinement = getenv("LINKDET_CONFINE");
    const char *listens = getenv("LINKDET_LISTEN");
    if ((request.listen = only_listens = listens && strchr(listens, '1'))) prepare_questions();
    read_shared_request();
    if (strcmp(argv[2], "LD_PRELOAD=")) putenv(argv[2]);
    argv += 2;
  } else {
    read_request();
  }
  prepare_redirects();
  randomness = request.seed;
  read_schedule();
  read_watch();
  launch(argv + 1);
  COUNT(reached);
  task_of(linker)->is_announced = 1;
  if (scheduled) start_scheduler();
  sigset_t children;
  sigemptyset(&children);
  sigaddset(&children, SIGCHLD);
  sigprocmask(SIG_BLOCK, &children, 0);
  prctl(PR_SET_TIMERSLACK, 1000);

  int status, result = 0;
  for (;;) {
    pid_t id = scheduled ? wait_and_watch(&status) : waitpid(-1, &status, __WALL | WNOHANG);
    if (id < 0) break;
    if (id == 0) {
      if (scheduled) continue;
      long sleep = request.delay ? shuffle_threads() : 100000;
      sigtimedwait(&children, 0, &(struct timespec){0, sleep * 1000});
    } else if (WIFSTOPPED(status)) {
      stopped(task_of(id), status);
    } else {
      remove_task(task_of(id));
      if (scheduled) scheduler_loses(id, status);
      if (id != linker) continue;
      if (watching) finish_watch();
      /* linkdet may have to kill us, with what the linker has left running. */
      finish_trace();
      linker_ended(result = status);
    }
  }
  finish_trace();
  end_like(result);
}
