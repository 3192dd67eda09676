/* Picks the places where a long pause is most likely to lose a race.

   A race on who wins is "compare, then store" without a lock. Its window is a few instructions, so
   pauses spread evenly over time nearly always miss it. Here a thread is interrupted often, but
   held only when the code ahead looks like that. Matching bytes instead of decoding them is enough:
   a wrong guess only pauses a thread somewhere else. */
#include "preload.h"

#ifdef __x86_64__
enum { LOOK_AHEAD = 40, SURE_PAUSES = 16 };

/* mov %reg or $constant, (%reg), other than to the stack. */
static int is_store(const unsigned char *code) {
  int extended_base = (*code & 0xf1) == 0x41;
  if ((*code & 0xf0) == 0x40) code++;
  if (*code != 0x88 && *code != 0x89 && *code != 0xc6 && *code != 0xc7) return 0;
  int stack = (code[1] & 7) == 4 && (code[2] & 7) == 4 && !extended_base;
  return code[1] >> 6 != 3 && !stack;
}

/* A store in the first few instructions at `code`, if that can be read without a fault. */
static int starts_with_store(const unsigned char *code, uintptr_t page) {
  if ((uintptr_t)code - page > PAGE - 16) return 0;
  for (int skipped = 0; skipped < 6; skipped++)
    if (is_store(code + skipped)) return 1;
  return 0;
}

/* The first conditional jump ahead of `code`, if a store follows on either side of it. */
static const unsigned char *check_before_store(const unsigned char *code) {
  uintptr_t page = (uintptr_t)code & -PAGE;
  for (const unsigned char *at = code; at < code + LOOK_AHEAD && (uintptr_t)at - page < PAGE - 6; at++) {
    int near = at[0] == 0x0f && (at[1] & 0xf0) == 0x80, size = near ? 6 : 2;
    if (!near && (at[0] & 0xf0) != 0x70) continue;
    int32_t distance = (int8_t)at[1];
    if (near) __builtin_memcpy(&distance, at + 2, sizeof distance);
    if (starts_with_store(at + size, page) || starts_with_store(at + size + distance, page)) return at;
  }
  return 0;
}

int worth_a_pause(const ucontext_t *context) {
  static unsigned visits[4093];
  uintptr_t site = (uintptr_t)check_before_store((void *)context->uc_mcontext.gregs[REG_RIP]);
  /* Pausing less at a site that we have often seen keeps hot loops from taking all the time. */
  return site && draw(&randomness, ++visits[site % 4093]) < SURE_PAUSES;
}
#else
int worth_a_pause(const ucontext_t *context) {
  (void)context;
  return !draw(&randomness, 64);
}
#endif
