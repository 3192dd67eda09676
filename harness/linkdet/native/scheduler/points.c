/* Breakpoints: those that list the code that runs, and those that pause a thread.

   A hit counts only while another thread could run. Otherwise the breakpoint is taken out, so that
   serial code runs at full speed, and comes back when another can run. */
#include "scheduler.h"

#ifdef __x86_64__
#include <elf.h>

enum { MOST_TIMES_ALONE = 8, CHUNK = 16 * PAGE };
/* How often a followed site is listed: less often once the link's passes are used up. */
enum { MOST_PASSES = 4096, MOST_LATE_PASSES = 64 };

static void write_byte(struct process *process, struct site *site, uint8_t byte) {
  if (process->loaded[site->module]) store(process, process->bias[site->module] + site->address, &byte, 1);
}

/* The libraries are loaded when the program gets to its entry point. */
void stop_at_entry(struct process *process, uint64_t entry) {
  if (!load(process, entry, &process->entry_byte, 1)) return;
  process->entry = entry;
  store(process, entry, &(uint8_t){BREAKPOINT}, 1);
}

/* Neighbours are patched together: a large linker has tens of thousands of functions. */
static void patch(struct process *process, int index, struct mapping *code, int plant) {
  struct module *module = &schedule.modules[index];
  uint64_t bias = process->bias[index];
  static uint8_t bytes[CHUNK];
  struct site *end = module->sites + module->count, *after;
  for (struct site *first = module->sites; first < end; first = after) {
    uint64_t start = bias + first->address;
    after = first + 1;
    if (start < code->start || start >= code->end) continue;
    while (after < end && bias + after->address < code->end && after->address - first->address < CHUNK &&
           after->address - after[-1].address < PAGE)
      after++;
    size_t size = after[-1].address - first->address + 1;
    if (!load(process, start, bytes, size)) continue;
    for (struct site *site = first; site < after; site++) {
      uint8_t *byte = &bytes[site->address - first->address];
      if (*byte != BREAKPOINT) site->original = *byte;
      *byte = plant && !site->done ? BREAKPOINT : site->original;
    }
    store(process, start, bytes, size);
  }
}

/* What is added to the addresses of the ELF file whose header is mapped at `header`. */
static uint64_t bias_of(struct process *process, uint64_t header) {
  Elf64_Ehdr file;
  Elf64_Phdr segment;
  if (!load(process, header, &file, sizeof file)) return header;
  for (int i = 0; i < file.e_phnum; i++)
    if (load(process, header + file.e_phoff + i * sizeof segment, &segment, sizeof segment) &&
        segment.p_type == PT_LOAD)
      return header - (segment.p_vaddr & -PAGE);
  return header;
}

static void patch_modules(struct process *process, int plant) {
  static struct mapping mapping, header;
  uint8_t was_loaded[MOST_MODULES];
  memcpy(was_loaded, process->loaded, sizeof was_loaded);
  for (FILE *mappings = open_mappings(process->id); next_mapping(mappings, &mapping);) {
    if (*mapping.path != '/') continue;
    /* Several segments of a small file can start in its first page. */
    if (!mapping.offset && (mapping.start != header.end || strcmp(mapping.path, header.path)))
      header = mapping;
    if (strcmp(mapping.path, header.path)) continue;
    header.end = mapping.end;
    if (mapping.rights[2] != 'x') continue;
    trace("code %s", mapping.path);
    for (int i = 0; i < schedule.module_count; i++) {
      if ((plant && was_loaded[i]) || strcmp(schedule.modules[i].path, mapping.path)) continue;
      process->loaded[i] = 1;
      process->bias[i] = bias_of(process, header.start);
      patch(process, i, &mapping, plant);
    }
  }
  *header.path = 0;
}

void plant_in_new_modules(struct process *process) {
  char link[32], program[PAGE] = "";
  snprintf(link, sizeof link, "/proc/%d/exe", process->id);
  if (readlink(link, program, sizeof program - 1) < 0) return;
  trace("program %d %s", process->parallel, program);
  patch_modules(process, 1);
}

void remove_breakpoints(struct process *process) { patch_modules(process, 0); }

void replant_for_company(struct process *process) {
  while (process->hit_alone_count) {
    struct site *site = process->hit_alone[--process->hit_alone_count];
    if (!site->done) write_byte(process, site, BREAKPOINT);
  }
}

