/* Stops the linker at the system calls that matter, and changes what goes in and comes out. */
#include "tracer.h"

#include <sys/prctl.h>

#include <linux/filter.h>
#include <linux/seccomp.h>

void replace_argument(struct task *task, int index, uint64_t value) {
  set_argument(task->id, index, value);
  task->replaced |= 1 << index;
}

/* The linker's own string stays as it is. The kernel gets another one, on the stack. */
static void redirect_open(struct task *task, int index, uint64_t stack_pointer) {
  uint64_t path = task->arguments[index];
  if (task->replaced) return;
  if (!make_fake_file_for(task->id, path, &task->fake) && !make_random_file(task->id, path, &task->fake)) return;
  const char *other = task->fake.path;
  uint64_t address = (stack_pointer - RED_ZONE - sizeof task->fake.path) & -16;
  poke(task->id, address, other, strlen(other) + 1);
  replace_argument(task, index, address);
}

static struct call call_in(struct task *task) {
  struct call call = {.thread = task->id, .clock = &task->clock, .number = task->call};
  memcpy(call.arguments, task->arguments, sizeof call.arguments);
  return call;
}

/* The original may be shared or constant, so the kernel gets a copy on the stack. */
static void correct_deadline(struct task *task, const struct call *call, uint64_t stack_pointer) {
  struct deadline where = deadline_of(call);
  struct timespec copy[2] = {0};
  if (!true_deadline(call, where, copy)) return;
  uint64_t address = (stack_pointer - RED_ZONE - sizeof copy) & -16;
  poke(task->id, address, copy, sizeof copy);
  replace_argument(task, where.argument, address);
}

int enter_call(struct task *task) {
  struct __ptrace_syscall_info info = call_of(task->id);
  task->call = info.seccomp.nr;
  memcpy(task->arguments, info.seccomp.args, sizeof task->arguments);
  if (task->is_interrupted && may_be_cut_short(task->call) && postpone_call(task->id)) {
    /* Our interruption may still be pending. It then arrives before the call starts again. */
    task->is_interrupted = 0;
    return 0;
  }
  if (start_trapping_cpuid(task)) return 0;
  struct call call = call_in(task);
  if (request.listen && !task->in_compiler) hear_call(task, &call, info.instruction_pointer);
  if (confinement) confine_call(task, &call, info.stack_pointer);
  if (task->in_compiler || (beside_library && !request.shared)) return task->in_call = !!task->replaced;
  if (task->call == SYS_mmap && scatters() && !task->arguments[0]) replace_argument(task, 0, scattered_address());
  if (task->call == SYS_openat) redirect_open(task, 1, info.stack_pointer);
#ifdef SYS_open
  if (task->call == SYS_open) redirect_open(task, 0, info.stack_pointer);
#endif
  if (beside_library) return task->in_call = 1;
  if (request.survey) survey_call(task, info.instruction_pointer);
  before_open(open_flags(&call));
  if (call.number == SYS_wait4 || call.number == SYS_waitid) before_wait(task->id);
  correct_deadline(task, &call, info.stack_pointer);
  task->in_call = 1;
  return 1;
}

void leave_call(struct task *task) {
  struct call call = call_in(task);
  long result = call.result = call_of(task->id).exit.rval;
  for (int at = 0; at < 6; at++)
    if (task->replaced >> at & 1) set_argument(task->id, at, task->arguments[at]);
  close_fake_file(&task->fake);
  if (task->only_seems_to_work) call.result = 0;
  if (!task->in_compiler) finish_call(&call);
  /* The first argument and the result may share a register. */
  if (call.result != result || task->replaced & 1) set_result(task->id, call.result);
  task->in_call = task->replaced = task->only_seems_to_work = 0;
}

/* ---- The seccomp filter ---- */

static struct sock_filter filter[BPF_MAXINSNS];
static int filter_size;

#define ADD(...) (filter[filter_size++] = (struct sock_filter)__VA_ARGS__)
#define LOAD(field) ADD(BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field)))
#define RETURN(action) ADD(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_##action))

static void on_call(int number, unsigned action) {
  ADD(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1));
  ADD(BPF_STMT(BPF_RET | BPF_K, action));
}

static void trap(int number) { on_call(number, SECCOMP_RET_TRACE); }
static void refuse(int number) { on_call(number, SECCOMP_RET_ERRNO | ENOSYS); }

/* Traps a call only if the lower half of an argument passes a BPF test. */
static void trap_if(int number, int argument, int test, unsigned operand) {
  ADD(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 4));
  ADD(BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args) + 8 * argument));
  ADD(BPF_JUMP(BPF_JMP | test | BPF_K, operand, 0, 1));
  RETURN(TRACE);
  LOAD(nr);
}

