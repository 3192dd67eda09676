/* tracer COMMAND...: does from outside what the library does from inside, for linkers that are
   linked statically. It pauses threads, shows more CPUs and moves the clock; it cannot reach an
   allocator. It needs only ptrace and seccomp, which a default container allows.

   tracer --only-confine LD_PRELOAD=LIBRARIES COMMAND...: leaves all of that to the library, and
   only keeps the link inside its folder, or listens to its questions. */
#pragma once
#include "../common/control.h"

#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>

#include <linux/audit.h>

#if defined __x86_64__
#define OWN_ARCHITECTURE AUDIT_ARCH_X86_64
#elif defined __aarch64__
#define OWN_ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

enum { MOST_TASKS = 4096, CANNOT_TRACE = 125, HEARD_FUNCTIONS = 4 };
/* A function may use so many bytes below its stack pointer. What we pass to the kernel goes below them. */
enum { RED_ZONE = 128 };

struct task {
  pid_t id;
  int in_compiler;   /* part of the LTO compiler, which is not under test */
  int is_announced;  /* its creator's event has come */
  int first_stop;    /* the status of a stop that came before that */
  struct task *created; /* during the event of a fork or a clone */
  int is_interrupted; /* the next stop is one that we asked for */
  long paused_until; /* 0 while it runs */
  int in_call;       /* between enter_call and leave_call, when it must not be interrupted */
  int replaced;      /* a bit for each argument that leave_call must put back */
  int only_seems_to_work; /* the call is made to fail, and leave_call reports success */
  uint64_t call, arguments[6];
  struct thread_clock clock;
  struct fake_file fake; /* until leave_call */
  /* For listening.c. */
  int is_new_program, has_started;
  uint64_t heard[HEARD_FUNCTIONS];
  /* For ../writer/. */
  int in_writer_call;
  uint64_t address_space, armed_version;
};

/* tasks.c */
extern struct task tasks[MOST_TASKS];
extern int task_count;
/* Adds a task if there is none with this id. */
struct task *task_of(pid_t id);
/* At the event of a fork or a clone. Returns the new task, or 0 if the creator has died. */
struct task *note_creation(struct task *creator, int event);
void remove_task(struct task *task);
/* peek keeps the last word that it read. Call this whenever the memory may have changed. */
void forget_peeks(void);
void resume(pid_t id, int how, int signal);
struct __ptrace_syscall_info call_of(pid_t id);
/* Opens one of a thread's files in /proc. */
int open_proc(pid_t id, const char *name, int flags);
/* Fills `text` with the start of such a file, or leaves it empty. Returns `text`. */
char *read_proc(pid_t id, const char *name, char *text, size_t size);

/* launch.c */
extern pid_t linker;
void launch(char **command);
/* The tracing is done by a child. This process only stands for the linker's main process. */
void move_into_child(void);
/* Returns 0 if the process is now traced. */
long attach(pid_t id);
/* Lets the process that linkdet started end as the linker did, though others are still traced. */
void linker_ended(int status);
_Noreturn void end_like(int status);

/* registers.c */
void set_argument(pid_t id, int index, uint64_t value);
void set_result(pid_t id, long value);
/* Makes a thread at the start of a call go back and make it again. Returns whether it could. */
int postpone_call(pid_t id);
void undo_interruption(struct task *task);

/* programs.c */
void new_program(struct task *task);
enum code { OF_PROGRAM, OF_C_LIBRARY, OF_LOADER, OF_OUR_LIBRARY };
enum code code_at(pid_t id, uint64_t instruction);
void survey_call(const struct task *task, uint64_t instruction);

/* listening.c */
#define UNHEARD_VARIABLES "unseen variables"
void listen_to_static_program(struct task *task, uint64_t entry);
/* Sets the hardware breakpoints of `heard`, which a new task does not inherit. Returns whether it could. */
int set_breakpoints(const struct task *task);
/* At the start of a call. Returns whether the task will make that call again. */
int start_trapping_cpuid(struct task *task);
void hear_call(struct task *task, const struct call *call, uint64_t instruction);
/* Returns whether the signal was of our making. */
int hears_signal(struct task *task, int signal);

/* paths.c */
/* Without `redirects`, it leaves out openat: only some of those matter. */
void trap_path_calls(void (*trap)(int call));
int is_path_call(long number);
void confine_call(struct task *task, const struct call *call, uint64_t stack_pointer);

/* outside.c */
extern int redirects, has_left_folder;
void prepare_redirects(void);
viewer viewed;
/* The path to use instead of `place`, or 0. `flags` are -1 unless the call opens a file. */
const char *redirected(const char *place, enum use use, int flags);

/* calls.c */
int trap_calls(void);
/* Returns whether leave_call must follow. */
int enter_call(struct task *task);
void leave_call(struct task *task);
/* Gives the kernel another argument. leave_call puts the linker's own back. */
void replace_argument(struct task *task, int index, uint64_t value);

/* ../scheduler/ */
extern int scheduled, debugging, holding;
void read_schedule(void);
int trap_scheduled_calls(void);
/* Whether the schedule asks for other addresses than the usual ones. */
int scatters(void);
/* Where the next mapping should go, if the linker leaves that to the kernel. */
uint64_t scattered_address(void);
/* Has malloc's blocks handed out in another order. For the process that is about to become the linker. */
void scatter_heap(void);
/* Like make_fake_file_for, for /dev/urandom. */
int make_random_file(pid_t thread, uint64_t path, struct fake_file *fake);
void start_scheduler(void);
/* Like waitpid, but returns 0 every few milliseconds. */
pid_t wait_and_watch(int *status);
/* Returns whether the stop is dealt with. If not, the caller lets the thread go on. */
int scheduler_takes(struct task *task, int status);
/* The same for a stop at the start or the end of a system call. */
int scheduler_takes_call(struct task *task);
int stops_at_calls(pid_t id);
void scheduler_sees_parallel(pid_t id);
void scheduler_loses(pid_t id, int status);
void finish_trace(void);
void resume_for_debugging(pid_t id, int how, int signal);
/* Turns a stop into the one that the filters would give. Returns 0 if they would give none. */
int as_filtered(struct task *task, int *status);

/* ../writer/ */
extern int watching;
void read_watch(void);
extern const short writer_calls[];
/* Returns whether the stop is dealt with. */
int writer_takes(struct task *task, int status);
void finish_watch(void);

/* snapshot.c */
void save_snapshot(pid_t thread, int file);
