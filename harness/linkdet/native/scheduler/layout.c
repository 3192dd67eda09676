/* Gives a new program the same addresses in every link.

   Thread pools seed their choices with addresses, and containers refuse the call that switches
   address randomisation off. So, before its first instruction, the program and its loader are moved
   to fixed places and get a new stack and heap. Everything above them is then reserved, which makes
   the kernel hand out later mappings downwards from one fixed address.

   A schedule with a seed for addresses moves each of these places (scatter.c). */
#include "scheduler.h"

#ifdef __x86_64__
#include <elf.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

/* Below what the kernel picks with 32 random bits, and clear of AddressSanitizer's regions. */
#define PROGRAM (0x554000000000UL + scatter_offset(1, 1 << 16) * PAGE)
#define HEAP (0x554100000000UL + scatter_offset(2, 1 << 16) * PAGE)
#define LOADER 0x6f0000000000UL
#define STACK 0x6f0100000000UL
#define STACK_SIZE (1UL << 30)
enum { MOST_RANGES = 64, USER_CODE_64 = 0x33, ROOM_FOR_VECTORS = 8 << 20 };

struct range {
  uint64_t start, end;
  int is_special; /* the kernel's own, such as [stack] or [vdso] */
  int executable;
};

struct layout {
  struct process *process;
  struct user_regs_struct registers; /* with which the program starts */
  struct range ranges[MOST_RANGES], stack;
  int range_count, failed;
  /* From the stack: argc, the arguments, the environment, then the auxiliary vector. */
  uint64_t *words, *auxiliary;
  size_t size;
};

long make_call(pid_t id, struct user_regs_struct registers, long number, const uint64_t arguments[6]) {
  registers.rax = number, registers.rdi = arguments[0], registers.rsi = arguments[1];
  registers.rdx = arguments[2], registers.r10 = arguments[3], registers.r8 = arguments[4];
  registers.r9 = arguments[5];
  ptrace(PTRACE_SETREGS, id, 0, &registers);
  int stop, held_signal = 0;
  while (!ptrace(PTRACE_SINGLESTEP, id, 0, 0) && (stop = wait_for_stop(id)) && stop != SIGTRAP)
    if (stop < NSIG) held_signal = stop;
  if (held_signal) kill(id, held_signal);
  return ptrace(PTRACE_PEEKUSER, id, offsetof(struct user, regs.rax), 0);
}

static void call(struct layout *layout, long number, const uint64_t arguments[6]) {
  layout->failed |= (uint64_t)make_call(layout->process->id, layout->registers, number, arguments) > -4096UL;
}
#define CALL(layout, number, ...) call(layout, number, (uint64_t[6]){__VA_ARGS__})

static void read_ranges(struct layout *layout) {
  static struct mapping mapping;
  layout->range_count = 0;
  for (FILE *mappings = open_mappings(layout->process->id); next_mapping(mappings, &mapping);) {
    struct range range = {mapping.start, mapping.end, *mapping.path == '[', mapping.rights[2] == 'x'};
    if (!strcmp(mapping.path, "[heap]")) range.is_special = 0; /* older kernels call the bss that */
    if (!strcmp(mapping.path, "[stack]") && mapping.start != STACK) layout->stack = range;
    if (layout->range_count < MOST_RANGES) layout->ranges[layout->range_count++] = range;
  }
}

static uint64_t *auxiliary_value(struct layout *layout, uint64_t type) {
  static uint64_t absent;
  for (uint64_t *entry = layout->auxiliary; *entry; entry += 2)
    if (*entry == type) return entry + 1;
  return absent = 0, &absent;
}

static int read_vectors(struct layout *layout) {
  size_t size = layout->stack.end - layout->registers.rsp;
  if (layout->stack.end < layout->registers.rsp || !(layout->words = malloc(size)) ||
      !load(layout->process, layout->registers.rsp, layout->words, size))
    return 0;
  uint64_t *word = layout->words + layout->words[0] + 2;
  while (*word++) continue;
  for (layout->auxiliary = word; *word; word += 2)
    if (*word == AT_SYSINFO_EHDR) *word = AT_IGNORE; /* so that reading the clock is a system call */
  layout->size = (word + 2 - layout->words) * sizeof *word;
  return layout->size < ROOM_FOR_VECTORS;
}

