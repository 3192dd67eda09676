/* Leaves the linker stopped, and no longer traced, so that a debugger can take it over.

   A seccomp filter cannot be taken off again, and without us it would fail the calls that it traps.
   So a link that is to be debugged has none, and stops at every system call instead. */
#include "scheduler.h"

int debugging;

#ifdef __x86_64__
void resume_for_debugging(pid_t id, int how, int signal) {
  long counter = ptrace(PTRACE_PEEKUSER, id, offsetof(struct user, regs.rip), 0);
  struct thread *thread = thread_of(id);
  int enters_call = (uint16_t)peek(id, counter) == SYSCALL_INSTRUCTION && thread && !thread->at_call;
  if (thread) thread->at_call = 0;
  ptrace(how == PTRACE_SINGLESTEP && !enters_call ? how : PTRACE_SYSCALL, id, 0, signal);
}

int as_filtered(struct task *task, int *status) {
  if (WSTOPSIG(*status) != (SIGTRAP | 0x80)) return 1;
  struct __ptrace_syscall_info call = call_of(task->id);
  struct thread *thread = thread_of(task->id);
  if (call.op != PTRACE_SYSCALL_INFO_ENTRY) {
    if (task->in_call) return 1;
  } else if (thread && (is_answered(call.entry.nr) || call.entry.nr == SYS_openat ||
                        (confinement && is_path_call(call.entry.nr)) ||
                        call.entry.nr == SYS_sched_getaffinity || call.entry.nr == SYS_sched_setaffinity)) {
    thread->at_call = 1;
    *status = PTRACE_EVENT_SECCOMP << 16 | SIGTRAP << 8 | 0x7f;
    return 1;
  }
  resume(task->id, PTRACE_CONT, 0);
  return 0;
}

/* A thread whose call we have not answered yet makes it in the kernel, once it goes on. */
void leave_stopped(struct thread *focused) {
  EACH_THREAD(thread) {
    struct process *process = thread->process;
    if (!process->ending) remove_breakpoints(process), close(process->memory);
    process->memory = -1, process->ending = 1;
  }
  kill(focused->process->id, SIGSTOP);
  EACH_THREAD(thread) {
    int is_in_kernel = thread->state == BLOCKED && thread->followed;
    if (is_in_kernel) interrupt(thread);
    if (!(thread->unborn || is_in_kernel) || wait_for_stop(thread->id)) ptrace(PTRACE_DETACH, thread->id, 0, 0);
  }
  trace("stopped %d %d", focused->process->id, focused->id);
  finish_trace();
}
#endif
