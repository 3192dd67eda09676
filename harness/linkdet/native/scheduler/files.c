/* Reads the schedule, and writes the trace of what happened under it. */
#include "scheduler.h"

int scheduled;

#ifdef __x86_64__
#include <stdarg.h>

struct schedule schedule;
static FILE *trace_file;
static int snapshot_file;
static uint64_t turn_digest;

static void add_site(struct site site) {
  if (!schedule.module_count) exit(CANNOT_TRACE);
  struct module *module = &schedule.modules[site.module = schedule.module_count - 1];
  if (!(module->count & (module->count - 1))) /* grows at each power of two */
    module->sites = reallocarray(module->sites, module->count * 2 + 1, sizeof site);
  site.original = BREAKPOINT;
  module->sites[module->count++] = site;
}

static int read_point(const char *line) {
  struct site site = {0};
  char *rest;
  site.address = strtoul(line, &rest, 16);
  if (strncmp(rest, " pause ", 7)) return 0;
  site.hits_left = strtol(rest + 7, &rest, 10), site.rank = strtol(rest, &rest, 10);
  site.steps = strtol(rest, &rest, 10), site.focused = strtol(rest, &rest, 10);
  return add_site(site), 1;
}

static int by_address_and_pauses_first(const void *one, const void *other) {
  const struct site *left = one, *right = other;
  return left->address != right->address ? (left->address > right->address) * 2 - 1 : left->watched - right->watched;
}

/* `watch N` is followed by N addresses in binary. It ends a module, so the sites are then sorted,
   and of two at one address the pause point is kept. */
static int read_watched(const char *line, FILE *file) {
  size_t count, kept = 0;
  if (!schedule.module_count || sscanf(line, "watch %zu", &count) != 1) return 0;
  for (uint64_t address; count-- && fread_unlocked(&address, sizeof address, 1, file);)
    add_site((struct site){.address = address, .watched = 1});
  struct module *module = &schedule.modules[schedule.module_count - 1];
  struct site *sites = module->sites;
  for (count = 1; count < module->count && sites[count - 1].address < sites[count].address;) count++;
  if (count >= module->count) return 1;
  qsort(sites, module->count, sizeof *sites, by_address_and_pauses_first);
  for (size_t at = 1; at < module->count; at++)
    if (sites[at].address != sites[kept].address) sites[++kept] = sites[at];
  module->count = kept + 1;
  return 1;
}

static int read_setting(const char *line) {
  return sscanf(line, "seed %lu decides %ld %ld", &schedule.seed, &schedule.first, &schedule.end) == 3 ||
         sscanf(line, "time %ld", &schedule.time_of_day) == 1 ||
         sscanf(line, "random %lu addresses %lu", &schedule.random_bytes, &schedule.addresses) == 2 ||
         sscanf(line, "focus %ld stop %d follow %d", &schedule.focused_decision, &debugging, &schedule.follows) >= 2;
}

static void read_line(const char *line, FILE *file) {
  if (!strncmp(line, "module ", 7) && schedule.module_count < MOST_MODULES) {
    schedule.modules[schedule.module_count++].path = strndup(line + 7, strcspn(line + 7, "\n"));
  } else if (!read_point(line) && !read_watched(line, file) && !read_setting(line)) {
    fprintf(stderr, "linkdet: the schedule has a line that cannot be read: %s", line);
    exit(CANNOT_TRACE);
  }
}

static int create_beside(const char *path, const char *suffix) {
  char name[PAGE];
  snprintf(name, sizeof name, "%s%s", path, suffix);
  return open(name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
}

void read_schedule(void) {
  const char *path = getenv("LINKDET_SCHEDULE"), *trace_path = getenv("LINKDET_TRACE");
  if (!path) return;
  schedule = (struct schedule){.focused_decision = -1};
  FILE *file = fopen(path, "re");
  if (!file) perror(path), exit(CANNOT_TRACE);
  for (char line[PAGE + 16]; fgets(line, sizeof line, file);) read_line(line, file);
  fclose(file);
  scheduled = 1;
  if (!trace_path) return;
  trace_file = fdopen(create_beside(trace_path, ""), "w");
  snapshot_file = create_beside(trace_path, ".snapshot");
}

void trace(const char *format, ...) {
  if (!trace_file) return;
  va_list arguments;
  va_start(arguments, format);
  vfprintf(trace_file, format, arguments);
  va_end(arguments);
  fputc('\n', trace_file);
}

int has_traced(void) { return trace_file && ftell(trace_file); }

void trace_turn(int thread) {
  turn_digest += thread;
  turn_digest = draw(&turn_digest, UINT64_MAX);
}

void inexact(const char *reason) {
  static int said;
  if (!said++) trace("inexact %s", reason);
}

void finish_trace(void) {
  trace("end %ld %lx", decisions, turn_digest);
  if (trace_file) fflush(trace_file);
}

void reach_focus(struct thread *thread) {
  if (trace_file) save_snapshot(thread->id, snapshot_file);
  if (debugging) leave_stopped(thread);
}
#endif
