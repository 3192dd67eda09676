/* What linkdet asks of the preload library and the tracer, and what they report back. */
#pragma once
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#pragma GCC visibility push(hidden)

/* The facts about the machine that can be changed, each with its LINKDET_ variable.
   conditions/machine.py describes them. */
#define ANSWERS(X)                                                                            \
  X(host_name, HOST_NAME) X(user_id, USER_ID) X(inodes, INODES) X(entries, ENTRIES)           \
  X(kernel, KERNEL) X(memory, MEMORY) X(load, LOAD) X(huge_pages, HUGE_PAGES)                 \
  X(machine_id, MACHINE_ID) X(terminal, TERMINAL) X(descriptors, DESCRIPTORS) X(links, LINKS) \
  X(device, DEVICE) X(blocks, BLOCKS) X(permissions, PERMISSIONS) X(file_times, FILE_TIMES)   \
  X(file_system, FILE_SYSTEM) X(hard_limits, HARD_LIMITS)

struct request {
  long cpus;        /* LINKDET_CPUS: how many CPUs to show */
  long delay;       /* LINKDET_DELAY: the longest pause in microseconds, and about the gap between two */
  long heap;        /* LINKDET_HEAP: the byte that new allocations hold */
  long clock_shift; /* LINKDET_CLOCK_SHIFT: seconds to add to the time of day */
  long clock_at;    /* LINKDET_CLOCK_AT: stop the time of day at this second */
  long aim;         /* LINKDET_AIM: the longest pause between a check and its store */
  long seed;        /* LINKDET_SEED */
  long survey;      /* LINKDET_SURVEY: the tracer looks for readings of the clock without libc */
  long own_path;    /* LINKDET_OWN_PATH: show another path in /proc/self/exe */
  long libraries;   /* LINKDET_LIBRARIES: a bit for each function that acts as in another C library */
  long listen;      /* LINKDET_LISTEN: note what the linker asks of its machine */
  long shared;      /* LINKDET_SHARED: the tracer gives ANSWERS and the times of files, and the library the rest */
#define AS_FIELD(field, name) long field;
  ANSWERS(AS_FIELD)
};

enum { JOURNAL_BYTES = 256 << 10, MASK_BYTES = 128, MOST_MASKS = 512, MOST_PINS = 2048 };

struct cpu_mask {
  unsigned char bytes[MASK_BYTES];
};

/* Mapped from the file LINKDET_STATUS and shared by all of the linker's processes.
   The layout matches effects.py. */
struct effects {
  uint64_t reached; /* the helpers that got to the linker */
  uint64_t threads, allocations, beyond_preload; /* see `Effects` in effects.py */
  uint64_t foreign;     /* programs for another architecture, such as 32-bit ones */
  uint64_t interrupted; /* system calls that a pause may have failed with EINTR */
  uint64_t journal_used;
  int64_t started;      /* the true time of day when the link began, if the clock is moved */
  uint64_t clock_reads; /* of a stopped clock */
  int64_t first_moment; /* a file that was changed before is not of the link's making */
  uint64_t streams[2];  /* the inodes of the output streams that are shown as a terminal */
  uint64_t masks_used;
  char journal[JOURNAL_BYTES];
  struct cpu_mask masks[MOST_MASKS];
  uint64_t pins[MOST_PINS]; /* a thread's id, and in the lower half the number of its mask */
};

/* What one thread knows of a stopped clock, in nanoseconds. */
struct thread_clock {
  int64_t shown_deadline, true_deadline, advanced_to;
};

/* A system call of the linker, or a function of the C library in terms of one. */
struct call {
  pid_t thread; /* 0 for the calling thread */
  struct thread_clock *clock;
  long number, arguments[6], result;
};

extern struct request request;
extern struct effects *effects;
/* Whether this is `tracer --only-confine`, whose linker has the preload library too. */
extern int beside_library;

