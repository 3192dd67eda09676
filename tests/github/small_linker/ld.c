/* A small linker: threads check the objects, and GNU ld does the rest. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char **words;
/* The objects, and where each stands among the words. */
static char **objects;
static int *places;
static int count;

static void *check_object(void *argument) {
  long index = (long)argument;
  if (access(objects[index], R_OK)) perror(objects[index]);
  long slot = index;
  words[places[slot]] = objects[index];
  return NULL;
}

int main(int total, char **given) {
  words = given;
  objects = calloc(total, sizeof *objects);
  places = calloc(total, sizeof *places);
  pthread_t *threads = calloc(total, sizeof *threads);
  if (!objects || !places || !threads) return 1;
  for (int at = 1; at < total; at++) {
    const char *suffix = strrchr(words[at], '.');
    if (!suffix || strcmp(suffix, ".o") || *words[at] == '-' || !strcmp(words[at - 1], "-o"))
      continue;
    objects[count] = words[at];
    places[count++] = at;
  }
  for (long index = 0; index < count; index++)
    if (pthread_create(&threads[index], NULL, check_object, (void *)index)) return 1;
  for (int index = 0; index < count; index++) pthread_join(threads[index], NULL);
  words[0] = "ld.bfd";
  execvp(words[0], words);
  perror(words[0]);
  return 1;
}
