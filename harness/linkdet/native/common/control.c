/* Reading the request, and the pieces of it that both helpers carry out alike. */
#include "control.h"

#include <sys/mman.h>

struct request request;
static struct effects unreported;
struct effects *effects = &unreported;

/* Not atol: glibc 2.38 gives that a symbol which older ones lack. */
static long number(const char *name) {
  const char *text = getenv(name);
  if (!text) return 0;
  long value = 0;
  for (const char *digit = text + (*text == '-'); *digit >= '0' && *digit <= '9'; digit++)
    value = value * 10 + (*digit - '0');
  return *text == '-' ? -value : value;
}

static void map_effects(const char *path) {
  long file = KERNEL(openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC);
  if (file < 0) return;
  if (KERNEL(lseek, file, 0, SEEK_END) >= (long)sizeof *effects) {
    long shared = KERNEL(mmap, 0, sizeof *effects, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (shared > 0) effects = (struct effects *)shared;
  }
  KERNEL(close, file);
}

void read_request(void) {
  request = (struct request){number("LINKDET_CPUS"),     number("LINKDET_DELAY"),
                             number("LINKDET_HEAP"),     number("LINKDET_CLOCK_SHIFT"),
                             number("LINKDET_CLOCK_AT"), number("LINKDET_AIM"),
                             number("LINKDET_SEED"),     number("LINKDET_SURVEY")};
  const char *path = getenv("LINKDET_STATUS");
  if (path) map_effects(path);
  if (effects != &unreported) prepare_journal();
  if (clock_is_moved() && !effects->started) effects->started = true_time(CLOCK_REALTIME);
}

/* SplitMix64 */
uint64_t draw(uint64_t *state, uint64_t bound) {
  uint64_t z = *state += 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return (z ^ z >> 31) % bound;
}

void show_cpus(unsigned char *mask, size_t size) {
  memset(mask, 0, size);
  for (size_t cpu = 0; cpu < (size_t)request.cpus && cpu < size * 8; cpu++)
    mask[cpu / 8] |= 1 << cpu % 8;
}

static void show_affinity(struct call *call) {
  /* Moving to a CPU that we made up must succeed. */
  if (call->number == SYS_sched_setaffinity) call->result = 0;
  if (call->number == SYS_sched_getaffinity && call->result > 0) {
    unsigned char mask[1024];
    size_t size = (size_t)call->result < sizeof mask ? (size_t)call->result : sizeof mask;
    show_cpus(mask, size);
    poke(call->thread, call->arguments[2], mask, size);
  }
}

void finish_call(struct call *call) {
  if (request.cpus) show_affinity(call);
  if (call->result < 0) return;
  if (clock_is_moved()) show_clock(call);
  journal_call(call);
}