static void replant_later(struct process *process, struct site *site) {
  size_t count = process->hit_alone_count++;
  /* The array grows at each power of two. */
  if (!(count & (count - 1))) process->hit_alone = reallocarray(process->hit_alone, 2 * count + 1, sizeof site);
  process->hit_alone[count] = site;
}

void inherit_breakpoints(struct process *child) {
  struct process *parent = child->parent;
  memcpy(child->bias, parent->bias, sizeof child->bias);
  memcpy(child->loaded, parent->loaded, sizeof child->loaded);
  child->entry = parent->entry, child->entry_byte = parent->entry_byte;
  for (size_t at = 0; at < parent->hit_alone_count; at++) replant_later(child, parent->hit_alone[at]);
}

static int by_address(const void *address, const void *site) {
  uint64_t left = *(const uint64_t *)address, right = ((const struct site *)site)->address;
  return (left > right) - (left < right);
}

static struct site *site_at(struct process *process, uint64_t address) {
  for (int i = 0; i < schedule.module_count; i++) {
    struct module *module = &schedule.modules[i];
    uint64_t in_file = address - process->bias[i];
    if (!process->loaded[i]) continue;
    struct site *site = bsearch(&in_file, module->sites, module->count, sizeof *site, by_address);
    if (site && site->original != BREAKPOINT) return site;
  }
  return 0;
}

void finish_step(struct thread *thread) {
  if (!thread->stepping_over->done) write_byte(thread->process, thread->stepping_over, BREAKPOINT);
  thread->stepping_over = 0;
}

static void pause_at(struct thread *thread, struct site *site) {
  thread->sliding_from = 0;
  thread->rank = site->rank;
  trace("pause %d %lu %d 1", site->module, site->address, thread->number);
  trace("paused_after %ld", decisions);
  if (site->focused) reach_focus(thread);
  give_way(thread, PAUSED);
}

void after_step(struct thread *thread) {
  if (thread->sliding_from && !--thread->steps_left) pause_at(thread, thread->sliding_from);
  else go_on(thread);
}

static void follow(struct thread *thread, struct site *site) {
  static long in_all;
  struct user_regs_struct r = {0};
  ptrace(PTRACE_GETREGS, thread->id, 0, &r);
  trace("visit %d %lu %d %d %llx %llx %llx %llx %llx %llx %llx %llx %llx %llx %llx %llx %llx %llx %llx",
        site->module, site->address, thread->number, has_company(), r.rax, r.rbx, r.rcx, r.rdx, r.rsi,
        r.rdi, r.rbp, r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15);
  site->done = ++site->passes >= (++in_all < schedule.follows ? MOST_PASSES : MOST_LATE_PASSES);
  if (!site->done) thread->stepping_over = site;
  go_on(thread);
}

static void hit(struct thread *thread, struct site *site) {
  if (site->watched && schedule.follows) return follow(thread, site);
  int company = has_company();
  if (site->watched && (company || !site->times_alone))
    trace("visit %d %lu %d %d", site->module, site->address, thread->number, company);
  if (!company) {
    site->done = ++site->times_alone == MOST_TIMES_ALONE;
    replant_later(thread->process, site);
  } else if (site->watched) {
    site->done = 1;
  } else if (--site->hits_left > 0) {
    thread->stepping_over = site;
  } else {
    site->done = 1;
    if (!site->steps) return pause_at(thread, site);
    thread->sliding_from = site, thread->steps_left = site->steps;
  }
  go_on(thread);
}

/* Returns whether the breakpoint is one of ours. */
int at_breakpoint(struct thread *thread) {
  struct process *process = thread->process;
  size_t counter = offsetof(struct user, regs.rip);
  uint64_t address = ptrace(PTRACE_PEEKUSER, thread->id, counter, 0) - 1;
  struct site *site = site_at(process, address);
  if (address != process->entry && !site) return 0;
  ptrace(PTRACE_POKEUSER, thread->id, counter, address);
  if (address == process->entry) {
    store(process, address, &process->entry_byte, 1);
    process->entry = 0;
    if (holding) hold(process);
    plant_in_new_modules(process);
  } else {
    write_byte(process, site, site->original);
    if (!site->done) return hit(thread, site), 1;
  }
  go_on(thread);
  return 1;
}
#endif
