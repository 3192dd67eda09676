/* Answers the system calls that wait, wake, tell the time or give random bytes. */
#include "scheduler.h"

#ifdef __x86_64__
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

enum { CLOCK_READS_A_TURN = 1000, CLOCK_READS_OF_A_WATCHER = 32, CLOCK_STEP = 1000 };

int has_timer;

static const int answered[] = {
    SYS_futex, SYS_sched_yield, SYS_clock_gettime, SYS_gettimeofday, SYS_time, SYS_nanosleep,
    SYS_clock_nanosleep, SYS_getcpu, SYS_getrandom,
    /* These are only looked at. */
    SYS_exit_group, SYS_kill, SYS_tgkill, SYS_tkill,
    SYS_alarm, SYS_setitimer, SYS_timer_settime, SYS_timerfd_settime,
    SYS_write, SYS_writev, SYS_sendfile, SYS_sendto, SYS_sendmsg, SYS_recvfrom, SYS_recvmsg,
};
/* As on an older kernel. With rseq a thread could read the number of its CPU from memory. */
static const int unknown[] = {SYS_rseq, SYS_futex_waitv};

enum { ANSWERED = LENGTH(answered), CALLS = ANSWERED + LENGTH(unknown) };

static int nth_call(int i) { return i < ANSWERED ? answered[i] : unknown[i - ANSWERED]; }

int is_answered(long call) {
  for (int i = 0; i < CALLS; i++)
    if (call == nth_call(i)) return 1;
  return 0;
}

int trap_scheduled_calls(void) {
  struct sock_filter code[CALLS + 6] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH_X86_64, 0, CALLS + 1),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      [CALLS + 3] = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
  };
  for (int i = 0; i < CALLS; i++) {
    int distance = CALLS - i + (i >= ANSWERED);
    code[3 + i] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, nth_call(i), distance, 0);
  }
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){CALLS + 6, code});
}

/* What must be added to the simulated time to get what a clock shows. */
static long origin_of(clockid_t clock) {
  if (clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID) return -CLOCK_AT_START;
  if (!tells_time_of_day(clock)) return 0;
  schedule.time_was_used = 1;
  return moved_time(schedule.time_of_day * SECOND) - CLOCK_AT_START;
}

static void answer(struct thread *thread, long result) {
  thread->result = result;
  go_on(thread);
}

static void tell_time(struct thread *thread, clockid_t clock, uint64_t address, long unit) {
  struct process *process = thread->process;
  long time = origin_of(clock) + (simulated_time += CLOCK_STEP);
  long parts[2] = {time / SECOND, time % SECOND / unit};
  if (address) store(process, address, parts, unit == SECOND ? sizeof *parts : sizeof parts);
  thread->result = unit == SECOND ? parts[0] : 0;
  if (++turn.clock_reads < (thread->watches_clock ? CLOCK_READS_OF_A_WATCHER : CLOCK_READS_A_TURN))
    return go_on(thread);
  /* It waits by watching the clock, and is soon recognised again. */
  simulated_time += turn.clock_reads * (SECOND / 10000);
  thread->watches_clock = 1;
  give_way_spinning(thread);
}

/* Sets the deadline from a timespec that counts from `origin`. Returns an error as the kernel does. */
static long read_deadline(struct thread *thread, uint64_t address, long origin) {
  struct timespec time;
  if (!load(thread->process, address, &time, sizeof time)) return -EFAULT;
  if (time.tv_sec < 0 || time.tv_nsec < 0 || time.tv_nsec >= SECOND) return -EINVAL;
  int never = time.tv_sec > INT64_MAX / SECOND / 2;
  long deadline = never ? 0 : time.tv_sec * SECOND + time.tv_nsec - origin;
  thread->deadline = never || deadline > 0 ? deadline : 1;
  return 0;
}

static void sleep_until(struct thread *thread, uint64_t timespec, long origin) {
  thread->futex = 0;
  thread->result = thread->result_at_deadline = read_deadline(thread, timespec, origin);
  if (thread->result) return go_on(thread);
  /* A short sleep is a way to yield, and must not keep a paused thread waiting. */
  if (thread->deadline && thread->deadline <= simulated_time + SECOND / 10000) {
    if (thread->deadline > simulated_time) simulated_time = thread->deadline;
    return give_way(thread, IDLE);
  }
  give_way(thread, WAITING);
}

static long compare_word(struct thread *thread, uint64_t address, uint32_t expected) {
  uint32_t word;
  if (!load(thread->process, address, &word, sizeof word)) return -EFAULT;
  return word == expected ? 0 : -EAGAIN;
}

static void wait_on_futex(struct thread *thread, uint32_t bits, long origin) {
  struct user_regs_struct *call = &thread->registers;
  thread->deadline = 0;
  long error = call->r10 ? read_deadline(thread, call->r10, origin) : 0;
  if (error || (error = compare_word(thread, call->rdi, call->rdx))) return answer(thread, error);
  thread->watches_clock = 0;
  thread->futex = call->rdi;
  thread->futex_bits = bits;
  thread->futex_shared = !(call->rsi & FUTEX_PRIVATE_FLAG);
  thread->result = 0;
  thread->result_at_deadline = -ETIMEDOUT;
  give_way(thread, WAITING);
}

