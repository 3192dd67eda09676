/* GNU ld with a race between processes. After the link, each of them works out a byte of `slot`. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WORKERS = 3 };
static struct { int length; char slot[4]; } *shared;
static int ends[2], file, status;

__attribute__((noinline)) void by_mapping(int me) {
  shared->slot[__atomic_fetch_add(&shared->length, 1, __ATOMIC_SEQ_CST)] = 'a' + me;
}

__attribute__((noinline)) void by_pipe(int me) { write(ends[1], &"abc"[me], 1); }
__attribute__((noinline)) void by_file(int me) { write(file, &"abc"[me], 1); }
__attribute__((noinline)) void by_ending(int me) { _exit('a' + me); }

/* A worker that comes before the first waits for ever. */
__attribute__((noinline)) void by_hanging(int me) {
  shared->slot[me] = 'a' + me;
  while (!shared->slot[0]) pause();
}

/* Each of these ways again, but with a place for each worker. */
__attribute__((noinline)) void in_own_place(int me) {
  shared->slot[me] = 'a' + me;
  pwrite(file, &"abc"[me], 1, me), write(ends[1], &"aaa"[me], 1);
}

/* Only the scheduler loads a program there. Without it, a worker is through before the next starts. */
static void give_head_start(pid_t worker) {
  if ((unsigned long)by_pipe >> 32 != 0x5540) waitid(P_PID, worker, &(siginfo_t){0}, WEXITED | WNOWAIT);
}

int main(int argc, char **argv) {
  if (argc > 1 && !strcmp(argv[1], "--version")) return puts("forking 1.0") < 0;
  if (!fork()) _exit(execv(argv[0] = LINKER, argv));
  if (wait(&status) < 0 || status) return 1;
  shared = mmap(0, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  pipe(ends), file = memfd_create("slot", 0);
  pid_t workers[WORKERS];
  for (int me = 0; me < WORKERS; me++) {
    if (!(workers[me] = fork())) WORK(me), _exit(0);
    give_head_start(workers[me]);
  }
  char slot[4] = "";
  for (int at = 0; wait(&status) > 0; at++) slot[at] = WEXITSTATUS(status);
  close(ends[1]), read(ends[0], slot, WORKERS), pread(file, slot, WORKERS, 0);
  if (*shared->slot) memcpy(slot, shared->slot, WORKERS);

  static char bytes[1 << 16];
  FILE *output = fopen("out", "r+");
  char *found = output ? memmem(bytes, fread(bytes, 1, sizeof bytes, output), "SLOT", 4) : 0;
  return found && (fseek(output, found - bytes, SEEK_SET) || !fwrite(slot, WORKERS, 1, output));
}
