/* The linker's threads, their memory, and their files in /proc. */
#include "tracer.h"

struct task tasks[MOST_TASKS];
int task_count;

struct task *task_of(pid_t id) {
  for (int i = 0; i < task_count; i++)
    if (tasks[i].id == id) return &tasks[i];
  if (task_count == MOST_TASKS) exit(CANNOT_TRACE);
  tasks[task_count] = (struct task){.id = id};
  return &tasks[task_count++];
}

struct task *note_creation(struct task *creator, int event) {
  unsigned long id = 0;
  if (ptrace(PTRACE_GETEVENTMSG, creator->id, 0, &id)) return 0;
  struct task *task = task_of(id);
  task->is_announced = 1, task->in_compiler = creator->in_compiler;
  task->has_started = creator->has_started;
  memcpy(task->heard, creator->heard, sizeof task->heard);
  inherit_mask(id, mask_number_of(creator->id));
  if (creator->in_compiler) return task;
  if (event == PTRACE_EVENT_CLONE) COUNT(threads);
  else after_fork(creator->id, event == PTRACE_EVENT_FORK);
  return task;
}

void remove_task(struct task *task) { *task = tasks[--task_count]; }

void resume(pid_t id, int how, int signal) {
  if (scheduled && how == PTRACE_CONT && stops_at_calls(id)) how = PTRACE_SYSCALL;
  if (debugging) resume_for_debugging(id, how, signal);
  else ptrace(how, id, 0, signal);
}

/* Paths are read byte by byte, and compared with several others. */
static struct {
  pid_t id;
  uint64_t address;
  long word;
} last_peek;

void forget_peeks(void) { last_peek.id = 0; }

long peek(pid_t id, uint64_t address) {
  if (id == last_peek.id && address == last_peek.address) return last_peek.word;
  long word = ptrace(PTRACE_PEEKDATA, id, address, 0);
  /* A failure must set errno again. */
  last_peek.id = word == -1 ? 0 : id, last_peek.address = address;
  return last_peek.word = word;
}

void poke(pid_t id, uint64_t address, const void *bytes, size_t size) {
  for (size_t done = 0; done < size; done += sizeof(long)) {
    long word = peek(id, address + done);
    memcpy(&word, (char *)bytes + done, size - done < sizeof word ? size - done : sizeof word);
    ptrace(PTRACE_POKEDATA, id, address + done, word);
    forget_peeks();
  }
}

struct __ptrace_syscall_info call_of(pid_t id) {
  struct __ptrace_syscall_info info = {0};
  ptrace(PTRACE_GET_SYSCALL_INFO, id, sizeof info, &info);
  return info;
}

int open_proc(pid_t id, const char *name, int flags) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/task/%d/%s", id, id, name);
  return open(path, flags | O_CLOEXEC);
}

char *read_proc(pid_t id, const char *name, char *text, size_t size) {
  int file = open_proc(id, name, O_RDONLY);
  ssize_t length = read(file, text, size - 1);
  text[length > 0 ? length : 0] = 0;
  close(file);
  return text;
}
