/* Notices a linker whose threads only poll for what none of them will ever do. It hangs, just as if
   they all waited. The proof is that every thread has polled, and that memory and registers are
   still the same. */
#include "scheduler.h"

#ifdef __x86_64__

enum { FIRST_GAP = 20000, POLLS_OF_A_SPIN = FIRST_GAP / 10, PAGES_AT_ONCE = 512 };
#define LARGEST_MAPPING (64ull << 30)
#define PRESENT_OR_SWAPPED (3ull << 62)

/* Since the last call that was no poll. */
static struct {
  long polls, next_look;
  uint64_t state;
} idling;

void end_as_deadlocked(void) {
  trace("deadlocked");
  EACH_THREAD(thread) thread->process->ending = 1, kill(thread->process->id, SIGKILL);
}

void note_progress(void) { memset(&idling, 0, sizeof idling); }

static uint64_t hash_words(uint64_t hash, const uint64_t *words, size_t count) {
  for (size_t i = 0; i < count; i++) hash = (hash ^ hash >> 32 ^ words[i]) * 0x9e3779b97f4a7c15;
  return hash;
}

/* Skips pages that were never touched. Returns 0 if the mapping cannot be read. */
static int hash_mapping(uint64_t *hash, struct process *process, int pagemap, const struct mapping *mapping) {
  uint64_t flags[PAGES_AT_ONCE], page[PAGE / sizeof(uint64_t)];
  if (mapping->end - mapping->start > LARGEST_MAPPING) return 0;
  for (uint64_t at = mapping->start, i = 0; at < mapping->end; at += PAGE, i = (i + 1) % PAGES_AT_ONCE) {
    if (!i && pread(pagemap, flags, sizeof flags, at / PAGE * sizeof *flags) <= 0) return 0;
    if (flags[i] & PRESENT_OR_SWAPPED && load(process, at, page, PAGE)) *hash = hash_words(*hash, page, PAGE / sizeof *page);
  }
  return 1;
}

static int hash_memory(uint64_t *hash, struct thread *thread) {
  int pagemap = open_proc(thread->id, "pagemap", O_RDONLY);
  FILE *mappings = open_mappings(thread->id);
  int is_read = pagemap >= 0 && mappings;
  for (struct mapping mapping; next_mapping(mappings, &mapping);)
    if (is_read && mapping.rights[1] == 'w') is_read = hash_mapping(hash, thread->process, pagemap, &mapping);
  close(pagemap);
  return is_read;
}

/* A hash of all that the threads know, or 0 if one of them may do more than poll. */
static uint64_t state_of_pollers(void) {
  uint64_t hash = 1;
  int is_known = 1;
  EACH_THREAD(thread) {
    int is_stuck = thread->state == BLOCKED || thread->state == HELD || (thread->state == WAITING && !thread->deadline);
    is_known = is_known && (is_stuck || (thread->polled_at && hash_memory(&hash, thread)));
    hash = hash_words(hash, &thread->polled_at, 1);
    thread->polled_at = 0;
  }
  return is_known ? hash : 0;
}

static void count_polls(struct thread *thread, long count) {
  uint64_t registers[sizeof(struct user_regs_struct) / sizeof(uint64_t)];
  if (ptrace(PTRACE_GETREGS, thread->id, 0, registers)) return;
  thread->polled_at = hash_words(1, registers, LENGTH(registers));
  idling.polls += count;
  if (idling.polls < FIRST_GAP + idling.next_look) return;
  idling.next_look = idling.polls;
  uint64_t before = idling.state;
  idling.state = state_of_pollers();
  if (before && before == idling.state && !depends_on_real_time() && !has_unnoticed_return()) end_as_deadlocked();
}

void note_poll(struct thread *thread) { count_polls(thread, 1); }

void note_spin(struct thread *thread) { count_polls(thread, POLLS_OF_A_SPIN); }
#endif
