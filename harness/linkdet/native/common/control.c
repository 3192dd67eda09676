/* Reading the request, and the pieces of it that both helpers carry out alike. */
#include "control.h"

#include <sys/mman.h>
#include <sys/stat.h>

struct request request;
int beside_library;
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

#define READ(field, name) .field = number("LINKDET_" #name),
#define TAKE(field, name) request.field = number("LINKDET_" #name);

void read_request(void) {
  request = (struct request){READ(cpus, CPUS) READ(delay, DELAY) READ(heap, HEAP) READ(aim, AIM)
                             READ(clock_shift, CLOCK_SHIFT) READ(clock_at, CLOCK_AT) READ(seed, SEED)
                             READ(survey, SURVEY) READ(own_path, OWN_PATH) READ(listen, LISTEN)
                             READ(libraries, LIBRARIES) READ(shared, SHARED)};
  if (!request.shared) {
    ANSWERS(TAKE)
  }
  confinement = getenv("LINKDET_CONFINE");
  const char *path = getenv("LINKDET_STATUS");
  if (path) map_effects(path);
  if (effects != &unreported) prepare_journal();
  if (clock_is_moved() && !effects->started) effects->started = true_time(CLOCK_REALTIME);
  if (request.listen) prepare_questions();
  prepare_answers();
}

void read_shared_request(void) {
  if (!number("LINKDET_SHARED")) return;
  TAKE(shared, SHARED) TAKE(clock_shift, CLOCK_SHIFT) TAKE(clock_at, CLOCK_AT) ANSWERS(TAKE)
  effects->started = true_time(CLOCK_REALTIME);
  prepare_answers();
}

/* SplitMix64 */
uint64_t draw(uint64_t *state, uint64_t bound) {
  uint64_t z = *state += 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return (z ^ z >> 31) % bound;
}

char *append(char *end, const char *text) {
  while ((*end = *text++)) end++;
  return end;
}

char *append_number(char *end, uint64_t number) {
  if (number > 9) end = append_number(end, number / 10);
  return append(end, (char[]){'0' + number % 10, 0});
}

/* An aligned word never reaches into the next page, which may not be there. */
char byte_at(pid_t thread, uint64_t address) {
  long word = peek(thread, address & -sizeof word);
  return ((char *)&word)[address % sizeof word];
}

int has_text_at(pid_t thread, uint64_t address, const char *text) {
  while (byte_at(thread, address++) == *text)
    if (!*text++) return 1;
  return 0;
}

int is_listed(long number, const short *list) {
  while (*list >= 0 && *list != number) list++;
  return *list >= 0;
}

static struct file_status in_stat(uint64_t address) {
  return (struct file_status){address, address + offsetof(struct stat, st_atim), 3};
}

struct file_status file_status_of(const struct call *call) {
  /* Not every C library declares struct statx. */
  enum { STATX_TIMES = 64 };
  uint64_t statx = call->arguments[4];
  switch (call->number) {
#ifdef SYS_stat
  case SYS_stat:
  case SYS_lstat:
#endif
  case SYS_fstat: return in_stat(call->arguments[1]);
  case SYS_newfstatat: return in_stat(call->arguments[2]);
  case SYS_statx: return (struct file_status){statx, statx + STATX_TIMES, 4};
  default: return (struct file_status){0};
  }
}

void finish_call(struct call *call) {
  if (request.cpus) show_cpus(call);
  if (open_flags(call) >= 0) after_using_file(call->thread);
  show_answer(call);
  if (call->result < 0) return;
  /* Where both helpers run, the tracer moves the times of files, and the library all others. */
  int has_file_times = file_status_of(call).record != 0;
  int is_own_share = !request.shared || (beside_library ? has_file_times : !has_file_times);
  if (clock_is_moved() && is_own_share) show_clock(call);
  if (call->number == SYS_getdents64 && (request.inodes || request.entries)) show_listing(call);
  if (request.own_path) show_own_path(call);
  journal_call(call);
}