static void move_modules(struct layout *layout) {
  uint64_t *entry = auxiliary_value(layout, AT_ENTRY), *loader = auxiliary_value(layout, AT_BASE);
  uint64_t program_distance = 0, loader_start = *loader;
  int program_seen = 0;
  for (struct range *range = layout->ranges; range < layout->ranges + layout->range_count; range++) {
    if (range->is_special) continue;
    /* The loader lies above the program, unless that is linked to a high address. */
    int of_loader = loader_start && range->start >= loader_start;
    if (!of_loader && !program_seen++ && range->start >> 40) program_distance = PROGRAM - range->start;
    uint64_t distance = of_loader ? LOADER - loader_start : program_distance;
    uint64_t size = range->end - range->start, target = range->start + distance;
    if (!distance) continue;
    CALL(layout, SYS_mremap, range->start, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, target);
    if (layout->failed) return;
    if (layout->registers.rip - range->start < size) layout->registers.rip += distance;
  }
  if (loader_start) *loader = LOADER;
  *entry += program_distance;
  *auxiliary_value(layout, AT_PHDR) += program_distance;
}

/* Moves the heap, and lets /proc and debuggers know of the other changes. */
static void tell_kernel(struct layout *layout) {
  uint64_t *words = layout->words, stack = layout->registers.rsp;
  uint64_t strings_end = *auxiliary_value(layout, AT_EXECFN), entry = *auxiliary_value(layout, AT_ENTRY);
  uint64_t environment = words[words[0] + 2] ? words[words[0] + 2] : strings_end;
  struct prctl_mm_map map = {
      .start_code = entry, .end_code = entry + 1, .start_data = entry, .end_data = entry + 1,
      .start_brk = HEAP, .brk = HEAP, .start_stack = stack,
      .arg_start = words[1], .arg_end = environment, .env_start = environment, .env_end = strings_end,
      .auxv = (void *)(stack + (layout->auxiliary - words) * sizeof *words),
      .auxv_size = layout->size - (layout->auxiliary - words) * sizeof *words, .exe_fd = -1,
  };
  store(layout->process, stack - PAGE, &map, sizeof map);
  CALL(layout, SYS_prctl, PR_SET_MM, PR_SET_MM_MAP, stack - PAGE, sizeof map);
}

static void map_anonymous(struct layout *layout, uint64_t start, uint64_t size, int rights) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED | MAP_STACK;
  CALL(layout, SYS_mmap, start, size, rights, flags, -1);
}

static void reserve_the_rest(struct layout *layout) {
  read_ranges(layout);
  for (struct range *range = layout->ranges + 1; range < layout->ranges + layout->range_count; range++) {
    uint64_t start = range[-1].end > LOADER ? range[-1].end : LOADER;
    if (start < range->start && range->start <= layout->stack.start)
      map_anonymous(layout, start, range->start - start, PROT_NONE);
  }
}

static void rearrange(struct layout *layout) {
  struct process *process = layout->process;
  uint64_t random[2] = {draw(&process->entropy, UINT64_MAX), draw(&process->entropy, UINT64_MAX)};
  store(process, *auxiliary_value(layout, AT_RANDOM), random, sizeof random);
  /* Without a limit on the stack, the kernel maps from a low address, which we cannot get below. */
  uint64_t loader = *auxiliary_value(layout, AT_BASE);
  layout->failed = loader && loader < STACK + STACK_SIZE;
  if (!layout->failed)
    map_anonymous(layout, STACK, STACK_SIZE, PROT_READ | PROT_WRITE | (layout->stack.executable ? PROT_EXEC : 0));
  if (!layout->failed) {
    layout->registers.rsp = STACK + STACK_SIZE - ROOM_FOR_VECTORS - scatter_offset(3, 1 << 16) * 16;
    move_modules(layout);
  }
  store(process, layout->registers.rsp, layout->words, layout->size);
  if (layout->failed) return;
  tell_kernel(layout);
  reserve_the_rest(layout);
}

uint64_t fix_layout(struct process *process) {
  struct layout layout = {.process = process};
  /* The first step only ends the call of execve. */
  if (ptrace(PTRACE_SINGLESTEP, process->id, 0, 0) || !wait_for_stop(process->id) ||
      ptrace(PTRACE_GETREGS, process->id, 0, &layout.registers) || layout.registers.cs != USER_CODE_64)
    return 0;
  read_ranges(&layout);
  uint16_t start;
  uint64_t entry = 0;
  if (read_vectors(&layout) && load(process, layout.registers.rip, &start, sizeof start)) {
    store(process, layout.registers.rip, &(uint16_t){SYSCALL_INSTRUCTION}, sizeof start);
    rearrange(&layout);
    store(process, layout.registers.rip, &start, sizeof start);
    ptrace(PTRACE_SETREGS, process->id, 0, &layout.registers);
    entry = *auxiliary_value(&layout, AT_ENTRY);
  }
  if (layout.failed) inexact("this machine does not let the linker's addresses be fixed");
  /* The main loop must not find the last step, in case the thread is not the next to run. */
  waitid(P_PID, process->id, &(siginfo_t){0}, WSTOPPED | WNOHANG | __WALL);
  free(layout.words);
  return entry;
}
#endif
