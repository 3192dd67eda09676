/* tracer COMMAND...: does from outside what preload.c does from inside, for linkers that are
   linked statically. It pauses threads, shows more CPUs and moves the clock; it cannot reach an
   allocator. It needs only ptrace and seccomp, which a default container allows. */
#define _GNU_SOURCE
#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <time.h>

#include <linux/filter.h>
#include <linux/seccomp.h>

#include "control.h"

enum { MOST_TASKS = 4096, CANNOT_TRACE = 125 };

struct task {
  pid_t id;
  int exempt;        /* part of the compiler, not of the linker */
  int ours;          /* the next stop is one that we asked for */
  long paused_until; /* 0 while it runs */
  uint64_t call, arguments[3];
};

static struct task tasks[MOST_TASKS];
static int task_count, has_threads;
static uint64_t randomness;
static char cpu_list_path[32];

static long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static struct task *find(pid_t id) {
  for (int i = 0; i < task_count; i++)
    if (tasks[i].id == id) return &tasks[i];
  if (task_count == MOST_TASKS) exit(CANNOT_TRACE);
  tasks[task_count] = (struct task){.id = id};
  return &tasks[task_count++];
}

static long peek(pid_t id, uint64_t address) { return ptrace(PTRACE_PEEKDATA, id, address, 0); }

static void poke(pid_t id, uint64_t address, const void *bytes, size_t size) {
  for (size_t done = 0; done < size; done += sizeof(long)) {
    long word = peek(id, address + done);
    memcpy(&word, (char *)bytes + done, size - done < sizeof word ? size - done : sizeof word);
    ptrace(PTRACE_POKEDATA, id, address + done, word);
  }
}

static int holds(pid_t id, uint64_t address, const char *text) {
  size_t size = strlen(text) + 1;
  for (size_t done = 0; done < size; done += sizeof(long)) {
    long word = peek(id, address + done);
    if (memcmp(&word, text + done, size - done < sizeof word ? size - done : sizeof word)) return 0;
  }
  return 1;
}

static struct __ptrace_syscall_info call_of(pid_t id) {
  struct __ptrace_syscall_info info = {0};
  ptrace(PTRACE_GET_SYSCALL_INFO, id, sizeof info, &info);
  return info;
}

static void redirect_open(pid_t id, uint64_t path) {
  if (holds(id, path, cgroup_file)) poke(id, path, "/dev/null", sizeof "/dev/null");
  if (holds(id, path, "/sys/devices/system/cpu/online"))
    poke(id, path, cpu_list_path, strlen(cpu_list_path) + 1);
}

