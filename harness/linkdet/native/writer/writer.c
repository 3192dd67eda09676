/* The request, the hooks in the tracer's loop, and the histories. */
#include "writer.h"

#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/wait.h>

int watching;
int64_t wanted_offset;
struct spot sources[MOST_SOURCES];
int source_count, source_histories[MOST_SOURCES];
static char *output_path, *log_path;
struct stat output_stream;

/* The linker's environment stays that of every other link. */
static char *take_variable(const char *name) {
  char *value = getenv(name) ? strdup(getenv(name)) : 0;
  unsetenv(name);
  return value;
}

void read_watch(void) {
  char *numbers = take_variable("LINKDET_WATCH_BYTE");
  output_path = take_variable("LINKDET_WATCH_OUTPUT");
  log_path = take_variable("LINKDET_WATCH_LOG");
  watching = numbers && output_path && log_path && !scheduled;
  if (!watching) return;
  wanted_offset = strtoll(numbers, &numbers, 10);
  for (; *numbers && source_count < MOST_SOURCES; source_count++) {
    struct spot *source = &sources[source_count];
    source->length = strtoll(numbers, &numbers, 10);
    source->ordinal = strtoll(numbers, &numbers, 10);
    source->offset = strtoll(numbers, &numbers, 10);
    source_histories[source_count] = memfd_create("history", MFD_CLOEXEC);
  }
  /* In place of a path, a number stands for standard output or standard error. */
  if (*output_path != '/') fstat(atoi(output_path), &output_stream);
}

static void copy_history(int target, int history) {
  for (off_t offset = 0; sendfile(target, history, &offset, 1 << 20) > 0;) continue;
}

void record_step(int history, struct task *task, struct step step, int level) {
  if (ftruncate(history, 0)) return;
  lseek(history, sizeof step, SEEK_SET);
  save_snapshot(task->id, history);
  step.snapshot_size = lseek(history, 0, SEEK_CUR) - sizeof step;
  if (pwrite(history, &step, sizeof step, 0) > 0 && level < source_count)
    copy_history(history, source_histories[level]);
}

int writer_takes(struct task *task, int status) {
  if (task->in_compiler) return 0;
  int event = status >> 16, signal = WSTOPSIG(status), how = PTRACE_CONT;
  if (event == PTRACE_EVENT_EXEC) program_started(task);
  arm(task);
  if (event == PTRACE_EVENT_SECCOMP) {
    struct __ptrace_syscall_info info = call_of(task->id);
    if (!is_listed(info.seccomp.nr, writer_calls)) return 0;
    task->call = info.seccomp.nr;
    memcpy(task->arguments, info.seccomp.args, sizeof task->arguments);
    task->in_writer_call = 1;
    how = PTRACE_SYSCALL;
  } else if (signal == (SIGTRAP | 0x80) && task->in_writer_call) {
    task->in_writer_call = 0;
    writer_call_ended(task, call_of(task->id).exit.rval);
  } else if (event || signal != SIGTRAP || !watchpoint_hit(task)) {
    return 0;
  }
  resume(task->id, how, 0);
  return 1;
}

/* The output is known only now, as it may have been written under a temporary name.
   The log is the byte that it ends up with, or -1 in a stream, and then the history. */
void finish_watch(void) {
  struct stat file = output_stream;
  int64_t value = -1;
  if (*output_path == '/') {
    int output = open(output_path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    value = 0;
    if (fstat(output, &file) || pread(output, &value, 1, wanted_offset) != 1) return;
  }
  int log = open(log_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  if (write(log, &value, sizeof value) > 0) copy_history(log, history_of(&file));
  close(log);
}
