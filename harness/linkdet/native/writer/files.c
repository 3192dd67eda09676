/* The system calls that move bytes into files or memory, or that change the memory's layout. */
#include "writer.h"

#include <sys/mman.h>
#include <sys/uio.h>

enum { MOST_FILES = 256, FROM_POSITION = -1 };

/* The files that the linker has written or mapped at the wanted offset. */
static struct file {
  dev_t device;
  ino_t inode;
  int history;
} files[MOST_FILES];
static int file_count;
/* A pipe has no offsets, so the bytes are counted. */
static int64_t streamed;

int history_of(const struct stat *status) {
  for (struct file *file = files; file < files + file_count; file++)
    if (file->device == status->st_dev && file->inode == status->st_ino) return file->history;
  return -1;
}

static int history_of_descriptor(pid_t id, int descriptor) {
  char path[48];
  struct stat status;
  snprintf(path, sizeof path, "/proc/%d/fd/%d", id, descriptor);
  if (stat(path, &status)) return -1;
  /* Held open, so that no later file gets its inode. */
  if (history_of(&status) < 0 && file_count < MOST_FILES && open(path, O_PATH | O_CLOEXEC) >= 0)
    files[file_count++] =
        (struct file){status.st_dev, status.st_ino, memfd_create("history", MFD_CLOEXEC)};
  return history_of(&status);
}

/* Where the `size` bytes start that were just written at the file's own position. */
static int64_t start_of_write(pid_t id, int descriptor, int64_t size) {
  char name[48], text[64];
  struct stat status;
  if (output_stream.st_ino) {
    snprintf(name, sizeof name, "/proc/%d/fd/%d", id, descriptor);
    if (stat(name, &status) || status.st_ino != output_stream.st_ino) return INT64_MAX;
    streamed += size;
    return streamed - size;
  }
  snprintf(name, sizeof name, "fdinfo/%d", descriptor);
  return *read_proc(id, name, text, sizeof text) ? atoll(text + strlen("pos:")) - size : INT64_MAX;
}

/* The address of the byte that is `skipped` bytes into an array of `struct iovec`. */
static uint64_t in_vectors(pid_t id, uint64_t vectors, uint64_t skipped) {
  struct iovec each;
  for (; read_memory(id, vectors, &each, sizeof each) > 0; vectors += sizeof each) {
    if (skipped < each.iov_len) return (uint64_t)each.iov_base + skipped;
    skipped -= each.iov_len;
  }
  return 0;
}

enum origin { BUFFER, VECTORS, OTHER_FILE };

static void wrote(struct task *task, int descriptor, int64_t start, int64_t size,
                  enum origin origin) {
  if (start == FROM_POSITION) start = start_of_write(task->id, descriptor, size);
  if (start > wanted_offset || wanted_offset - start >= size) return;
  struct step step = {.kind = BY_KERNEL, .value = -1};
  if (origin != OTHER_FILE) {
    uint64_t data = task->arguments[1], skipped = wanted_offset - start;
    uint64_t source = origin == BUFFER ? data + skipped : in_vectors(task->id, data, skipped);
    step = (struct step){.kind = BY_WRITE_CALL};
    read_memory(task->id, source, &step.value, 1);
    name_source(task, source, &step);
  }
  record_step(history_of_descriptor(task->id, descriptor), task, step, 0);
}

static void mapped(struct task *task, uint64_t start) {
  uint64_t *arguments = task->arguments, length = arguments[1], flags = arguments[3];
  /* A fixed mapping fills in part of a region that was reserved earlier. */
  if (!(flags & MAP_FIXED)) region_mapped(task, start, length, !(flags & MAP_ANONYMOUS));
  uint64_t skipped = wanted_offset - arguments[5];
  int writes_file = flags & MAP_SHARED && !(flags & MAP_ANONYMOUS) && arguments[2] & PROT_WRITE;
  if (writes_file && skipped < length)
    watch_mapping(task, start + skipped, history_of_descriptor(task->id, arguments[4]));
}

const short writer_calls[] = {
    SYS_write,    SYS_pwrite64,        SYS_writev, SYS_pwritev, SYS_pwritev2, SYS_sendfile,
    SYS_splice,   SYS_copy_file_range, SYS_read,   SYS_pread64, SYS_getrandom, SYS_mmap,
    SYS_mremap,   SYS_munmap,          -1};

void writer_call_ended(struct task *task, int64_t result) {
  uint64_t *arguments = task->arguments;
  int64_t end = 0;
  if (result < 0) return;
  switch (task->call) {
  case SYS_write: wrote(task, arguments[0], FROM_POSITION, result, BUFFER); break;
  case SYS_pwrite64: wrote(task, arguments[0], arguments[3], result, BUFFER); break;
  case SYS_writev: wrote(task, arguments[0], FROM_POSITION, result, VECTORS); break;
  case SYS_pwritev:
  case SYS_pwritev2: wrote(task, arguments[0], arguments[3], result, VECTORS); break;
  case SYS_sendfile: wrote(task, arguments[0], FROM_POSITION, result, OTHER_FILE); break;
  case SYS_splice:
  case SYS_copy_file_range:
    if (arguments[3]) read_memory(task->id, arguments[3], &end, sizeof end);
    wrote(task, arguments[2], end ? end - result : FROM_POSITION, result, OTHER_FILE);
    break;
  case SYS_read:
  case SYS_pread64: kernel_filled(task, arguments[1], result); break;
  case SYS_getrandom: kernel_filled(task, arguments[0], result); break;
  case SYS_mmap: mapped(task, result); break;
  case SYS_mremap:
    move_watchpoints(task, arguments[0], arguments[1], result);
    region_moved(task, arguments[0], result, arguments[2]);
    break;
  case SYS_munmap: region_unmapped(task, arguments[0], arguments[1]); break;
  }
}
