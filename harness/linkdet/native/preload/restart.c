/* Finishes a system call that the signal of a pause interrupted. waits.c prevents that, except for
   calls that bypass the C library. One that cannot be finished is counted for linkdet. */
#include "preload.h"

#ifdef __x86_64__
enum { LOOK_BACK = 64, MOVE_TO_EAX = 0xb8, MOVE_TO_RAX = 0xc0c748 };

/* The result has overwritten the call's number, but the instruction that loaded it is close by. */
static long number_before(const unsigned char *call) {
  for (const unsigned char *at = call - 4; at > call - LOOK_BACK; at--) {
    if ((uintptr_t)(at - 4) / PAGE != (uintptr_t)call / PAGE) break;
    uint32_t operation, number;
    __builtin_memcpy(&operation, at - 4, sizeof operation);
    __builtin_memcpy(&number, at, sizeof number);
    int loads = operation >> 24 == MOVE_TO_EAX || operation >> 8 == MOVE_TO_RAX;
    if (loads && number < 1024) return may_be_cut_short(number) ? (long)number : -1;
  }
  return -1;
}

void finish_interrupted_call(ucontext_t *context) {
  greg_t *saved = context->uc_mcontext.gregs;
  /* The syscall instruction leaves its return address in rcx. */
  if (saved[REG_RAX] != -EINTR || saved[REG_RCX] != saved[REG_RIP]) return;
  /* Until a handler returns, the kernel remembers how to go on with some calls. */
  saved[REG_RAX] = KERNEL(restart_syscall);
  if (saved[REG_RAX] != -EINTR) return;
  long number = number_before((unsigned char *)saved[REG_RIP] - 2);
  if (number < 0) COUNT(interrupted);
  else
    saved[REG_RAX] = call_kernel(number, saved[REG_RDI], saved[REG_RSI], saved[REG_RDX],
                                 saved[REG_R10], saved[REG_R8], saved[REG_R9]);
}
#elif defined __aarch64__
void finish_interrupted_call(ucontext_t *context) {
  /* The result has overwritten the first argument. */
  if ((long)context->uc_mcontext.regs[0] == -EINTR) COUNT(interrupted);
}
#else
void finish_interrupted_call(ucontext_t *context) { (void)context; }
#endif
