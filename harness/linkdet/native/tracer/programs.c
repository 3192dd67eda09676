/* Looks at each program that the linker starts, before its first instruction. */
#include "tracer.h"

#include <elf.h>

/* Reading a map takes long, and a few libraries make nearly all calls. */
static struct known_code {
  pid_t id;
  unsigned long start, end;
  enum code code;
} known[32];

void new_program(struct task *task) {
  task->in_call = task->replaced = task->has_started = 0;
  memset(known, 0, sizeof known), memset(task->heard, 0, sizeof task->heard);
#ifdef OWN_ARCHITECTURE
  /* The filter lets all calls of a 32-bit program through. */
  char backstop[PATH_MAX];
  if (confinement && call_of(task->id).arch != OWN_ARCHITECTURE && !rule_path(HAS_LANDLOCK, backstop))
    stop_link(task->id);
#endif
  char name[32];
  if (strstr(read_proc(task->id, "comm", name, sizeof name), COMPILER_ENTRY)) task->in_compiler = 1;
  if (task->in_compiler) return;
#ifdef OWN_ARCHITECTURE
  if (call_of(task->id).arch != OWN_ARCHITECTURE) {
    COUNT(foreign), COUNT(beyond_preload);
    return;
  }
#endif
  /* The new stack holds argc, the arguments, the environment, then the auxiliary vector. */
  uint64_t at = call_of(task->id).stack_pointer;
  at += (peek(task->id, at) + 2) * sizeof(long);
  errno = 0;
  int keeps_environment = 0;
  for (long variable; (variable = peek(task->id, at)) && !errno; at += sizeof(long)) {
    long start[] = {peek(task->id, variable), peek(task->id, variable + sizeof(long))};
    keeps_environment |= !memcmp(start, "LINKDET_STATUS=", 15);
    errno = 0;
  }
  /* A wrapper that drops our variables drops LD_PRELOAD too. */
  if (!keeps_environment) COUNT(beyond_preload);
  task->is_new_program = request.listen;
  uint64_t entry = 0, loader = 0;
  for (long type; at += sizeof(long), (type = peek(task->id, at)) && !errno; at += sizeof(long)) {
    if (type == AT_BASE && !(loader = peek(task->id, at + sizeof(long)))) COUNT(beyond_preload);
    if (type == AT_ENTRY) entry = peek(task->id, at + sizeof(long));
    /* Without the vDSO, reading the clock or the number of the CPU is a system call that we can see. */
    if (type == AT_SYSINFO_EHDR && ((clock_is_moved() && !beside_library) || request.cpus || request.survey || request.listen))
      ptrace(PTRACE_POKEDATA, task->id, at, AT_IGNORE);
  }
  if (!request.listen) return;
  if (!loader) listen_to_static_program(task, entry);
  else if (!only_listens || !keeps_environment) note_name(UNHEARD_VARIABLES, NO_DETAIL);
}

static enum code look_up_code(pid_t id, uint64_t instruction, struct known_code *range) {
  char line[4352];
  FILE *maps = fdopen(open_proc(id, "maps", O_RDONLY), "r");
  if (!maps) return OF_C_LIBRARY;
  unsigned long start = 0, end = 0;
  int found = 0;
  while (!found && fgets(line, sizeof line, maps))
    found = sscanf(line, "%lx-%lx", &start, &end) == 2 && start <= instruction && instruction < end;
  fclose(maps);
  if (found) range->start = start, range->end = end;
  const char *name = found ? strrchr(line, '/') : 0;
  if (!name) return OF_PROGRAM;
  if (!strncmp(name, "/linkdet-", 9) && strstr(name, ".so")) return OF_OUR_LIBRARY;
  if (!strncmp(name, "/ld-linux", 9) || !strncmp(name, "/ld-2.", 6)) return OF_LOADER;
  /* A sanitizer reads the clock by itself too, but only for its own use. */
  int is_system = !strncmp(name, "/libc.so", 8) || !strncmp(name, "/libc-", 6) ||
                  !strncmp(name, "/ld-musl", 8) || strstr(name, "san.so");
  return is_system ? OF_C_LIBRARY : OF_PROGRAM;
}

enum code code_at(pid_t id, uint64_t instruction) {
  static unsigned oldest;
  for (struct known_code *each = known; each < known + LENGTH(known); each++)
    if (each->id == id && each->start <= instruction && instruction < each->end) return each->code;
  struct known_code range = {.id = id};
  range.code = look_up_code(id, instruction, &range);
  known[oldest++ % LENGTH(known)] = range;
  return range.code;
}

/* Go, and some Rust crates, ask the kernel or the vDSO for the time or for CPUs. No library sees that. */
void survey_call(const struct task *task, uint64_t instruction) {
  int reads_date = task->call == SYS_gettimeofday ||
                   (task->call == SYS_clock_gettime && tells_time_of_day(task->arguments[0]));
#ifdef SYS_time
  reads_date |= task->call == SYS_time;
#endif
  int pins = task->call == SYS_sched_setaffinity;
  if ((reads_date || pins) && code_at(task->id, instruction) == OF_PROGRAM) COUNT(beyond_preload);
}