#define COUNT(field) __atomic_fetch_add(&effects->field, 1, __ATOMIC_RELAXED)
#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define SECOND 1000000000L
enum { PAGE = 4096 }; /* on x86-64; pages elsewhere may be larger */

/* The linker's memory. Each helper has its own way there. */
long peek(pid_t thread, uint64_t address);
void poke(pid_t thread, uint64_t address, const void *bytes, size_t size);

/* control.c */
char byte_at(pid_t thread, uint64_t address);
/* Whether a system call is in a list that ends with -1. */
int is_listed(long number, const short *list);
int has_text_at(pid_t thread, uint64_t address, const char *text);
void read_request(void);
/* For a tracer beside the library: takes only the part that LINKDET_SHARED gives to it. */
void read_shared_request(void);
/* A random number below `bound`. */
uint64_t draw(uint64_t *state, uint64_t bound);
/* Both return the new end of the string. The C library's string functions may be a sanitizer's. */
char *append(char *end, const char *text);
char *append_number(char *end, uint64_t number);
/* Changes what a call that has returned tells the linker, and notes what it did. */
void finish_call(struct call *call);

/* Addresses in the answer to a call of the stat family. All 0 for any other call. */
struct file_status {
  uint64_t record, times;
  int time_count;
};
struct file_status file_status_of(const struct call *call);

/* cpus.c */
void show_cpus(struct call *call);
unsigned shown_cpu(pid_t thread, unsigned real);
/* Stores an affinity mask and returns its number, or 0 if it has no CPU. A thread whose number is 0
   may use all CPUs. `is_real` says that the kernel has accepted the mask. */
uint32_t keep_mask(const struct cpu_mask *asked, int is_real);
uint32_t mask_number_of(pid_t thread);
/* Does nothing if the new thread has been pinned in the meantime. */
void inherit_mask(pid_t thread, uint32_t number);

/* processes.c */
void after_fork(pid_t thread, int copies_memory);
void before_wait(pid_t thread);
void after_using_file(pid_t thread);

/* orders.c: forks for each order from linkdet. Returns only in a fork, which has the link's streams. */
void serve(void *order, size_t size, pid_t (*fork_function)(void));

/* answers.c */
#define OTHER_HOST "another-host"
#define OTHER_DOMAIN "another-domain"
/* An old release, so that no linker counts on a call that the true kernel lacks. */
#define OTHER_RELEASE "4.18.0-553.el8"
#define OTHER_BUILD "#1 SMP Fri May 24 13:05:10 UTC 2024"
/* Not much more memory than there is, since a linker may reserve a share of it. */
#define MEMORY_EIGHTHS {1, 16}
#define UPTIME_ADDED {864017, 34560059}
#define LOAD_ADDED {3 << 16, 40 << 16}
/* Inode numbers are XORed with this, so different ones stay different and small ones stay small. */
#define INODE_FLIP INT32_MAX
void prepare_answers(void);
int changes_file_status(void);
int is_shown_terminal(pid_t thread, int file);
void show_answer(struct call *call);
/* Whether one of ANSWERS may change what the call tells. */
int has_other_answer(const struct call *call);

/* fake_files.c */
#define FAKE_FILE_NAME "machine"
struct fake_file {
  int file;
  char path[40];
};
/* Returns whether the linker is to open the fake file in place of `path`. */
int make_fake_file_for(pid_t thread, uint64_t path, struct fake_file *fake);
void close_fake_file(struct fake_file *fake);
uint64_t shown_memory(uint64_t amount);

/* questions.c */
enum question { A_CALL = 'c', A_FILE = 'f', A_VARIABLE = 'v', A_LIBRARY = 'l' };
#define NO_DETAIL (-1L)
/* The linker learns a fact in a way that the library cannot change, so it could get two answers. */
#define PAST_LIBRARY "past the library"
/* Whether this is the tracer, and it leaves the answers to the library. */
extern int only_listens;
/* The system calls that ask nothing. -1 ends the list. */
extern const short plain_work[];
/* Until this is called, nothing is noted. */
void prepare_questions(void);
void note_call(const struct call *call);
void note_name(const char *name, long detail);
void note_path(pid_t thread, int folder, uint64_t path);
void note_text(enum question kind, pid_t thread, uint64_t text);