static int waits_on(const struct thread *thread, const struct process *process, uint64_t futex, uint32_t bits) {
  return thread->state == WAITING && thread->process == process && thread->futex && thread->futex == futex &&
         thread->futex_bits & bits;
}

/* Wakes up to `most` waiters, adds them to the thread's result, and returns one of them. */
static struct thread *wake(struct thread *thread, uint64_t futex, uint32_t bits, int most) {
  struct thread *first = 0;
  int count = 0;
  EACH_THREAD(other) count += waits_on(other, thread->process, futex, bits);
  for (; count && most > 0; count--, most--, thread->result++) {
    int skipped = most < count ? decide(thread, count) : 0;
    struct thread *other = threads;
    while (!waits_on(other, thread->process, futex, bits) || skipped--) other = other->next;
    enter_state(other, READY);
    if (!first) first = other;
  }
  return first;
}

/* A futex wait may always end without cause, so this serves wherever we do not know whom to wake. */
struct thread *wake_shared(const struct process *only, const struct process *except) {
  struct thread *first = 0;
  EACH_THREAD(thread) {
    if (thread->state != WAITING || !thread->futex || !thread->futex_shared) continue;
    if (thread->process == except || (only && thread->process != only)) continue;
    enter_state(thread, READY);
    if (!first) first = thread;
  }
  return first;
}

static struct thread *requeue(struct thread *thread) {
  struct user_regs_struct *call = &thread->registers;
  struct thread *woken = wake(thread, call->rdi, ~0, call->rdx);
  int most = call->r10;
  EACH_THREAD(other)
    if (most > 0 && waits_on(other, thread->process, call->rdi, ~0)) other->futex = call->r8, most--, thread->result++;
  return woken;
}

/* Changes a second word, and wakes the waiters of both. Those of the second may wake without cause. */
static struct thread *wake_and_change(struct thread *thread) {
  struct user_regs_struct *call = &thread->registers;
  uint32_t word = 0, operation = call->r9 >> 28 & 15, operand = (int32_t)(call->r9 << 8) >> 20;
  if (operation & FUTEX_OP_OPARG_SHIFT) operand = 1u << (operand & 31);
  load(thread->process, call->r8, &word, sizeof word);
  uint32_t results[8] = {operand, word + operand, word | operand, word & ~operand, word ^ operand};
  store(thread->process, call->r8, &results[operation & 7], sizeof word);
  wake(thread, call->r8, ~0, call->r10);
  return wake(thread, call->rdi, ~0, call->rdx);
}

static void leave_to_kernel(struct thread *thread, int follows) {
  thread->in_call = 0;
  if (follows) follow_call(thread);
  go_on(thread);
}

static void answer_futex(struct thread *thread) {
  struct user_regs_struct *call = &thread->registers;
  struct thread *woken = 0;
  int command = call->rsi & FUTEX_CMD_MASK, most = (int)call->rdx > 1 ? (int)call->rdx : 1;
  clockid_t clock = call->rsi & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;
  thread->result = command == FUTEX_CMP_REQUEUE ? compare_word(thread, call->rdi, call->r9) : 0;
  switch (command) {
  case FUTEX_WAIT: return wait_on_futex(thread, ~0, -simulated_time);
  case FUTEX_WAIT_BITSET: return wait_on_futex(thread, call->r9, origin_of(clock));
  case FUTEX_WAKE: woken = wake(thread, call->rdi, ~0, most); break;
  case FUTEX_WAKE_BITSET: woken = wake(thread, call->rdi, call->r9, most); break;
  case FUTEX_WAKE_OP: woken = wake_and_change(thread); break;
  case FUTEX_REQUEUE:
  case FUTEX_CMP_REQUEUE: woken = thread->result ? 0 : requeue(thread); break;
  default: return leave_to_kernel(thread, 1); /* locks with priority inheritance */
  }
  if (!(call->rsi & FUTEX_PRIVATE_FLAG)) woken = wake_shared(0, thread->process) ?: woken;
  after_waking(thread, woken);
}

static void give_random_bytes(struct thread *thread, uint64_t address, size_t size) {
  uint64_t words[512];
  if (size > sizeof words) size = sizeof words;
  for (size_t i = 0; i * sizeof *words < size; i++) words[i] = draw(&thread->process->entropy, UINT64_MAX);
  store(thread->process, address, words, size);
  answer(thread, size);
}

/* A thread has to run for its handler to be called. */
struct thread *notice_signals(void) {
  struct thread *first = 0;
  EACH_THREAD(thread) {
    if (thread->state != WAITING || !has_signal(thread)) continue;
    thread->is_signalled = 1;
    enter_state(thread, READY);
    if (!first) first = thread;
  }
  return first;
}

