/* Saves what is needed to work out a stopped thread's stack later: its registers, the bytes of its
   stack, and the code that is mapped. source/snapshots.py reads the format. */
#include "tracer.h"

#include <sys/uio.h>
#include <sys/user.h>

enum { MOST_STACK_BYTES = 256 << 10, MOST_MAP_BYTES = 64 << 10 };

static size_t read_stack(pid_t thread, uint64_t start, char *bytes) {
  int memory = open_proc(thread, "mem", O_RDONLY);
  ssize_t size = pread(memory, bytes, MOST_STACK_BYTES, start);
  close(memory);
  return size < 0 ? 0 : size;
}

static size_t read_code_maps(pid_t thread, char *text) {
  char line[4352], permissions[8];
  FILE *maps = fdopen(open_proc(thread, "maps", O_RDONLY), "r");
  size_t size = 0;
  while (maps && fgets(line, sizeof line, maps)) {
    size_t length = strlen(line);
    if (sscanf(line, "%*s %4s", permissions) != 1 || permissions[2] != 'x') continue;
    if (size + length > MOST_MAP_BYTES) break;
    memcpy(text + size, line, length);
    size += length;
  }
  if (maps) fclose(maps);
  return size;
}

void save_snapshot(pid_t thread, int file) {
  static char stack[MOST_STACK_BYTES], maps[MOST_MAP_BYTES];
  struct {
    uint64_t stack_size, maps_size;
    struct user_regs_struct registers;
  } header = {0};
#ifdef __x86_64__
  ptrace(PTRACE_GETREGS, thread, 0, &header.registers);
  uint64_t stack_pointer = header.registers.rsp;
#else
  uint64_t stack_pointer = 0;
#endif
  header.stack_size = read_stack(thread, stack_pointer, stack);
  header.maps_size = read_code_maps(thread, maps);
  struct iovec parts[] = {
      {&header, sizeof header}, {stack, header.stack_size}, {maps, header.maps_size}};
  if (writev(file, parts, 3) < 0) return; /* A missing snapshot only leaves a stack unnamed. */
}