/* own_path.c */
#define OWN_PROGRAM "/proc/self/exe"
#define OTHER_ROOT "/proc/self/root"
void show_own_path(struct call *call);

/* listings.c */
enum { LISTING_BYTES = 32 << 10 };
void show_listing(const struct call *call);

/* clock.c */
int clock_is_moved(void);
int tells_time_of_day(clockid_t clock);
int64_t true_time(clockid_t clock);
int64_t moved_time(int64_t time);
/* Also lets a stopped clock advance. Takes a time of day that was read just now. */
int64_t shown_time(struct thread_clock *clock, int64_t time);
/* `address` holds seconds, then a fraction in units of so many nanoseconds. */
void show_moment(const struct call *call, uint64_t address, long unit);
void show_clock(struct call *call);
void before_open(int flags);

/* waits.c */
/* Which argument of a call points to a time limit, or -1. In an itimerspec it is member 1. */
struct deadline {
  int argument, member;
};
struct deadline deadline_of(const struct call *call);
/* Fills `copy` with what the kernel must get instead. Returns 0 if the original is right. */
int true_deadline(const struct call *call, struct deadline where, struct timespec copy[2]);
/* Whether a signal makes the call fail with EINTR, or do part of its work, despite SA_RESTART. */
int may_be_cut_short(long number);

/* journal.c */
extern int writes_files;
void prepare_journal(void);
int is_under(const char *path, const char *folder);
/* Writes a path to what a thread means by `name` in the open `folder`; with no name, to `folder`. */
void spell_path(char path[64 + PATH_MAX], pid_t thread, int folder, uint64_t name);
/* Returns -1 for a call that opens no file. */
int open_flags(const struct call *call);
void journal_call(const struct call *call);

/* confine.c */
enum rule {
  WRITABLE = 'w',    /* paths that start so are changed for real */
  LINKERS_OWN = 'l', /* and so are the linker's own files, as ld.log is beside ld */
  NAMED = 'n',       /* the case spells out a path that starts so */
  STATE_IN = 'i',    /* a linker keeps its state right in this folder */
  OUTPUTS = 'o',     /* where stand-ins go. Without these two, a link is stopped instead */
  STATE = 's',
  STOP_MARK = 'm',   /* the folder to make when a link is stopped */
  TRACED = 't',      /* no path: the tracer confines the link, so the library need not */
  HAS_LANDLOCK = 'b', /* no path: the kernel refuses whatever the helpers miss */
};
/* What a call does with a path. SHARES is what making a hard link does with the old name. */
enum use { LOOKS, OPENS_TO_WRITE, MAKES, MAKES_FOLDER, ALTERS, SHARES };
/* Gives the path at which the link sees `place`. */
typedef const char *viewer(const char *place);

/* The rules, or 0 for a link that may do as it likes. */
extern const char *confinement;
/* What is left of `path` after the longest rule of this kind that it starts with, or 0. */
const char *under_rule(enum rule rule, const char *path);
/* Copies the path of the first rule of this kind. Returns 0 if there is none. */
char *rule_path(enum rule rule, char *path);
/* The S_IFMT bits of a file, or 0 if nothing is there. */
mode_t type_at(const char *path);
/* Fills `place` with an absolute path that has no symbolic link. Returns whether it could. */
int locate(pid_t thread, int folder, uint64_t name, int follows, char *place, viewer *view);
int changes_outside(const char *place, enum use use);
enum use use_of_open(int flags);
int open_follows(int flags);
void stop_link(pid_t thread);

/* A linker's LTO plugin starts the compiler through this program. The compiler is not under test. */
#define COMPILER_ENTRY "lto-wrapper"

#pragma GCC visibility pop

#include "kernel.h"
