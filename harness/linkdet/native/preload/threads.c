/* Counts the linker's threads, and starts each with its own randomness, pauses and CPUs. */
#include "preload.h"

/* What a new thread starts with. It is not allocated, as the thread may not call free before a
   sanitizer has set it up. */
static struct start {
  void *(*routine)(void *), *argument;
  uint64_t serial;
  size_t stack_filled;
  uint32_t mask;
  char in_use;
} starts[1024];

static void release(struct start *start) { __atomic_clear(&start->in_use, __ATOMIC_RELEASE); }

static void *start_thread(void *slot) {
  struct start *start = slot;
  void *(*routine)(void *) = start->routine, *argument = start->argument;
  randomness = request.seed * 1000003 + start->serial;
  size_t stack_filled = start->stack_filled;
  inherit_mask(0, start->mask);
  release(start);
  if (request.delay) {
    /* A late start changes who wins even when the thread's whole job is shorter than a tick. */
    if (draw(&randomness, 2)) nap_up_to(request.delay * 5);
    start_pauses();
  }
  if (request.heap) fill_stack(stack_filled);
  return routine(argument);
}

static size_t stack_to_fill(const pthread_attr_t *attributes) {
  /* musl's default, and the smallest of any C library. */
  enum { USUAL_STACK = 128 << 10 };
  size_t size = USUAL_STACK;
  if (attributes) REAL(pthread_attr_getstacksize)(attributes, &size);
  return (size < USUAL_STACK ? size : USUAL_STACK) / 4;
}

/* Puts start_thread in the place of the thread's routine, if there is anything for it to do. */
static struct start *take_over(long *routine, long *argument, long attributes, uint32_t mask) {
  uint64_t serial = is_ready ? COUNT(threads) + 1 : 0;
  struct start *start = &starts[serial % LENGTH(starts)];
  if (!is_ready || !(request.delay || request.heap || mask)) return 0;
  if (__atomic_test_and_set(&start->in_use, __ATOMIC_ACQUIRE)) return 0;
  start->routine = (void *(*)(void *))*routine, start->argument = (void *)*argument;
  start->mask = mask, start->serial = serial;
  start->stack_filled = stack_to_fill((pthread_attr_t *)attributes);
  *routine = (long)start_thread, *argument = (long)start;
  /* A linker with one thread is never interrupted. */
  if (request.delay) start_pauses();
  return start;
}

/* The creator may ask for the new thread's CPUs at once. */
static void wait_for_start(struct start *start) {
  while (__atomic_load_n(&start->in_use, __ATOMIC_ACQUIRE)) KERNEL(sched_yield);
}

#define WRAP_CREATION(name, routine, argument, attributes)                  \
  WRAP(name) {                                                              \
    uint32_t mask = mask_number_for((pthread_attr_t *)attributes);          \
    struct start *start = take_over(&routine, &argument, attributes, mask); \
    int error = PASS_ON(name);                                              \
    if (error && start) release(start);                                     \
    if (!error && start && mask) wait_for_start(start);                     \
    return error;                                                           \
  }

WRAP_CREATION(pthread_create, c, d, b)
WRAP_CREATION(thrd_create, b, c, 0)
