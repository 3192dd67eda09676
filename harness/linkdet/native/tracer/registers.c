/* Changes a stopped thread's system call, through its registers. */
#include "tracer.h"

#include <elf.h>
#include <sys/uio.h>
#include <sys/user.h>

#if defined __x86_64__ || defined __aarch64__
static void transfer(int direction, pid_t id, struct user_regs_struct *registers) {
  ptrace(direction, id, NT_PRSTATUS, &(struct iovec){registers, sizeof *registers});
}

static struct user_regs_struct registers_of(pid_t id) {
  struct user_regs_struct registers = {0};
  transfer(PTRACE_GETREGSET, id, &registers);
  return registers;
}
#endif

#ifdef __x86_64__
void set_argument(pid_t id, int index, uint64_t value) {
  struct user_regs_struct all = registers_of(id);
  unsigned long long *arguments[] = {&all.rdi, &all.rsi, &all.rdx, &all.r10, &all.r8, &all.r9};
  *arguments[index] = value;
  transfer(PTRACE_SETREGSET, id, &all);
}

void set_result(pid_t id, long value) {
  ptrace(PTRACE_POKEUSER, id, offsetof(struct user, regs.rax), value);
}

int postpone_call(pid_t id) {
  struct user_regs_struct all = registers_of(id);
  all.rax = all.orig_rax, all.orig_rax = -1, all.rip -= 2;
  transfer(PTRACE_SETREGSET, id, &all);
  return 1;
}

/* A few calls, such as epoll_wait, fail with EINTR on any stop, even on a signal that is ignored
   and that only a traced program gets. The kernel restarts the rest unless a handler runs. This
   gives them all that rule. */
void undo_interruption(struct task *task) {
  enum { RESTART_WITHOUT_HANDLER = -514 };
  struct user_regs_struct all = registers_of(task->id);
  if ((long)all.orig_rax >= 0 && all.orig_rax != SYS_close && (long)all.rax == -EINTR)
    set_result(task->id, RESTART_WITHOUT_HANDLER);
}
#else
void set_argument(pid_t id, int index, uint64_t value) {
#ifdef __aarch64__
  struct user_regs_struct all = registers_of(id);
  all.regs[index] = value;
  transfer(PTRACE_SETREGSET, id, &all);
#endif
  (void)id, (void)index, (void)value;
}

void set_result(pid_t id, long value) { set_argument(id, 0, value); }

int postpone_call(pid_t id) {
  (void)id;
  return 0;
}

void undo_interruption(struct task *task) { (void)task; }
#endif
