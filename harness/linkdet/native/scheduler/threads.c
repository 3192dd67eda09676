/* The scheduled processes, their threads and their memory. */
#include "scheduler.h"

#ifdef __x86_64__
#include <sys/uio.h>
#include <sys/wait.h>

struct thread *threads;

struct thread *thread_of(pid_t id) {
  EACH_THREAD(thread)
    if (thread->id == id) return thread;
  return 0;
}

struct thread *add_thread(struct process *process, pid_t id) {
  static int started;
  struct thread **last = &threads;
  while (*last) last = &(*last)->next;
  *last = malloc(sizeof **last);
  **last = (struct thread){.id = id, .number = started++, .process = process};
  process->thread_count++;
  return *last;
}

void open_memory(struct process *process) {
  if (process->memory) close(process->memory);
  process->memory = open_proc(process->id, "mem", O_RDWR);
}

struct thread *add_process(pid_t id, struct process *parent) {
  struct process *process = calloc(1, sizeof *process);
  process->id = id;
  if ((process->parent = parent)) {
    inherit_breakpoints(process);
    process->entropy = process->first_entropy = draw(&parent->entropy, UINT64_MAX);
  } else {
    process->entropy = process->first_entropy = schedule.random_bytes;
  }
  open_memory(process);
  return add_thread(process, id);
}

void remove_thread(struct thread *thread) {
  struct process *process = thread->process;
  struct thread **link = &threads;
  while (*link != thread) link = &(*link)->next;
  *link = thread->next;
  if (running == thread) running = 0, turn = (struct turn){0};
  free(thread);
  if (--process->thread_count) return;
  EACH_THREAD(other)
    if (other->process->parent == process) other->process->parent = process->parent;
  close(process->memory);
  free(process->hit_alone);
  free(process);
}

int load(struct process *process, uint64_t address, void *bytes, size_t size) {
  /* This is quicker, but needs the first thread and a page that may be read. */
  struct iovec here = {bytes, size}, there = {(void *)address, size};
  if (size > PAGE && process_vm_readv(process->id, &here, 1, &there, 1, 0) == (ssize_t)size) return 1;
  return pread(process->memory, bytes, size, address) == (ssize_t)size;
}

void store(struct process *process, uint64_t address, const void *bytes, size_t size) {
  forget_peeks();
  /* This fails for a process that is dying, and for a pointer that the kernel would refuse too. */
  if (pwrite(process->memory, bytes, size, address) < 0) return;
}

/* Returns the signal and event of the thread's next stop, as in `status >> 8`, or 0 if it has died.
   The stop stays there for the main loop, unless the thread is resumed. */
int wait_for_stop(pid_t id) {
  siginfo_t info;
  while (waitid(P_PID, id, &info, WSTOPPED | WEXITED | WNOWAIT | __WALL))
    if (errno != EINTR) return 0;
  return info.si_code == CLD_TRAPPED ? info.si_status : 0;
}

FILE *open_mappings(pid_t id) {
  FILE *mappings = fdopen(open_proc(id, "maps", O_RDONLY), "r");
  return mappings ? mappings : fopen("/dev/null", "re");
}

/* Closes `mappings` after the last. */
int next_mapping(FILE *mappings, struct mapping *mapping) {
  char line[PAGE + 128];
  *mapping->path = 0;
  if (fgets(line, sizeof line, mappings) &&
      sscanf(line, "%lx-%lx %4s %lx %*s %*s %4095[^\n]", &mapping->start, &mapping->end,
             mapping->rights, &mapping->offset, mapping->path) >= 4)
    return 1;
  fclose(mappings);
  return 0;
}
#endif