static void interrupt_wait(struct thread *thread) {
  struct user_regs_struct *call = &thread->registers;
  uint64_t rest = call->orig_rax == SYS_nanosleep ? call->rsi : call->rsi & TIMER_ABSTIME ? 0 : call->r10;
  long left = thread->deadline > simulated_time ? thread->deadline - simulated_time : 0;
  if (!thread->futex && rest) store(thread->process, rest, (long[]){left / SECOND, left % SECOND}, 2 * sizeof left);
  thread->result = -EINTR;
}

void deliver_answer(struct thread *thread) {
  struct user_regs_struct *call = &thread->registers;
  int was_signalled = thread->is_signalled;
  thread->in_call = thread->followed = thread->is_signalled = 0;
  if (was_signalled) {
    /* Another thread may have taken the signal by now. */
    if (!has_signal(thread)) return (void)postpone_call(thread->id);
    /* Only the kernel knows whether the handler lets a wait without a limit start again. */
    if (thread->futex && !call->r10) return;
    interrupt_wait(thread);
  }
  call->orig_rax = -1;
  call->rax = thread->result;
  ptrace(PTRACE_SETREGS, thread->id, 0, call);
}

/* The kernel keeps timers, so it must get a deadline as far ahead of its own clock as it is of ours. */
static void set_timer(struct thread *thread) {
  struct user_regs_struct *call = &thread->registers;
  struct itimerspec limit;
  thread->in_call = 0;
  if (call->rsi & TIMER_ABSTIME && load(thread->process, call->rdx, &limit, sizeof limit) &&
      limit.it_value.tv_sec > 0 && limit.it_value.tv_sec < INT64_MAX / SECOND / 2 && follow_call(thread)) {
    long ahead = limit.it_value.tv_sec * SECOND + limit.it_value.tv_nsec - simulated_time;
    clockid_t clock = labs(ahead - origin_of(CLOCK_REALTIME)) < labs(ahead) ? CLOCK_REALTIME : CLOCK_MONOTONIC;
    ahead -= origin_of(clock);
    long deadline = true_time(clock) + (ahead > 0 ? ahead : 0);
    limit.it_value = (struct timespec){deadline / SECOND, deadline % SECOND};
    uint64_t copy = (call->rsp - RED_ZONE - sizeof limit) & -16;
    store(thread->process, copy, &limit, sizeof limit);
    thread->moved_deadline = call->rdx;
    set_argument(thread->id, 2, copy);
  }
  go_on(thread);
}

static void tell_cpu(struct thread *thread) {
  uint64_t addresses[] = {thread->registers.rdi, thread->registers.rsi};
  unsigned cpu_and_node[] = {shown_cpu(thread->id, 0), 0};
  for (int i = 0; i < 2; i++)
    if (addresses[i]) store(thread->process, addresses[i], &cpu_and_node[i], sizeof(unsigned));
  answer(thread, 0);
}

/* Returns whether the call is one of ours. */
int answer_call(struct thread *thread) {
  struct user_regs_struct *call = &thread->registers;
  if (ptrace(PTRACE_GETREGS, thread->id, 0, call)) return 1;
  thread->in_call = 1;
  long number = call->orig_rax;
  if (number == SYS_sched_yield || number == SYS_nanosleep || number == SYS_clock_nanosleep) note_poll(thread);
  else note_progress();
  switch (number) {
  case SYS_futex: answer_futex(thread); break;
  case SYS_sched_yield: thread->result = 0, give_way(thread, IDLE); break;
  case SYS_nanosleep: sleep_until(thread, call->rdi, -simulated_time); break;
  case SYS_clock_nanosleep:
    sleep_until(thread, call->rdx, call->rsi & TIMER_ABSTIME ? origin_of(call->rdi) : -simulated_time);
    break;
  case SYS_clock_gettime: tell_time(thread, call->rdi, call->rsi, 1); break;
  case SYS_gettimeofday: tell_time(thread, CLOCK_REALTIME, call->rdi, 1000); break;
  case SYS_time: tell_time(thread, CLOCK_REALTIME, call->rdi, SECOND); break;
  case SYS_getrandom: give_random_bytes(thread, call->rdi, call->rsi); break;
  case SYS_getcpu: tell_cpu(thread); break;
  case SYS_rseq:
  case SYS_futex_waitv: answer(thread, -ENOSYS); break;
  case SYS_exit_group: thread->process->ending = 1, leave_to_kernel(thread, 0); break;
  case SYS_alarm:
  case SYS_setitimer: has_timer = 1, leave_to_kernel(thread, 0); break;
  case SYS_timer_settime: has_timer = 1, set_timer(thread); break;
  case SYS_timerfd_settime: set_timer(thread); break;
  /* A call that is followed is never interrupted, which could leave a part of its work undone. */
  case SYS_write: leave_to_kernel(thread, call->rdx > PIPE_BUF || may_be_heard()); break;
  default:
    if (!is_answered(call->orig_rax)) {
      thread->in_call = 0;
      return 0;
    }
    leave_to_kernel(thread, 1);
  }
  return 1;
}
#endif
