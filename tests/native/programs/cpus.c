/* Ways of pinning a worker to each CPU. The second argument is the number of CPUs that are shown. */
#include "cases.h"

#include <sched.h>
#include <semaphore.h>
#include <sys/sysinfo.h>

static cpu_set_t only(int cpu) {
  cpu_set_t mask = {0};
  CPU_SET(cpu, &mask);
  return mask;
}

static void *is_on(void *wanted) {
  cpu_set_t mask, one = only((long)wanted);
  unsigned cpu;
  CHECK(!sched_getaffinity(0, sizeof mask, &mask) && CPU_EQUAL(&mask, &one));
  CHECK(!pthread_getaffinity_np(pthread_self(), sizeof mask, &mask) && CPU_EQUAL(&mask, &one));
  CPU_ZERO(&mask);
  CHECK(syscall(SYS_sched_getaffinity, 0, sizeof mask, &mask) > 0 && CPU_EQUAL(&mask, &one));
  CHECK(sched_getcpu() == (long)wanted);
  CHECK(!syscall(SYS_getcpu, &cpu, 0, 0) && cpu == (long)wanted);
  return 0;
}

static sem_t pinned;
static void *waits(void *cpu) { return sem_wait(&pinned), is_on(cpu); }

static void *pins_itself(void *cpu) {
  cpu_set_t one = only((long)cpu);
  CHECK(!sched_setaffinity(0, sizeof one, &one));
  return is_on(cpu);
}

static void *asks_the_kernel(void *cpu) {
  cpu_set_t one = only((long)cpu);
  CHECK(!syscall(SYS_sched_setaffinity, 0, sizeof one, &one));
  return is_on(cpu);
}

static void *starts_a_thread(void *cpu) {
  pthread_t thread;
  pins_itself(cpu);
  CHECK(!pthread_create(&thread, 0, is_on, cpu) && !pthread_join(thread, 0));
  return 0;
}

static void *starts_a_program(void *cpu) {
  char number[16];
  int status;
  pins_itself(cpu);
  sprintf(number, "%ld", (long)cpu);
  if (!fork()) is_on(cpu), _exit(execl("/proc/self/exe", "child", "is_on", number, NULL));
  CHECK(wait(&status) > 0 && !status);
  return 0;
}

static void run_worker(const char *chosen, long cpu) {
  cpu_set_t one = only(cpu), mask;
  pthread_t thread;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  CASE(itself) CHECK(!pthread_create(&thread, 0, pins_itself, (void *)cpu));
  CASE(system_call) CHECK(!pthread_create(&thread, 0, asks_the_kernel, (void *)cpu));
  CASE(inherited) CHECK(!pthread_create(&thread, 0, starts_a_thread, (void *)cpu));
  CASE(program) CHECK(!pthread_create(&thread, 0, starts_a_program, (void *)cpu));
  CASE(attributes) {
    CHECK(!pthread_attr_setaffinity_np(&attributes, sizeof one, &one));
    CHECK(!pthread_attr_getaffinity_np(&attributes, sizeof mask, &mask) && CPU_EQUAL(&mask, &one));
    CHECK(!pthread_create(&thread, &attributes, waits, (void *)cpu));
    CHECK(!pthread_getaffinity_np(thread, sizeof mask, &mask) && CPU_EQUAL(&mask, &one));
    sem_post(&pinned);
  }
  CASE(by_creator) {
    CHECK(!pthread_create(&thread, 0, waits, (void *)cpu));
    CHECK(!pthread_setaffinity_np(thread, sizeof one, &one) && !sem_post(&pinned));
  }
  CHECK(!pthread_join(thread, 0) && !pthread_attr_destroy(&attributes));
}

static int last_listed(const char *name) {
  char path[64] = "/sys/devices/system/cpu/";
  int last = 0;
  FILE *list = fopen(strcat(path, name), "r");
  CHECK(list && !strncmp(path, "/sys/", 5));
  fscanf(list, "0-%d", &last);
  return last;
}

int main(int argc, char **argv) {
  long count = atol(argv[2]);
  if (!strcmp(argv[1], "is_on")) return !!is_on((void *)count);
  cpu_set_t all, absent = only(CPU_SETSIZE - 1);
  sem_init(&pinned, 0, 0);
  CHECK(sysconf(_SC_NPROCESSORS_CONF) == count && get_nprocs() == count && sched_getcpu() < count);
  CHECK(last_listed("online") == count - 1 && last_listed("possible") == count - 1);
  CHECK(sched_setaffinity(0, sizeof absent, &absent) && errno == EINVAL);
  for (long cpu = count - 1; cpu >= 0; cpu -= 1 + count / 8) run_worker(argv[1], cpu);
  CHECK(!sched_getaffinity(0, sizeof all, &all) && CPU_COUNT(&all) == count);
}