static void trap_confined(void) {
  trap_path_calls(trap);
  trap_if(SYS_openat, 2, BPF_JSET, O_ACCMODE | O_CREAT | O_TRUNC);
  /* io_uring would change files unseen. Programs do without it, as many kernels have none. */
  refuse(SYS_io_uring_setup);
}

static void trap_files(void) {
#ifdef SYS_open
  trap(SYS_open), trap(SYS_creat), trap(SYS_rename), trap(SYS_link), trap(SYS_symlink);
#endif
#ifdef SYS_renameat
  trap(SYS_renameat);
#endif
  trap(SYS_openat), trap(SYS_openat2), trap(SYS_truncate);
  trap(SYS_renameat2), trap(SYS_linkat), trap(SYS_symlinkat);
}

static void trap_file_status(void) {
#ifdef SYS_stat
  trap(SYS_stat), trap(SYS_lstat);
#endif
  trap(SYS_fstat), trap(SYS_newfstatat), trap(SYS_statx);
}

static void trap_links(void) {
#ifdef SYS_readlink
  trap(SYS_readlink);
#endif
  trap(SYS_readlinkat);
}

static void trap_user_id(void) {
  trap(SYS_getuid), trap(SYS_geteuid), trap(SYS_getresuid);
  trap(SYS_getgid), trap(SYS_getegid), trap(SYS_getresgid);
}

static void trap_cpus(void) {
  trap(SYS_sched_getaffinity), trap(SYS_sched_setaffinity), trap(SYS_getcpu);
  /* As on an older kernel. With rseq a thread would read the number of its CPU from memory. */
  refuse(SYS_rseq);
}

static void trap_clock(void) {
#ifdef SYS_time
  trap(SYS_time);
#endif
  trap(SYS_clock_gettime), trap(SYS_gettimeofday), trap(SYS_adjtimex), trap(SYS_clock_adjtime);
  trap_if(SYS_futex, 3, BPF_JGT, 0), trap(SYS_futex_waitv), trap(SYS_futex_wait);
  trap(SYS_clock_nanosleep), trap(SYS_timer_settime), trap(SYS_timerfd_settime);
  trap(SYS_mq_timedsend), trap(SYS_mq_timedreceive);
}

/* A thread in one of these is not paused, because undo_interruption could not make up for it. */
static void trap_uninterruptible(void) {
  trap_if(SYS_write, 2, BPF_JGT, PIPE_BUF), trap_if(SYS_getrandom, 1, BPF_JGT, 256), trap(SYS_writev);
  trap(SYS_sendto), trap(SYS_sendmsg), trap(SYS_recvfrom), trap(SYS_recvmsg), trap(SYS_sendfile);
#ifndef __x86_64__
  trap(SYS_epoll_pwait), trap(SYS_epoll_pwait2), trap(SYS_rt_sigtimedwait), trap(SYS_io_getevents);
  trap(SYS_semop), trap(SYS_semtimedop), trap(SYS_accept), trap(SYS_accept4), trap(SYS_connect);
#endif
}

static void trap_questions(void) {
  for (const short *number = plain_work; *number >= 0; number++) on_call(*number, SECCOMP_RET_ALLOW);
  RETURN(TRACE);
}

int trap_calls(void) {
#ifdef OWN_ARCHITECTURE
  /* A 32-bit program has other numbers for its calls. */
  LOAD(arch);
  ADD(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OWN_ARCHITECTURE, 1, 0));
  RETURN(ALLOW);
#endif
  LOAD(nr);
  if (confinement) trap_confined();
  if (!beside_library) trap_files(), trap(SYS_wait4), trap(SYS_waitid);
  if (request.shared) trap_files();
  if (request.cpus || request.survey) trap_cpus();
  if ((clock_is_moved() && !beside_library) || request.survey) trap_clock();
  if (clock_is_moved() || request.survey || changes_file_status()) trap_file_status();
  if (request.host_name || request.kernel) trap(SYS_uname);
  if (request.memory || request.load) trap(SYS_sysinfo);
  if (request.file_system || request.blocks) trap(SYS_statfs), trap(SYS_fstatfs);
  if (request.hard_limits) trap(SYS_getrlimit), trap(SYS_prlimit64);
  if (request.terminal) trap(SYS_ioctl);
  if (request.user_id) trap_user_id();
  if (request.inodes || request.entries) trap(SYS_getdents64);
  if (request.own_path) trap_links();
  if (scatters()) trap(SYS_mmap);
  if (watching)
    for (const short *number = writer_calls; *number >= 0; number++) trap(*number);
  if (request.delay) trap_uninterruptible();
  if (request.listen) trap_questions();
  RETURN(ALLOW);
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){filter_size, filter});
}
