/* A linker that copies its one input: [--stamp] INPUT -o OUTPUT. The lines marked NEW are a pull
   request's feature, with a race: of two threads, the later one decides a byte. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

static char bytes[4096];

static void *stamp(void *mark) {                       /* NEW */
  unsigned char work;                                  /* NEW */
  if (getrandom(&work, 1, 0) == 1) usleep(work * 100); /* NEW */
  bytes[9] = *(char *)mark;                            /* NEW */
  return 0;                                            /* NEW */
}                                                      /* NEW */

static void write_stamps(void) {          /* NEW */
  pthread_t first, second;                /* NEW */
  pthread_create(&first, 0, stamp, "a");  /* NEW */
  pthread_create(&second, 0, stamp, "b"); /* NEW */
  pthread_join(first, 0);                 /* NEW */
  pthread_join(second, 0);                /* NEW */
}                                         /* NEW */

int main(int count, char **words) {
  if (count < 4) return puts("stamping 1.0") < 0;
  FILE *input = fopen(words[count - 3], "r"), *output = fopen(words[count - 1], "w");
  if (!input || !output) return 1;
  size_t size = fread(bytes, 1, sizeof bytes, input);
  if (!strcmp(words[1], "--stamp")) write_stamps(); /* NEW */
  return write(fileno(output), bytes, size) < 0;
}
