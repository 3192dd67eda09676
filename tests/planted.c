/* GNU ld with a planted fault. It takes a thread flag and two backings, links, and then spoils one
   byte of `slot` if the expression FAULT holds. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <ftw.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static int threads = 1, mapped, had_output;
static char old_output[1 << 16];
static long old_size;

static int cpus(void) {
  cpu_set_t set;
  sched_getaffinity(0, sizeof set, &set);
  return CPU_COUNT(&set);
}

/* Counts the calls in a file, so that a rare fault has an exact rate. */
static int every(int nth) {
  int file = open(COUNTER, O_WRONLY | O_APPEND | O_CREAT, 0666);
  return write(file, ".", 1) == 1 && lseek(file, 0, SEEK_CUR) % nth == 0;
}

static int unset_memory(void) {
  volatile char *block = 0;
  for (int count = 0; count < 100; count++) block = malloc(5000);
  return block[4000];
}

__attribute__((noinline)) static int unset_stack(void) {
  volatile char far_down[100000];
  return far_down[0];
}

static struct stat input_status(void) {
  struct stat input = {0};
  stat("a.o", &input);
  return input;
}

static struct stat walked;

static int note_status(const char *path, const struct stat *status, int kind) {
  return kind == FTW_F && (walked = *status, *path);
}

/* No preloaded library sees how either of these learns the status. */
static struct stat status_by_ftw(const char *path) { return ftw(path, note_status, 1), walked; }

#ifdef __x86_64__
static struct stat status_by_kernel(const char *path) {
  struct stat status;
  long number = 4;
  __asm__ volatile("syscall" : "+a"(number) : "D"(path), "S"(&status) : "rcx", "r11", "memory");
  return status;
}
#else
#define status_by_kernel status_by_ftw
#endif

static int has_two_answers(const char *path, struct stat other) {
  struct stat usual;
  return stat(path, &usual) || usual.st_ino != other.st_ino || usual.st_dev != other.st_dev ||
         usual.st_uid != other.st_uid || usual.st_mtime != other.st_mtime;
}

static long input_time(void) { return input_status().st_mtime; }

static int is_newer(const char *one, const char *other) {
  struct stat first, second;
  return !stat(one, &first) && !stat(other, &second) && first.st_mtime > second.st_mtime;
}

/* Keeps the compiler from dropping a call. It never makes FAULT hold. */
static int kept(long answer) {
  volatile long copy = answer;
  return copy & 0;
}

static int hash(const char *text) { return *text ? *text + 31u * hash(text + 1) : 0; }

static int depth(const char *path) { return *path ? (*path == '/') + depth(path + 1) : 0; }

static int had_slot(void) { return old_size > 0 && memmem(old_output, old_size, "SLO", 3); }

static long own_path_length(void) {
  char path[4096] = "";
  long length = readlink("/proc/self/exe", path, sizeof path - 1);
  if (access(path, X_OK)) abort();
  return length;
}

/* As a linker does that finds its libraries beside itself. It never makes FAULT hold. */
static int lists_own_library(const char *name) {
  char path[4096] = "";
  FILE *list = fopen(name, "a");
  if (readlink("/proc/self/exe", path, sizeof path - 1) < 0 || !list) abort();
  fprintf(list, "LOAD %.*s/../lib/libm.so\n", (int)(strrchr(path, '/') - path), path);
  return fclose(list);
}

static long resolved_path_length(void) {
  char path[4096] = "", *resolved = 0;
  if (readlink("/proc/self/exe", path, sizeof path - 1) > 0) resolved = realpath(path, 0);
  if (!resolved || !realpath("/proc/self/exe", path) || strcmp(path, resolved)) abort();
  if (access(path, X_OK)) abort();
  free(resolved);
  return strlen(path);
}

static int scanned_order(int (*compare)(const struct dirent **, const struct dirent **)) {
  struct dirent **entries;
  unsigned order = 0;
  for (int at = scandir("/usr", &entries, 0, compare); at-- > 0;)
    order = order * 31 + entries[at]->d_name[0];
  return order;
}

