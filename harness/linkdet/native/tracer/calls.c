/* Changes the system calls that tell the CPUs and the time. */
#include "tracer.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/user.h>
#include <linux/filter.h>
#include <linux/seccomp.h>

static char cpu_list_path[32];

void prepare_calls(void) {
  if (request.cpus) {
    /* glibc counts CPUs from a file. Inherited through exec, this one stands in for it. */
    int list = fcntl(memfd_create("cpus", MFD_CLOEXEC), F_DUPFD, 200);
    dprintf(list, "0-%ld\n", request.cpus - 1);
    snprintf(cpu_list_path, sizeof cpu_list_path, "/proc/self/fd/%d", list);
  }
}

static void redirect_open(pid_t id, uint64_t path) {
  if (holds(id, path, CGROUP_FILE)) poke(id, path, "/dev/null", sizeof "/dev/null");
  if (holds(id, path, "/sys/devices/system/cpu/online"))
    poke(id, path, cpu_list_path, strlen(cpu_list_path) + 1);
}

int enter_call(struct task *task) {
  struct __ptrace_syscall_info info = call_of(task->id);
  task->call = info.seccomp.nr;
  memcpy(task->arguments, info.seccomp.args, sizeof task->arguments);
  if (task->call == SYS_openat) redirect_open(task->id, task->arguments[1]);
  return task->call != SYS_openat;
}

static void move_stored_clock(pid_t id, uint64_t address, int words) {
  if (!address) return;
  long time[2] = {peek(id, address), peek(id, address + sizeof(long))};
  move_clock(&time[0], &time[1]);
  poke(id, address, time, words * sizeof(long));
}

void leave_call(struct task *task) {
  long result = call_of(task->id).exit.rval;
  uint64_t *arguments = task->arguments;
#ifdef __x86_64__
  size_t result_register = offsetof(struct user, regs.rax);
  if (task->call == SYS_sched_setaffinity) ptrace(PTRACE_POKEUSER, task->id, result_register, 0);
  if (task->call == SYS_time) {
    move_stored_clock(task->id, arguments[0], 1);
    move_clock(&result, 0);
    ptrace(PTRACE_POKEUSER, task->id, result_register, result);
  }
#endif
  if (result < 0) return;
  if (task->call == SYS_sched_getaffinity) {
    unsigned char mask[1024];
    size_t size = (size_t)result < sizeof mask ? (size_t)result : sizeof mask;
    show_cpus(mask, size);
    poke(task->id, arguments[2], mask, size);
  }
  if (task->call == SYS_gettimeofday) move_stored_clock(task->id, arguments[0], 2);
  int time_of_day = arguments[0] == CLOCK_REALTIME || arguments[0] == CLOCK_REALTIME_COARSE;
  if (task->call == SYS_clock_gettime && time_of_day) move_stored_clock(task->id, arguments[1], 2);
}

int trap_calls(void) {
  int calls[8], count = 0;
  if (request.cpus) {
    calls[count++] = SYS_sched_getaffinity, calls[count++] = SYS_sched_setaffinity;
    calls[count++] = SYS_openat;
  }
  if (clock_is_moved()) {
    calls[count++] = SYS_clock_gettime, calls[count++] = SYS_gettimeofday;
#ifdef SYS_time
    calls[count++] = SYS_time;
#endif
  }
  if (!count) return 0;
  struct sock_filter code[12] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
  for (int i = 0; i < count; i++)
    code[1 + i] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, calls[i], count - i, 0);
  code[count + 1] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  code[count + 2] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE);
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){count + 3, code});
}
