/* writing WAY OUTPUT: writes one small file in each of the ways that linkers have. The line that
   makes the byte at SLOT has a comment that says so. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIZE = 12000, SLOT = 5000 };
#define APART __attribute__((noinline, noipa)) static

static inline __attribute__((always_inline)) void put_stamp(volatile char *slot) {
  *slot = 'S'; /* stamp */
}

APART void write_body(volatile char *image, int from, int to) {
  for (int at = from; at < to; at++) image[at] = 'a' + at * at % 23; /* body */
}

APART void write_header(char *image) {
  put_stamp(image + SLOT);
  image[0] = 'H';
}

APART void fill(char *image) {
  write_body(image, 0, SIZE);
  write_header(image);
  write_body(image, SLOT + 1, SLOT + 2);
}

APART void fill_around_slot(char *image) {
  write_body(image, 0, SLOT);
  write_body(image, SLOT + 8, SIZE);
}

APART void scribble_on_stack(void) {
  volatile char locals[2 * SIZE];
  for (size_t at = 0; at < sizeof locals; at++) locals[at] = 'x';
}

APART int write_from_stack(int file, void (*filler)(char *)) {
  char image[SIZE];
  filler(image);
  return write(file, image, SIZE) != SIZE;
}

APART char *mapped(int file) {
  if (ftruncate(file, SIZE)) exit(1);
  return mmap(0, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
}

static char *volatile handed_over;
static volatile int started;

/* Busy from before the output is mapped, without any system call. */
static void *worker(void *unused) {
  for (started = 1; !handed_over;) continue;
  fill(handed_over);
  return unused;
}

int main(int count, char **words) {
  static char global[SIZE];
  char *way = words[1], *output = words[count - 1], *image = malloc(SIZE);
  volatile size_t size = SIZE;
  int file = open("temporary", O_RDWR | O_CREAT | O_TRUNC, 0666), failed = 0, status;
#define WAY(name) if (!strcmp(way, name))
  WAY("mapping") fill(mapped(file));
  WAY("write") fill(image), failed = write(file, image, SIZE) < 0;
  WAY("global") fill(global), failed = write(file, global, SIZE) < 0;
  WAY("stack") failed = write_from_stack(file, fill);
  WAY("pwrite") {
    fill(image);
    failed = pwrite(file, image + 99, SIZE - 99, 99) < 0 || pwrite(file, image, 99, 0) < 0;
  }
  WAY("writev") {
    struct iovec parts[] = {{global, 77}, {image + 77, SIZE - 77}};
    fill(image), failed = writev(file, parts, 2) < 0;
  }
  WAY("stdio") {
    FILE *stream = fdopen(file, "w");
    fill(image);
    for (int at = 0; at < SIZE; at += 60) fwrite(image + at, 1, 60, stream);
    fclose(stream);
  }
  WAY("stdout") fill(image), fwrite(image, 1, 100, stdout), fwrite(image + 100, 1, 6000, stdout);
  WAY("copy") fill(image), memcpy(mapped(file), image, size);
  WAY("short-copy") fill(image), memcpy(mapped(file) + SLOT - 500, image + SLOT - 500, size / 12);
  WAY("grown") {
    fill(image = malloc(1 << 20));
    failed = write(file, realloc(image, 64 << 20), SIZE) < 0;
  }
  WAY("decoy") {
    fill(mapped(file));
    write_body(mapped(open("other", O_RDWR | O_CREAT, 0666)), 0, SIZE);
  }
  WAY("thread") {
    pthread_t thread;
    pthread_create(&thread, 0, worker, 0);
    while (!started) usleep(100);
    handed_over = mapped(file);
    pthread_join(thread, 0);
  }
  WAY("fork") {
    image = mapped(file);
    if (!fork()) fill(image), _exit(0);
    wait(&status);
  }
  WAY("read") failed = read(open(words[0], O_RDONLY), mapped(file), SIZE) < 0; /* read */
  WAY("gap-in-mapping") fill_around_slot(mapped(file));
  WAY("gap-in-heap") fill_around_slot(image), failed = write(file, image, SIZE) < 0;
  WAY("gap-in-stack") scribble_on_stack(), failed = write_from_stack(file, fill_around_slot);
  WAY("hole") {
    fill(image);
    failed = write(file, image, SLOT) < 0 || pwrite(file, image, 9, SLOT + 9) < 0;
  }
  return failed || rename("temporary", output);
}
