/* Other addresses and other random bytes than the usual ones, for a schedule with seeds for them. */
#include "scheduler.h"

#ifdef __x86_64__
#include <sys/mman.h>

/* Below the loader, and clear of AddressSanitizer's regions. */
#define SCATTERED 0x680000000000UL

int scatters(void) { return !!schedule.addresses; }

uint64_t scatter_offset(uint64_t place, uint64_t bound) {
  uint64_t state = schedule.addresses << 32 | place;
  return scatters() ? draw(&state, bound) : 0;
}

uint64_t scattered_address(void) {
  static uint64_t place = 4;
  return SCATTERED + scatter_offset(place++, 1 << 30) * PAGE;
}

/* Only the preload library, which lies beside us, can hand out malloc's blocks in another order. */
void scatter_heap(void) {
  char path[PAGE] = "", seed[32];
  if (readlink("/proc/self/exe", path, sizeof path - 32) < 0) return;
  strcpy(strrchr(path, '/'), "/linkdet-preload.so");
  if (strpbrk(path, " :") || access(path, R_OK) || setenv("LD_PRELOAD", path, 0)) return;
  snprintf(seed, sizeof seed, "%011lu", schedule.addresses);
  setenv("LINKDET_SEED", seed, 1);
}

/* Each call draws anew. The file has an end, so usual schedules leave the device alone. */
int make_random_file(pid_t thread, uint64_t path, struct fake_file *fake) {
  static uint64_t words[1 << 13];
  struct thread *opener = thread_of(thread);
  if (!(schedule.random_bytes && opener && path && has_text_at(thread, path, "/dev/urandom"))) return 0;
  for (size_t at = 0; at < LENGTH(words); at++) words[at] = draw(&opener->process->entropy, UINT64_MAX);
  if ((fake->file = memfd_create("urandom", MFD_CLOEXEC)) < 0) return 0;
  snprintf(fake->path, sizeof fake->path, "/proc/%d/fd/%d", getpid(), fake->file);
  return write(fake->file, words, sizeof words) == sizeof words;
}
#endif
