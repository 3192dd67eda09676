/* The scheduler runs one thread of the linker at a time, in whichever of its processes, and a
   schedule decides every switch.

   It answers futex calls, sleeps and the clock itself (waits.c), and follows the calls that block
   in the kernel (blocking.c), so it knows who can run. A thread runs until it waits, yields, spins
   (spins.c) or reaches a pause point (points.c). Then turns.c picks the next. Addresses (layout.c)
   and random bytes follow from the schedule too. A decision that had to depend on real time is
   written to the trace, and that link cannot be replayed exactly.

   Whatever the schedule, the linker sees only what a slow or unfair kernel could show it. */
#pragma once
#include "../tracer/tracer.h"

#ifdef __x86_64__
#include <sys/user.h>

enum { BREAKPOINT = 0xcc, SYSCALL_INSTRUCTION = 0x050f, MOST_MODULES = 32 };
enum { TICK = 2000000, SHORTEST_NAP = 50000 }; /* nanoseconds of real time */
#define CLOCK_AT_START (1000 * SECOND)

/* A place in the code that is watched, or where a thread is paused. */
struct site {
  uint64_t address;   /* as in the ELF file */
  int hits_left;      /* until the pause */
  int passes;         /* the hits that were listed with their registers */
  int rank;           /* a pause outlasts those of lower rank */
  int steps;          /* from that hit to the pause */
  uint8_t module;
  uint8_t original;   /* the byte under the breakpoint; BREAKPOINT until it is known */
  uint8_t watched, focused, done;
  uint8_t times_alone; /* hits while no other thread could run */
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
  uint64_t random_bytes, addresses; /* two more seeds; 0 gives the usual bytes or addresses */
  int follows; /* watched sites list their later hits too, about so many in all */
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
  BLOCKED, /* in a call that the kernel answers */
  HELD,    /* until the child of its vfork starts a program, or for good if it has ended */
};

struct thread {
  pid_t id;
  int number; /* in the order of creation */
  struct process *process;
  struct thread *next;
  enum state state;
  long since;   /* the turn at which it entered that state */
  int unborn;   /* its first stop has not come yet */
  int spinning, watches_clock, is_interrupted;
  int rank;     /* of its pause */
  uint64_t polled_at; /* a hash of its registers at a recent poll, or 0 */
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
  int is_signalled;

  /* The system call that the kernel answers. */
  int followed;     /* we will see it end */
  int follows_next; /* follow its next call, even if no other thread needs that */
  struct call call;
  int waits_for_outside;
  uint64_t moved_deadline; /* the argument that we have replaced */
};

/* What has happened since the last switch. */
struct turn {
  long clock_reads, calls;
  long ticks, next_look, looks_asleep;
  long cpu_at_start, cpu_at_loop;
  struct user_regs_struct last_seen;
};

struct process {
  pid_t id;
  pid_t vfork_parent; /* the thread whose vfork it is */
  struct process *parent;
  int thread_count, ending;
  int lateness; /* the rank of the pause with which it starts, or 0 */
  enum { SERIAL, HAS_THREADS, HAS_PROCESSES } parallel;
  int memory; /* /proc/ID/mem */
  uint64_t entry;
  uint8_t entry_byte;
  uint64_t bias[MOST_MODULES]; /* what is added to the addresses of each ELF file */
  uint8_t loaded[MOST_MODULES];
  /* The breakpoints that are taken out until another thread can run. */
  struct site **hit_alone;
  size_t hit_alone_count;
  uint64_t entropy, first_entropy;
};

/* files.c */
extern struct schedule schedule;
void trace(const char *format, ...) __attribute__((format(printf, 1, 2)));
int has_traced(void);
void trace_turn(int thread);
/* Notes in the trace that real time has decided something, so a replay may go differently. */
void inexact(const char *reason);
void reach_focus(struct thread *thread);

/* threads.c */
extern struct thread *threads; /* of all processes, the oldest first */
#define EACH_THREAD(name) for (struct thread *name = threads; name; name = name->next)
struct thread *thread_of(pid_t id);
struct thread *add_thread(struct process *process, pid_t id);
struct thread *add_process(pid_t id, struct process *parent);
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
extern long decisions, turns, simulated_time;
extern struct thread *running;
extern struct turn turn;
int decide(struct thread *thread, int options);
void enter_state(struct thread *thread, enum state state);
/* Whether anybody but the running thread could run. */
int has_company(void);
long next_deadline(void);
int is_stepping(struct thread *thread);
int is_any_ending(void);
void go_on(struct thread *thread);
void give_way(struct thread *thread, enum state state);
void give_way_spinning(struct thread *thread);
void after_forking(struct thread *parent, struct thread *child, int is_vfork);
/* Makes a new process ready, or paused if it is to start late. */
void let_start(struct thread *child);
void after_waking(struct thread *thread, struct thread *woken);
void next_turn(void);

/* waits.c */
extern int has_timer;
int is_answered(long call);
int answer_call(struct thread *thread);
void deliver_answer(struct thread *thread);
/* Each returns one of the threads that it has made ready. */
struct thread *wake_shared(const struct process *only, const struct process *except);
struct thread *notice_signals(void);

/* blocking.c */
/* At the start of a call. Returns 0 if the thread has to make the call again. */
int follow_call(struct thread *thread);
void follow_sleeper(struct thread *thread);
void block(struct thread *thread);
/* Whether a write could wake a thread that is blocked in the kernel. */
int may_be_heard(void);
/* Makes ready the threads whose blocking call has returned, and returns one of them. */
struct thread *notice_returns(void);
int has_unnoticed_return(void);

/* sleepers.c */
/* Returns the letter of the thread's state in /proc. `cpu` gets its CPU time in hundredths of a second. */
char read_state(pid_t id, long *cpu);
/* Returns 0 for a thread that is on a CPU, or waits for one. */
int read_call(const struct thread *thread, struct call *call);
/* Whether only another of the linker's threads can end the call. */
int waits_for_linker(const struct thread *thread);
int prints(const struct thread *thread);
int waits_on_named_futex(const struct thread *thread);
int has_signal(const struct thread *thread);

/* points.c */
void stop_at_entry(struct process *process, uint64_t entry);
void inherit_breakpoints(struct process *child);
void plant_in_new_modules(struct process *process);
void replant_for_company(struct process *process);
void finish_step(struct thread *thread);
void after_step(struct thread *thread);
int at_breakpoint(struct thread *thread);
void remove_breakpoints(struct process *process);

/* scatter.c: how far the schedule moves one of the linker's places, below `bound`. */
uint64_t scatter_offset(uint64_t place, uint64_t bound);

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

/* spins.c */
void look_for_spin(struct thread *thread);

/* polling.c */
void end_as_deadlocked(void);
void note_progress(void);
void note_poll(struct thread *thread);
void note_spin(struct thread *thread);

/* real_time.c */
void start_ticks(void);
void interrupt(struct thread *thread);
/* Returns whether some thread has stopped. */
int nap_until_stop(long nanoseconds);
int depends_on_real_time(void);
void wake_in_real_time(void);
#endif
