/* Holds a linker that is slow to load, and forks it for each link.

   It is held where the program calls into the C library: its libraries have started, but its own
   constructors have not. So those run in each fork, with the link's arguments and environment. */
#include "preload.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

enum { ORDER_BYTES = 128 << 10, MOST_PAGES_SKIPPED = 1 << 14 };

/* The strings are the working directory, the arguments, then the environment. */
struct order {
  uint32_t linkdet, umask, argument_count, variable_count;
  char strings[ORDER_BYTES];
};

/* Takes on the CPUs, limits, folder and umask that a fresh start would get from linkdet. */
static void inherit(const struct order *order) {
  uint64_t cpus[128], limit[2];
  long size = KERNEL(sched_getaffinity, order->linkdet, sizeof cpus, cpus);
  long failed = size < 0 || KERNEL(sched_setaffinity, 0, size, cpus) || KERNEL(chdir, order->strings);
  for (int which = 0; which < RLIM_NLIMITS; which++)
    failed |= KERNEL(prlimit64, order->linkdet, which, 0, limit) || KERNEL(prlimit64, 0, which, limit);
  if (failed) KERNEL(exit_group, 127);
  KERNEL(umask, order->umask);
}

/* Forks share their code's addresses, but not those of what they allocate. */
static void scatter_allocations(void) {
  uint32_t random[2] = {0};
  KERNEL(getrandom, REAL(getauxval)(AT_RANDOM), 16, 0);
  KERNEL(getrandom, random, sizeof random, 0);
  KERNEL(mmap, 0, (random[0] % MOST_PAGES_SKIPPED + 1) * PAGE, PROT_NONE,
         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  /* The allocator takes this for someone else's memory, and goes on behind it. */
  sbrk(random[1] % MOST_PAGES_SKIPPED * PAGE);
}

/* Fills `vector` like a new stack: the arguments, the environment, then the auxiliary vector. */
static void lay_out(struct order *order, char **vector, char **auxiliary) {
  char *text = order->strings;
  for (uint32_t at = 0; at < order->argument_count + order->variable_count; at++) {
    while (*text++) continue;
    vector[at + (at >= order->argument_count)] = text;
  }
  vector[order->argument_count] = 0;
  environ = vector + order->argument_count + 1;
  char **end = environ + order->variable_count;
  *end++ = 0;
  do *end++ = *auxiliary++, *end++ = *auxiliary++;
  while (end[-2]);
  program_invocation_name = program_invocation_short_name = *vector;
  for (char *at = *vector; *at; at++)
    if (*at == '/') program_invocation_short_name = at + 1;
  KERNEL(prctl, PR_SET_NAME, program_invocation_short_name);
}

typedef int start_function(void *, int, char **, void *, void *, void *, void *);

__attribute__((noinline)) static int start_in_forks(start_function *start, void *main, char **argv,
                                                    void *const rest[4]) {
  enum { MOST_AUXILIARY_WORDS = 256 };
  char **auxiliary = argv + 2;
  while (*auxiliary++) continue;
  struct order order;
  serve(&order, sizeof order, REAL(fork));
  inherit(&order);
  scatter_allocations();
  char *vector[order.argument_count + order.variable_count + MOST_AUXILIARY_WORDS];
  lay_out(&order, vector, auxiliary);
  read_request();
  begin_link();
  return start(main, order.argument_count, vector, rest[0], rest[1], rest[2], rest[3]);
}

int __libc_start_main(void *main, int argc, char **argv, void *a, void *b, void *c, void *d) {
  start_function *start = find_next("__libc_start_main");
  if (!is_ready || !getenv("LINKDET_HOLD")) return start(main, argc, argv, a, b, c, d);
  /* With arguments, this is a script's interpreter. Another allocator, a sanitizer's too, has drawn
     its seeds and read its settings by now. */
  if (argc != 1 || has_asked_machine || !has_plain_allocator()) KERNEL(exit_group, 0);
  return start_in_forks(start, main, argv, (void *[]){a, b, c, d});
}
