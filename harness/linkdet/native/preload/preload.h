/* Shows a dynamically linked linker another machine: more CPUs, threads that pause at random
   points, a dirty and shuffled heap, another date. Each is off unless control.h's variables ask.

   The library names no symbol version and needs few symbols, so it loads with any glibc and with
   musl. It never allocates for itself, and asks the kernel directly for what it needs: the C
   library's functions may be a sanitizer's, or belong to an allocator that is still starting. */
#pragma once
#include "../common/control.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <ucontext.h>

#define PER_THREAD __thread __attribute__((tls_model("initial-exec")))

/* The function that the program would have called without us. */
#define NEXT_FUNCTION(name) ({ static void *next; next ? next : (next = find_next(name)); })
#define REAL(name) ((__typeof__(name) *)NEXT_FUNCTION(#name))

/* A wrapper for any function with up to six integers or pointers, which are called a to f. */
#define WRAP(name)                                                                     \
  long wrap_##name(long a, long b, long c, long d, long e, long f) __asm__(#name); \
  long wrap_##name(long a, long b, long c, long d, long e, long f)
typedef long any_function(long, long, long, long, long, long);
#define PASS_ON(name) ((any_function *)NEXT_FUNCTION(#name))(a, b, c, d, e, f)

#define CALL(system_call, returned, ...) \
  (struct call){0, &thread_clock, system_call, {__VA_ARGS__}, returned}

/* A wrapper for a function that returns an int, and amounts to a system call with these arguments. */
#define WRAP_AS(name, system_call, ...) \
  WRAP(name) { return finished(&CALL(SYS_##system_call, (int)PASS_ON(name), __VA_ARGS__)); }

/* Turns the kernel's -ERROR into the C library's -1 and errno. */
static inline long with_errno(long result) {
  if (result >= 0) return result;
  errno = -result;
  return -1;
}

#pragma GCC visibility push(hidden)

/* start_up.c */
/* Whether this library's constructor has run. Before that, dlsym may not be able to allocate. */
extern int is_ready;
/* Whether the program has called a function whose answer a request can change. */
extern int has_asked_machine;
extern PER_THREAD uint64_t randomness;
extern PER_THREAD struct thread_clock thread_clock;
void *find_next(const char *name);
/* Reads the request if that is still to do, and sets has_asked_machine. Other libraries'
   constructors run before ours, and may read the clock or count the CPUs. */
void need_request(void);
/* Only reads the request: for a question whose answer stays true in a fork of a held linker. */
void read_request_once(void);
void begin_link(void);
/* Notes a call that has returned, and applies the request to it. Returns the result to show. */
long finished(struct call *call);

/* cpus.c */
/* The number of the affinity mask that a new thread starts with. */
uint32_t mask_number_for(const pthread_attr_t *attributes);

/* system.c */
long shown_pages(long pages);

/* guard.c */
void guard(int folder, long name, enum use use, int follows);

/* pauses.c */
void start_pauses(void);
/* Returns what to give to resume_pauses. */
long suspend_pauses(void);
void resume_pauses(long suspended);
void nap_up_to(long microseconds);

/* aim.c */
int worth_a_pause(const ucontext_t *context);

/* restart.c */
void finish_interrupted_call(ucontext_t *context);

/* stack.c */
void fill_stack(size_t size);

/* heap.c */
/* Whether malloc is the C library's. */
int has_plain_allocator(void);
void prepare_heap(void);
void report_allocations(void);

#pragma GCC visibility pop
