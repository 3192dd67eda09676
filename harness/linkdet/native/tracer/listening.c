/* Hears the questions that only a tracer can: every system call, cpuid, and a static program's
   calls of the few functions that preload/questions.c wraps. */
#include "tracer.h"

#include <elf.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/user.h>
#include <sys/wait.h>

/* Standard input is the same kind of file in every link, so a look at it is a question of its own. */
static int looks_at_standard_input(const struct call *call) {
  return file_status_of(call).record && (int)call->arguments[0] == STDIN_FILENO &&
         (call->number == SYS_fstat || !byte_at(call->thread, call->arguments[1]));
}

void hear_call(struct task *task, const struct call *call, uint64_t instruction) {
  enum code code = code_at(task->id, instruction);
  if (code == OF_PROGRAM && only_listens && has_other_answer(call)) note_name(PAST_LIBRARY, NO_DETAIL);
  if (looks_at_standard_input(call)) note_name("standard input", NO_DETAIL);
  /* What the loader reads before the program starts is a part of the linker. */
  if (code == OF_PROGRAM || code == OF_C_LIBRARY) task->has_started = 1, note_call(call);
  else if (code == OF_LOADER && task->has_started && call->number == SYS_openat)
    note_text(A_LIBRARY, task->id, call->arguments[1]);
}

#ifdef __x86_64__
#include <asm/prctl.h>
#include <cpuid.h>

/* One function for each debug register. The first takes a name, and the next two a number. */
static const char *const functions[HEARD_FUNCTIONS] = {"getenv", "sysconf", "getauxval", "getpagesize"};

static int fits(uint64_t offset, uint64_t size, uint64_t whole) {
  return offset <= whole && size <= whole - offset;
}

/* The program is untrusted, so each offset is checked. */
static void find_functions(const char *file, uint64_t size, uint64_t entry, uint64_t *addresses) {
  const Elf64_Ehdr *header = (const void *)file;
  if (size < sizeof *header || header->e_shoff % 8) return;
  if (!fits(header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr), size)) return;
  const Elf64_Shdr *sections = (const void *)(file + header->e_shoff), *table = sections;
  while (table < sections + header->e_shnum && table->sh_type != SHT_SYMTAB) table++;
  if (table == sections + header->e_shnum || table->sh_link >= header->e_shnum) return;
  const Elf64_Shdr *names = &sections[table->sh_link];
  if (table->sh_offset % 8 || !fits(table->sh_offset, table->sh_size, size)) return;
  if (!fits(names->sh_offset, names->sh_size, size)) return;
  const Elf64_Sym *symbol = (const void *)(file + table->sh_offset);
  for (uint64_t left = table->sh_size / sizeof *symbol; left--; symbol++)
    for (int at = 0; at < HEARD_FUNCTIONS && symbol->st_value && symbol->st_name < names->sh_size; at++)
      if (!strncmp(functions[at], file + names->sh_offset + symbol->st_name, names->sh_size - symbol->st_name))
        addresses[at] = symbol->st_value + entry - header->e_entry;
}

void listen_to_static_program(struct task *task, uint64_t entry) {
  struct stat status = {0};
  int file = open_proc(task->id, "exe", O_RDONLY);
  char *bytes = fstat(file, &status) ? MAP_FAILED : mmap(0, status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
  close(file);
  if (bytes != MAP_FAILED) find_functions(bytes, status.st_size, entry, task->heard), munmap(bytes, status.st_size);
  /* Without getenv it has no symbols, or has its own way to the variables, as Go and Zig have. */
  if (!task->heard[0] || !set_breakpoints(task)) note_name(UNHEARD_VARIABLES, NO_DETAIL);
}

int set_breakpoints(const struct task *task) {
  long enabled = 0, failed = 0;
  for (int at = 0; at < HEARD_FUNCTIONS; at++) {
    if (!task->heard[at]) continue;
    failed |= ptrace(PTRACE_POKEUSER, task->id, offsetof(struct user, u_debugreg[at]), task->heard[at]);
    enabled |= 1 << 2 * at;
  }
  return !enabled || !(failed || ptrace(PTRACE_POKEUSER, task->id, offsetof(struct user, u_debugreg[7]), enabled));
}

/* Has a new program call arch_prctl, to make cpuid fault, before it repeats its first system call.
   By then the C library has looked at the processor. Not every processor can trap cpuid. */
int start_trapping_cpuid(struct task *task) {
  if (!task->is_new_program) return 0;
  task->is_new_program = 0;
  struct user_regs_struct saved, other;
  if (ptrace(PTRACE_GETREGS, task->id, 0, &saved)) return 0;
  other = saved, other.orig_rax = SYS_arch_prctl, other.rdi = ARCH_SET_CPUID, other.rsi = 0;
  ptrace(PTRACE_SETREGS, task->id, 0, &other), ptrace(PTRACE_SYSCALL, task->id, 0, 0);
  /* If it was killed, the main loop must still learn that. */
  siginfo_t stop = {0};
  waitid(P_PID, task->id, &stop, WEXITED | WSTOPPED | WNOWAIT | __WALL);
  if (stop.si_code == CLD_TRAPPED) waitpid(task->id, 0, __WALL);
  ptrace(PTRACE_SETREGS, task->id, 0, &saved);
  return postpone_call(task->id);
}

int hears_signal(struct task *task, int signal) {
  enum { CPUID = 0xa20f };
  struct user_regs_struct all;
  if ((signal != SIGSEGV && signal != SIGTRAP) || ptrace(PTRACE_GETREGS, task->id, 0, &all)) return 0;
  for (int at = 0; signal == SIGTRAP && at < HEARD_FUNCTIONS; at++) {
    if (!task->heard[at] || all.rip != task->heard[at]) continue;
    if (at) note_name(functions[at], at < 3 ? (uint32_t)all.rdi : NO_DETAIL);
    else note_text(A_VARIABLE, task->id, all.rdi);
    return 1;
  }
  if (signal != SIGSEGV || (uint16_t)peek(task->id, all.rip) != CPUID) return 0;
  if (code_at(task->id, all.rip) == OF_PROGRAM) note_name("cpuid", NO_DETAIL);
  unsigned a, b, c, d;
  __cpuid_count((unsigned)all.rax, (unsigned)all.rcx, a, b, c, d);
  all.rax = a, all.rbx = b, all.rcx = c, all.rdx = d, all.rip += 2;
  return !ptrace(PTRACE_SETREGS, task->id, 0, &all);
}
#else
#pragma GCC diagnostic ignored "-Wunused-parameter"
void listen_to_static_program(struct task *task, uint64_t entry) { note_name(UNHEARD_VARIABLES, NO_DETAIL); }
int set_breakpoints(const struct task *task) { return 0; }
int start_trapping_cpuid(struct task *task) { return 0; }
int hears_signal(struct task *task, int signal) { return 0; }
#endif
