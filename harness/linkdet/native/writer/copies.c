/* If the instruction that wrote a byte is part of a copy, finds where the byte came from. */
#include "writer.h"

#include <sys/user.h>

#ifdef __x86_64__
enum { REACH = 256, CONVINCING = 32 };

/* The length of the run of equal bytes that includes the two addresses. */
static int equal_bytes(pid_t id, uint64_t target, uint64_t source) {
  unsigned char one[REACH], other[REACH];
  ssize_t readable = read_memory(id, source, other, REACH), before = REACH;
  ssize_t ahead = readable > 0 ? read_memory(id, target, one, REACH) : 0;
  int count = 0;
  while (count < ahead && count < readable && one[count] == other[count]) count++;
  if (!count || read_memory(id, target - REACH, one, REACH) != REACH ||
      read_memory(id, source - REACH, other, REACH) != REACH)
    return count;
  while (before-- && one[before] == other[before]) count++;
  return count;
}

static int is_rep_movs(const unsigned char *code) {
  return code[0] == 0xf3 && (code[1] == 0xa4 || (code[1] == 0x48 && code[2] == 0xa5));
}

/* The trap comes in the middle of a string instruction, or just after it. */
static int is_string_copy(pid_t id, const struct user_regs_struct *at) {
  unsigned char code[6] = {0};
  read_memory(id, at->rip - 3, code, sizeof code);
  return is_rep_movs(code + 3) || (!at->rcx && (is_rep_movs(code) || is_rep_movs(code + 1)));
}

/* The variants of memcpy read through rsi and write through one of several registers, and the one
   may be a round of the loop ahead of the other. The bytes decide; if they cannot, there is no
   answer. */
static uint64_t guess_distance(pid_t id, uint64_t target, const struct user_regs_struct *at,
                               int64_t *most_equal) {
  const uint64_t pointers[] = {at->rdi, at->rdi - 1, at->rax, at->rcx};
  const int rounds[] = {0, 64, -64, 128, -128, 256, -256};
  uint64_t best = 0;
  int runner_up = 0;
  for (size_t each = 0; each < 4 * LENGTH(rounds); each++) {
    uint64_t distance = at->rsi - pointers[each % 4] + rounds[each / 4];
    int equal = distance && distance != best ? equal_bytes(id, target, target + distance) : 0;
    if (equal > *most_equal) runner_up = *most_equal, *most_equal = equal, best = distance;
    else if (equal > runner_up) runner_up = equal;
  }
  return runner_up < *most_equal && runner_up < CONVINCING ? best : 0;
}

void find_copy_source(struct task *task, uint64_t target, struct step *step) {
  struct user_regs_struct at;
  if (ptrace(PTRACE_GETREGS, task->id, 0, &at)) return;
  uint64_t distance = at.rsi - at.rdi;
  step->string_instruction = at.rdi > target && is_string_copy(task->id, &at);
  if (step->string_instruction)
    step->equal_bytes = equal_bytes(task->id, target, target + distance);
  else
    distance = guess_distance(task->id, target, &at, &step->equal_bytes);
  if (distance) name_source(task, target + distance, step);
}
#else
void find_copy_source(struct task *task, uint64_t target, struct step *step) {
  (void)task, (void)target, (void)step;
}
#endif
