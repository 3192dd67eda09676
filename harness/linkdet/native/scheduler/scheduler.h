/* The scheduler runs one thread of each process at a time, and a schedule decides every switch.

   It answers futex calls, sleeps and the clock itself (waits.c), so it knows who can run. A thread
   runs until it waits, yields, spins (stalls.c) or reaches a pause point (points.c). Then turns.c
   picks the next. Addresses (layout.c) and random bytes are the same in every link. A decision that
   had to depend on real time is written to the trace, and that link cannot be replayed exactly.

   Whatever the schedule, the linker sees only what a slow or unfair kernel could show it. */
#pragma once
#include "../tracer/tracer.h"

#ifdef __x86_64__
#include <sys/user.h>

enum { PAGE = 4096, BREAKPOINT = 0xcc, SYSCALL_INSTRUCTION = 0x050f, MOST_MODULES = 32 };
#define SECOND 1000000000L
#define CLOCK_AT_START (1000 * SECOND)

/* A place in the code that is watched, or where a thread is paused. */
struct site {
  uint64_t address;   /* as in the ELF file */
  int hits_left;      /* until the pause */
  int rank;           /* a pause outlasts those of lower rank */
  int steps;          /* from that hit to the pause */
  uint8_t module;
  uint8_t original;   /* the byte under the breakpoint; BREAKPOINT until it is known */
  uint8_t watched, focused, done;
  uint8_t times_alone;
};

struct module {
  char *path;
  struct site *sites; /* by address */
  size_t count;
};

/* The file LINKDET_SCHEDULE, as schedules.py writes it. */
struct schedule {
  uint64_t seed;
  long first, end; /* the seed makes the decisions with these numbers */
  long time_of_day;
  int time_was_used;
  long focused_decision;
  struct module modules[MOST_MODULES];
  int module_count;
};

enum state {
  RUNNING,
  READY,
  IDLE,    /* has yielded or spins: it runs when nobody is ready */
  PAUSED,  /* at a pause point */
  WAITING, /* on a futex, or asleep */
  LOOSE,   /* blocked in the kernel, where we cannot tell what it waits for */
};

struct thread {
  pid_t id;
  int number; /* in the order of creation */
  struct process *process;
  struct thread *next;
  enum state state;
  long since;   /* the turn at which it entered that state */
  int unborn;   /* its first stop has not come yet */
  int spinning;
  int rank;     /* of its pause */
  struct site *stepping_over;
  struct site *sliding_from; /* it pauses after `steps_left` more instructions */
  int steps_left;

  /* The system call that we answer when it runs again. */
  int in_call;
  int at_call; /* for debugging.c: it is stopped at the start of one */
  struct user_regs_struct registers;
  uint64_t futex;
  uint32_t futex_bits;
  int futex_shared;
  long deadline; /* 0 for none */
  long result, result_at_deadline;
};

struct stall {
  long ticks, ticks_asleep, next_look;
  long cpu_at_start, cpu_at_loop;
  struct user_regs_struct last_seen;
};

struct process {
  pid_t id;
  struct process *next, *parent;
  struct thread *threads, *running;
  int threads_started, ending;
  int memory; /* /proc/ID/mem */
  uint64_t entry;
  uint8_t entry_byte;
  uint64_t bias[MOST_MODULES];
  uint8_t loaded[MOST_MODULES];
  long turns, choices, clock, clock_reads, idle_turns;
  int idle_turns_left, futile_wakes, has_timer;
  uint64_t entropy;
  struct stall stall;
};

/* files.c */
extern struct schedule schedule;
void trace(const char *format, ...) __attribute__((format(printf, 1, 2)));
int has_traced(void);
void trace_turn(int thread);
void inexact(const char *reason);
void reach_focus(struct thread *thread);

/* threads.c */
extern struct process *processes;
struct thread *thread_of(pid_t id);
struct thread *add_thread(struct process *process, pid_t id);
struct process *add_process(pid_t id, struct process *parent);
void remove_thread(struct thread *thread);
void open_memory(struct process *process);
int load(struct process *process, uint64_t address, void *bytes, size_t size);
void store(struct process *process, uint64_t address, const void *bytes, size_t size);
int wait_for_stop(pid_t id);
struct mapping {
  uint64_t start, end, offset;
  char rights[5], path[PAGE];
};
FILE *open_mappings(pid_t id);
int next_mapping(FILE *mappings, struct mapping *mapping);

/* turns.c */
extern long decisions;
int decide(struct thread *thread, int options);
void enter_state(struct thread *thread, enum state state);
int has_company(struct thread *thread);
int is_stepping(struct thread *thread);
void go_on(struct thread *thread);
void give_way(struct thread *thread, enum state state);
void after_waking(struct thread *thread, struct thread *woken);
void next_turn(struct process *process);
int has_children(struct process *process);
int depends_on_others(struct process *process);

/* waits.c */
int is_answered(long call);
int answer_call(struct thread *thread);
void wake_all(struct process *process, int only_shared);

/* points.c */
void stop_at_entry(struct process *process, uint64_t entry);
void plant_in_new_modules(struct process *process);
void replant_for_company(struct process *process);
void finish_step(struct thread *thread);
void after_step(struct thread *thread);
int at_breakpoint(struct thread *thread);
void remove_breakpoints(struct process *process);

/* layout.c: returns the entry point, or 0 for a program that is not for x86-64. */
uint64_t fix_layout(struct process *process);
/* Makes a thread run the system call instruction that `registers` point to. Returns the result. */
long make_call(pid_t id, struct user_regs_struct registers, long number, const uint64_t arguments[6]);

/* forks.c: returns once for each link, in another tracer and with a copy of the process. */
void hold(struct process *process);

/* stops.c */
void share_one_cpu(pid_t id);

/* debugging.c */
void leave_stopped(struct thread *focused);

/* stalls.c */
void start_ticks(void);
void look_for_spin(struct thread *thread);
#endif
