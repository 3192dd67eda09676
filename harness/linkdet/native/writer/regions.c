/* Keeps track of the linker's memory, to turn an address into a `spot` and back. */
#include "writer.h"

enum { MOST_REGIONS = 1 << 16 };
static const uint64_t LONGEST_STACK = 1ul << 30, LONGEST_HEAP = 1ul << 36;

static struct region {
  uint64_t space, start, end;
  /* Offsets count from here. */
  uint64_t base;
  int64_t length, ordinal;
  int has_content;
} regions[MOST_REGIONS];
static int region_count;

/* The thread whose memory is open. Docker's default profile refuses process_vm_readv. */
static pid_t memory_owner;
static int memory = -1;

ssize_t read_memory(pid_t id, uint64_t address, void *bytes, size_t size) {
  if (id != memory_owner) {
    close(memory);
    memory = open_proc(id, "mem", O_RDONLY);
    memory_owner = id;
  }
  return pread(memory, bytes, size, address);
}

struct layout {
  uint64_t code, stack, heap;
};

static struct layout layout_of(pid_t id) {
  /* The fields go by their numbers in proc(5). The second, a name, may hold spaces. */
  uint64_t fields[48] = {0};
  char text[1024], *at = strrchr(read_proc(id, "stat", text, sizeof text), ')');
  for (int field = 3; field < 48 && at && (at = strchr(at + 1, ' ')); field++)
    fields[field] = strtoull(at + 1, 0, 10);
  return (struct layout){fields[26], fields[28], fields[47]};
}

/* The same for threads and forked children, which share addresses, and not for other programs. */
uint64_t address_space(struct task *task) {
  if (!task->address_space) {
    struct layout layout = layout_of(task->id);
    task->address_space = layout.code ^ layout.stack ^ layout.heap << 16;
  }
  return task->address_space;
}

static void watch_sources_in(struct task *task, const struct region *region) {
  for (int level = 0; level < source_count; level++)
    if (sources[level].length == region->length && sources[level].ordinal == region->ordinal)
      watch_source(task, level, region->base + sources[level].offset);
}

static void add(struct task *task, struct region region) {
  if (region_count == MOST_REGIONS) return;
  region.space = address_space(task);
  for (int earlier = region_count; earlier-- && !region.ordinal;)
    if (regions[earlier].length == region.length) region.ordinal = regions[earlier].ordinal + 1;
  regions[region_count++] = region;
  watch_sources_in(task, &region);
}

void program_started(struct task *task) {
  task->address_space = task->armed_version = memory_owner = 0;
  struct layout at = layout_of(task->id);
  add(task, (struct region){0, at.heap, at.heap + LONGEST_HEAP, at.heap, IN_HEAP, 0, 0});
  /* A static program's heap is not always next to it. */
  uint64_t program_end = at.heap > at.code ? at.heap : at.code + (1ul << 32);
  add(task, (struct region){0, at.code, program_end, at.code, IN_PROGRAM, 0, 1});
  add(task, (struct region){0, at.stack - LONGEST_STACK, at.stack, at.stack, IN_STACK, 0, 0});
}

void region_mapped(struct task *task, uint64_t start, uint64_t length, int has_content) {
  int64_t pages = (length + 4095) & -4096ul;
  add(task, (struct region){0, start, start + pages, start, pages, 0, has_content});
}

void region_unmapped(struct task *task, uint64_t start, uint64_t length) {
  move_watchpoints(task, start, length, 0);
  for (struct region *region = regions; region < regions + region_count; region++) {
    if (region->space != address_space(task) || region->start != start) continue;
    /* Allocators align a mapping by cutting off its start, by more or less in each link. */
    region->start = region->base = start + length;
    if (region->start < region->end) watch_sources_in(task, region);
    else region->space = 0;
  }
}

void name_source(struct task *task, uint64_t address, struct step *step) {
  step->source_address = address;
  for (struct region *region = regions + region_count; region-- > regions;) {
    if (region->space != address_space(task) || address < region->start || address >= region->end)
      continue;
    step->source = (struct spot){region->length, region->ordinal, address - region->base};
    step->source_has_content = region->has_content;
    return;
  }
}

/* A buffer that has grown keeps its name, so that its first bytes are watched from the start. */
void region_moved(struct task *task, uint64_t start, uint64_t new_start, uint64_t length) {
  for (struct region *region = regions + region_count; region-- > regions;) {
    if (region->space != address_space(task) || region->start != start) continue;
    region->start = region->base = new_start;
    region->end = new_start + length;
    watch_sources_in(task, region);
    return;
  }
}
