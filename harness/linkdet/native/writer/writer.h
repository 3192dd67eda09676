/* Finds the code that last wrote one byte of one output.

   The byte reaches the file through a shared mapping, which gets a hardware watchpoint, or through
   a system call. Either way it may come from other memory. That source is reported, and a later
   link can be asked to watch it too, and then the source's source. The result is a history: the
   last write to the file, the last write to its source before that, and so on.
   It does not work under a schedule. native/watching.py makes the request and reads the history. */
#pragma once
#include "../tracer/tracer.h"

#include <sys/stat.h>

enum { WATCHPOINTS = 4, MOST_SOURCES = WATCHPOINTS - 1 };

/* A byte of memory, named so that it can be found in a link with other addresses: the `ordinal`th
   mapping of `length` bytes. For the program, its heap and its stack, `length` is an IN_ constant. */
struct spot {
  int64_t length, ordinal, offset;
};
enum { NOWHERE, IN_PROGRAM, IN_HEAP, IN_STACK };

enum step_kind { BY_INSTRUCTION, BY_WRITE_CALL, BY_KERNEL, AT_FIRST, UNWATCHED };

/* One step of a history. A snapshot of the thread follows it. */
struct step {
  int64_t kind, value, source_address;
  struct spot source;
  int64_t source_has_content; /* it is part of a file, so it need not have been written */
  int64_t equal_bytes;        /* of a copy: how many bytes around source and target agree */
  int64_t string_instruction; /* the copy is a `rep movs`, so the source is certain */
  int64_t snapshot_size;
};

/* writer.c. A history is a memory file. */
extern int64_t wanted_offset;
extern struct stat output_stream; /* all 0 unless the output is a standard stream */
extern struct spot sources[MOST_SOURCES];
extern int source_count, source_histories[MOST_SOURCES];
/* `level` is that of the source which this step may have read. */
void record_step(int history, struct task *task, struct step step, int level);

/* regions.c */
ssize_t read_memory(pid_t id, uint64_t address, void *bytes, size_t size);
uint64_t address_space(struct task *task);
void program_started(struct task *task);
void region_mapped(struct task *task, uint64_t start, uint64_t length, int has_content);
void region_unmapped(struct task *task, uint64_t start, uint64_t length);
void region_moved(struct task *task, uint64_t start, uint64_t new_start, uint64_t length);
void name_source(struct task *task, uint64_t address, struct step *step);

/* watchpoints.c. The first `source_count` are for the sources, and the rest for mapped files. */
void watch_source(struct task *task, int level, uint64_t address);
void watch_mapping(struct task *task, uint64_t address, int history);
void move_watchpoints(struct task *task, uint64_t start, uint64_t length, uint64_t new_start);
void arm(struct task *task);
int watchpoint_hit(struct task *task);
void kernel_filled(struct task *task, uint64_t start, uint64_t length);

/* copies.c */
void find_copy_source(struct task *task, uint64_t target, struct step *step);

/* files.c */
int history_of(const struct stat *file);
void writer_call_ended(struct task *task, int64_t result);