/* Returns whether the call's result needs changing too. */
static int enter_call(struct task *task) {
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

static void leave_call(struct task *task) {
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

static void new_program(struct task *task) {
  char path[32], name[32] = "";
  snprintf(path, sizeof path, "/proc/%d/comm", task->id);
  int file = open(path, O_RDONLY);
  if (read(file, name, sizeof name - 1) > 0 && strstr(name, compiler_entry)) task->exempt = 1;
  close(file);
  if (task->exempt) return;
  /* The new stack holds argc, the arguments, the environment, then the auxiliary vector. */
  uint64_t at = call_of(task->id).stack_pointer;
  at += (peek(task->id, at) + 2) * sizeof(long);
  errno = 0;
  int keeps_environment = 0;
  for (long variable; (variable = peek(task->id, at)) && !errno; at += sizeof(long)) {
    long start[] = {peek(task->id, variable), peek(task->id, variable + sizeof(long))};
    keeps_environment |= !memcmp(start, "LINKDET_STATUS=", 15);
    errno = 0;
  }
  /* A wrapper that drops our variables drops LD_PRELOAD too. */
  if (!keeps_environment) COUNT(beyond_preload);
  for (long type; at += sizeof(long), (type = peek(task->id, at)) && !errno; at += sizeof(long)) {
    if (type == AT_BASE && !peek(task->id, at + sizeof(long))) COUNT(beyond_preload);
    /* Without the vDSO, reading the clock is a system call that we can see. */
    if (type == AT_SYSINFO_EHDR && clock_is_moved())
      ptrace(PTRACE_POKEDATA, task->id, at, AT_IGNORE);
  }
}

static void pause_task(struct task *task, long longest) {
  task->paused_until = now() + 1 + draw(&randomness, longest);
}

static void stopped(struct task *task, int status) {
  int event = status >> 16, signal = WSTOPSIG(status), resume = PTRACE_CONT;
  if (event == PTRACE_EVENT_SECCOMP) {
    if (!task->exempt && enter_call(task)) resume = PTRACE_SYSCALL;
  } else if (event == PTRACE_EVENT_EXEC) {
    new_program(task);
  } else if (event == PTRACE_EVENT_STOP) {
    int asked = task->ours;
    task->ours = 0;
    /* If we did not ask, this is a new thread, and half of those start late. */
    if (request.delay && (asked || draw(&randomness, 2))) {
      pause_task(task, asked ? request.delay : request.delay * 5);
      return;
    }
  } else if (event) {
    unsigned long child;
    ptrace(PTRACE_GETEVENTMSG, task->id, 0, &child);
    if (task->exempt) find(child)->exempt = 1;
    if (event == PTRACE_EVENT_CLONE && !task->exempt) COUNT(threads), has_threads = 1;
  } else if (signal == (SIGTRAP | 0x80)) {
    leave_call(task);
  } else {
    ptrace(PTRACE_CONT, task->id, 0, signal);
    return;
  }
  ptrace(resume, task->id, 0, 0);
}

/* Stopping a sleeping thread would show nothing, and could cut a write to a pipe short. */
static int is_running(pid_t id) {
  char text[128] = "";
  snprintf(text, sizeof text, "/proc/%d/task/%d/stat", id, id);
  int file = open(text, O_RDONLY);
  ssize_t size = read(file, text, sizeof text - 1);
  close(file);
  char *name_end = size > 0 ? memrchr(text, ')', size) : 0;
  return name_end && name_end[2] == 'R';
}

/* Resumes the threads whose pause is over and interrupts another. Returns the time to sleep. */
static long shuffle_threads(void) {
  static long next_interrupt;
  long time = now();
  if (has_threads && time >= next_interrupt) {
    int first = draw(&randomness, task_count);
    for (int i = 0; i < task_count && i < 4; i++) {
      struct task *task = &tasks[(first + i) % task_count];
      if (task->paused_until || task->exempt || !is_running(task->id)) continue;
      task->ours = !ptrace(PTRACE_INTERRUPT, task->id, 0, 0);
      break;
    }
    next_interrupt = time + 20 + draw(&randomness, 100);
  }
  long wake = has_threads ? next_interrupt : time + 100000;
  for (struct task *task = tasks; task < tasks + task_count; task++) {
    if (task->paused_until && task->paused_until <= time) {
      task->paused_until = 0;
      ptrace(PTRACE_CONT, task->id, 0, 0);
    }
    if (task->paused_until && task->paused_until < wake) wake = task->paused_until;
  }
  return wake - time;
}

static int trap_calls(void) {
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

static pid_t launch(char **command) {
  int attached[2];
  if (pipe2(attached, O_CLOEXEC)) exit(CANNOT_TRACE);
  pid_t child = fork();
  if (!child) {
    char go;
    close(attached[1]);
    if (read(attached[0], &go, 1) != 1 || trap_calls()) _exit(CANNOT_TRACE);
    execvp(command[0], command);
    perror(command[0]);
    _exit(127);
  }
  long options = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                 PTRACE_O_TRACEEXEC | PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD |
                 PTRACE_O_EXITKILL;
  if (child < 0 || ptrace(PTRACE_SEIZE, child, 0, options) || write(attached[1], "", 1) != 1) {
    perror("linkdet: ptrace");
    exit(CANNOT_TRACE);
  }
  return child;
}

int main(int argc, char **argv) {
  if (argc < 2) return CANNOT_TRACE;
  read_request();
  randomness = request.seed;
  if (request.cpus) {
    /* glibc counts CPUs from a file. Inherited through exec, this one stands in for it. */
    int list = fcntl(memfd_create("cpus", MFD_CLOEXEC), F_DUPFD, 200);
    dprintf(list, "0-%ld\n", request.cpus - 1);
    snprintf(cpu_list_path, sizeof cpu_list_path, "/proc/self/fd/%d", list);
  }
  pid_t linker = launch(argv + 1);
  COUNT(reached);
  find(linker);
  sigset_t children;
  sigemptyset(&children);
  sigaddset(&children, SIGCHLD);
  sigprocmask(SIG_BLOCK, &children, 0);
  prctl(PR_SET_TIMERSLACK, 1000);

  /* Some linkers exit before their worker does. It gets a second; a straggler dies with us. */
  int status, result = 0;
  long give_up = 0;
  for (pid_t id; (id = waitpid(-1, &status, __WALL | WNOHANG)) >= 0;) {
    if (id == 0) {
      if (give_up && now() > give_up) break;
      long sleep = request.delay ? shuffle_threads() : 100000;
      sigtimedwait(&children, 0, &(struct timespec){0, sleep * 1000});
    } else if (WIFSTOPPED(status)) {
      stopped(find(id), status);
    } else {
      struct task *gone = find(id);
      *gone = tasks[--task_count];
      if (id == linker) result = status, give_up = now() + 1000000;
    }
  }
  if (WIFSIGNALED(result)) {
    signal(WTERMSIG(result), SIG_DFL);
    raise(WTERMSIG(result));
  }
  return WEXITSTATUS(result);
}
