/* What linkdet asks of the preload library and the tracer, and what they report back. */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct request {
  long cpus;        /* LINKDET_CPUS: how many CPUs to show */
  long delay;       /* LINKDET_DELAY: the longest pause of a thread, in microseconds */
  long heap;        /* LINKDET_HEAP: the byte that new allocations hold */
  long clock_shift; /* LINKDET_CLOCK_SHIFT: seconds to add to the time of day */
  long clock_at;    /* LINKDET_CLOCK_AT: stop the time of day at this second */
  long aim;         /* LINKDET_AIM: the longest pause between a check and its store */
  long seed;        /* LINKDET_SEED */
};

/* Mapped from the file LINKDET_STATUS and shared by all of the linker's processes.
   The order matches `Effects` in effects.py. */
struct effects {
  uint64_t reached, threads, allocations, beyond_preload;
};

static struct request request;
static struct effects unreported, *effects = &unreported;

#define COUNT(field) __atomic_fetch_add(&effects->field, 1, __ATOMIC_RELAXED)

static long number(const char *name) {
  const char *value = getenv(name);
  return value ? atol(value) : 0;
}

static void read_request(void) {
  request = (struct request){number("LINKDET_CPUS"),     number("LINKDET_DELAY"),
                             number("LINKDET_HEAP"),     number("LINKDET_CLOCK_SHIFT"),
                             number("LINKDET_CLOCK_AT"), number("LINKDET_AIM"),
                             number("LINKDET_SEED")};
  const char *path = getenv("LINKDET_STATUS");
  int file = path ? openat(AT_FDCWD, path, O_RDWR | O_CLOEXEC) : -1;
  if (file < 0) return;
  void *shared = mmap(0, sizeof *effects, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (shared != MAP_FAILED) effects = shared;
  close(file);
}

/* SplitMix64 */
static uint64_t draw(uint64_t *state, uint64_t bound) {
  uint64_t z = *state += 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return (z ^ z >> 31) % bound;
}

static int clock_is_moved(void) { return request.clock_shift || request.clock_at; }

/* `fraction` is null for calls that give whole seconds. */
static void move_clock(long *seconds, long *fraction) {
  *seconds = request.clock_at ? request.clock_at : *seconds + request.clock_shift;
  if (request.clock_at && fraction) *fraction = 0;
}

static void show_cpus(unsigned char *mask, size_t size) {
  memset(mask, 0, size);
  for (size_t cpu = 0; cpu < (size_t)request.cpus && cpu < size * 8; cpu++)
    mask[cpu / 8] |= 1 << cpu % 8;
}

/* Rust caps its CPU count at the quota of the cgroup that this file names. */
static const char cgroup_file[] = "/proc/self/cgroup";

/* A linker's LTO plugin starts the compiler through this program. The compiler is not under test. */
static const char compiler_entry[] = "lto-wrapper";
