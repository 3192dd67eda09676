/* Reading the request, and the pieces of it that both helpers carry out alike. */
#include "control.h"

#include <sys/mman.h>

struct request request;
static struct effects unreported;
struct effects *effects = &unreported;

static long number(const char *name) {
  const char *value = getenv(name);
  return value ? atol(value) : 0;
}

void read_request(void) {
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
uint64_t draw(uint64_t *state, uint64_t bound) {
  uint64_t z = *state += 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return (z ^ z >> 31) % bound;
}

int clock_is_moved(void) { return request.clock_shift || request.clock_at; }

void move_clock(long *seconds, long *fraction) {
  *seconds = request.clock_at ? request.clock_at : *seconds + request.clock_shift;
  if (request.clock_at && fraction) *fraction = 0;
}

void show_cpus(unsigned char *mask, size_t size) {
  memset(mask, 0, size);
  for (size_t cpu = 0; cpu < (size_t)request.cpus && cpu < size * 8; cpu++)
    mask[cpu / 8] |= 1 << cpu % 8;
}