static char *host_name(void) {
  static char name[256];
  return gethostname(name, sizeof name) ? "" : name;
}

static char *node_name(void) {
  static struct utsname names;
  return uname(&names) ? "" : names.nodename;
}

static int kernel_version(void) {
  struct utsname names;
  return uname(&names) ? 0 : hash(names.release);
}

static int soft_limit(int resource) {
  struct rlimit limit;
  return getrlimit(resource, &limit) ? 0 : limit.rlim_cur;
}

static int lists_input(void) {
  DIR *folder = opendir(".");
  int times = 0;
  for (int pass = 0; pass < 2; pass++, rewinddir(folder))
    for (struct dirent *entry; (entry = readdir(folder));)
      times += !strcmp(entry->d_name, "a.o") && entry->d_ino == input_status().st_ino;
  return !closedir(folder) && times == 2;
}

static long sleeps(void) {
  struct rusage usage;
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

static volatile int winner;

/* The first thread claims `winner` unless it is held up on the way. Only being put to sleep counts
   as that, and not losing the CPU, so a busy machine cannot turn the race. */
static void *first(void *unused) {
  long before = sleeps();
  /* Each product needs the last, so that no processor is through in much less than 5 ms. */
  volatile unsigned product = 1;
  for (int step = 0; step < 3000000; step++) product = product * product * product + 1;
  if (sleeps() - before < 4) winner = 1;
  return unused;
}

static void *second(void *rival) {
  pthread_join(*(pthread_t *)rival, 0);
  if (!winner) winner = 2;
  return 0;
}

static int loses_race(void) {
  pthread_t one, two;
  pthread_create(&one, 0, first, 0);
  pthread_create(&two, 0, second, &one);
  pthread_join(two, 0);
  return winner == 2;
}

static void *idle(void *unused) { return unused; }

/* Which call of the linker this is, from 1. */
static long call(void) {
  static long number;
  if (number) return number;
  int file = open(COUNTER, O_WRONLY | O_APPEND | O_CREAT, 0666);
  return number = write(file, ".", 1) == 1 ? lseek(file, 0, SEEK_CUR) : 0;
}

static long nanoseconds(clockid_t clock) {
  struct timespec now;
  return clock_gettime(clock, &now) ? 0 : now.tv_nsec;
}

static char *image;
static long size;

/* For a fault of another shape: writes four bytes over `mark`. It never makes FAULT hold. */
static int stamp(const char *mark, int value) {
  char *place = memmem(image, size, mark, 4);
  if (place) memcpy(place, &value, 4);
  return 0;
}

int main(int count, char **words) {
  char **rest = calloc(count + 1, sizeof *rest), *output = "a.out";
  int passed = 0, status;
  rest[passed++] = LINKER;
  for (int at = 1; at < count; at++) {
    if (!strcmp(words[at], "--version")) return puts("planted 1.0") < 0;
    if (!strcmp(words[at], "--help")) return 0;
    if (!strcmp(words[at - 1], "-o")) output = words[at];
    if (!strcmp(words[at], "--mapped")) mapped = 1;
    else if (!sscanf(words[at], "--threads=%d", &threads) && strcmp(words[at], "--written"))
      rest[passed++] = words[at];
  }
  had_output = !access(output, F_OK);
  if (had_output) old_size = read(open(output, O_RDONLY), old_output, sizeof old_output);
  if (!fork()) _exit(execv(LINKER, rest));
  if (wait(&status) < 0 || status) return 1;
  pthread_t worker;
  if (threads > 1 && !pthread_create(&worker, 0, idle, 0)) pthread_join(worker, 0);

  int file = open(output, O_RDWR);
  size = lseek(file, 0, SEEK_END);
  image = mmap(0, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  char *slot = memmem(image, size, "SLOT", 4);
  if ((FAULT) && slot) slot[3] = '!';
  return 0;
}
