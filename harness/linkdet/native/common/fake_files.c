/* Fakes the files that describe the machine, with the text that another machine would have. */
#include "control.h"

#include <sys/sysinfo.h>

enum { TEXT_BYTES = 8 << 10 };

static char *cpu_list(char *end) {
  return append_number(append(end, request.cpus > 1 ? "0-" : ""), request.cpus - 1);
}

static char *memory_list(char *end) {
  char real[TEXT_BYTES / 2];
  long file = KERNEL(openat, AT_FDCWD, "/proc/meminfo", O_RDONLY | O_CLOEXEC);
  long size = KERNEL(read, file, real, sizeof real - 1);
  KERNEL(close, file);
  real[size > 0 ? size - 1 : 0] = 0;
  for (char *at = real, *line = real; *at;) {
    if (*at == '\n') line = at + 1;
    /* Only amounts change, and not those of Huge* or Vmalloc*, which the processor sets. */
    if (*at < '0' || *at > '9' || at == real || at[-1] != ' ' || *line == 'H' || *line == 'V') {
      *end++ = *at++;
      continue;
    }
    uint64_t amount = 0;
    while (*at >= '0' && *at <= '9') amount = amount * 10 + *at++ - '0';
    end = append_number(end, shown_memory(amount * 1024) / 1024);
  }
  return end;
}

static struct sysinfo shown_system(void) {
  struct sysinfo system = {0};
  KERNEL(sysinfo, &system);
  system.uptime += (long[])UPTIME_ADDED[request.load == 2];
  for (int at = 0; at < 3; at++) system.loads[at] += (long[])LOAD_ADDED[request.load == 2];
  return system;
}

static char *uptime(char *end) {
  long seconds = shown_system().uptime;
  return append(append_number(append(append_number(end, seconds), ".00 "), seconds / 2), ".00");
}

static char *load(char *end) {
  struct sysinfo system = shown_system();
  for (int at = 0; at < 3; at++) end = append(append_number(end, system.loads[at] >> 16), ".00 ");
  return append(end, "3/417 31999");
}

static const struct fake_file_row {
  const long *request;
  const char *path, *text;
  char *(*write)(char *end);
} rows[] = {
    {&request.cpus, "/sys/devices/system/cpu/online", 0, cpu_list},
    {&request.cpus, "/sys/devices/system/cpu/possible", 0, cpu_list},
    {&request.cpus, "/sys/devices/system/cpu/present", 0, cpu_list},
    /* Rust and TBB cap their CPU count at the quota of the cgroup that this file names. */
    {&request.cpus, "/proc/self/cgroup", 0, 0},
    {&request.host_name, "/proc/sys/kernel/hostname", OTHER_HOST, 0},
    {&request.host_name, "/proc/sys/kernel/domainname", OTHER_DOMAIN, 0},
    {&request.host_name, "/etc/hostname", OTHER_HOST, 0},
    {&request.machine_id, "/etc/machine-id", "5f0c1e7a9b3d4c68a2e4d6f8091b3c5d", 0},
    {&request.machine_id, "/var/lib/dbus/machine-id", "5f0c1e7a9b3d4c68a2e4d6f8091b3c5d", 0},
    {&request.machine_id, "/proc/sys/kernel/random/boot_id", "8d2e6b14-70c3-4f59-a1d8-3e9c5b7f0a26", 0},
    {&request.kernel, "/proc/sys/kernel/osrelease", OTHER_RELEASE, 0},
    {&request.kernel, "/proc/sys/kernel/version", OTHER_BUILD, 0},
    {&request.kernel, "/proc/version", "Linux version " OTHER_RELEASE " (builder@builder) (gcc) " OTHER_BUILD, 0},
    {&request.memory, "/proc/meminfo", 0, memory_list},
    {&request.huge_pages, "/sys/kernel/mm/transparent_hugepage/enabled", "always madvise [never]", 0},
    {&request.huge_pages, "/proc/sys/vm/overcommit_memory", "2", 0},
    {&request.load, "/proc/uptime", 0, uptime},
    {&request.load, "/proc/loadavg", 0, load},
};

uint64_t shown_memory(uint64_t amount) {
  return request.memory ? amount / 8 * (long[])MEMORY_EIGHTHS[request.memory == 2] : amount;
}

/* Not inlined: most opens need no fake file, and a thread's stack may be small. */
__attribute__((noinline)) static int fill(const struct fake_file_row *row, struct fake_file *fake) {
  enum { CLOSE_ON_EXEC = 1 };
  char text[TEXT_BYTES], *end = row->write ? row->write(text) : append(text, row->text ?: "");
  if (end > text) end = append(end, "\n");
  long file = KERNEL(memfd_create, FAKE_FILE_NAME, CLOSE_ON_EXEC);
  if (file < 0) return 0;
  fake->file = file;
  append_number(append(append_number(append(fake->path, "/proc/"), KERNEL(getpid)), "/fd/"), file);
  return KERNEL(write, file, text, end - text) >= 0;
}

int make_fake_file_for(pid_t thread, uint64_t path, struct fake_file *fake) {
  for (const struct fake_file_row *row = rows; path && row < rows + LENGTH(rows); row++)
    if (*row->request && has_text_at(thread, path, row->path)) return fill(row, fake);
  return 0;
}

void close_fake_file(struct fake_file *fake) {
  if (*fake->path) KERNEL(close, fake->file);
  *fake->path = 0;
}
