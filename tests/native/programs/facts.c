/* Prints a line for each fact of the machine, and fails if two ways to learn one disagree. */
#define _GNU_SOURCE
#include <assert.h>
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/sysinfo.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>
#include <unistd.h>

static char *line_of(const char *path) {
  char *line = calloc(1, 256);
  FILE *file = fopen(path, "r");
  if (file) fscanf(file, "%255[^\n]", line), fclose(file);
  return line;
}

static void of_system(void) {
  struct utsname names;
  struct sysinfo system;
  char host[99];
  assert(!uname(&names) && !sysinfo(&system) && !gethostname(host, sizeof host));
  assert(!strcmp(host, names.nodename) && !strcmp(host, line_of("/proc/sys/kernel/hostname")));
  assert(!strcmp(names.release, line_of("/proc/sys/kernel/osrelease")));
  assert(strstr(line_of("/proc/version"), names.release));
  long pages = system.totalram * system.mem_unit / getpagesize();
  assert(labs(sysconf(_SC_PHYS_PAGES) - pages) < 2 && system.freeram <= system.totalram);
  printf("host_name %s\nkernel %s %s\n", host, names.release, names.version);
  printf("memory %ld\nmemory %s\n", pages, line_of("/proc/meminfo"));
  printf("load %d\n", system.uptime - atol(getenv("UPTIME")) > 86400);
  printf("load %d\n", atol(line_of("/proc/uptime")) - atol(getenv("UPTIME")) > 86400);
  struct rlimit files;
  assert(!getrlimit(RLIMIT_NOFILE, &files));
  files.rlim_cur = 64;
  assert(!setrlimit(RLIMIT_NOFILE, &files) && !getrlimit(RLIMIT_NOFILE, &files) && files.rlim_cur == 64);
  printf("hard_limits %lu\n", files.rlim_max);
  printf("machine_id %s\n", line_of("/proc/sys/kernel/random/boot_id"));
  printf("huge_pages %s %s\n", line_of("/sys/kernel/mm/transparent_hugepage/enabled"),
         line_of("/proc/sys/vm/overcommit_memory"));
}

static void of_files(void) {
  struct stat old, new;
  struct statx other;
  struct statfs disk;
  struct statvfs same_disk;
  assert(!stat("input", &old) && !statx(AT_FDCWD, "input", 0, STATX_ALL, &other));
  assert(old.st_dev == makedev(other.stx_dev_major, other.stx_dev_minor) && old.st_ino == other.stx_ino);
  assert(old.st_mode == other.stx_mode && old.st_nlink == other.stx_nlink && old.st_uid == other.stx_uid);
  assert(old.st_blksize == other.stx_blksize && old.st_blocks == other.stx_blocks);
  assert(old.st_atime == other.stx_atime.tv_sec && old.st_ctime == other.stx_ctime.tv_sec);
  assert(old.st_uid == geteuid() && old.st_size == 4 && old.st_mtime == 1000);
  assert(!statfs(".", &disk) && !statvfs(".", &same_disk));
  assert(disk.f_bsize == same_disk.f_bsize && disk.f_blocks == same_disk.f_blocks);

  int file = open("output", O_WRONLY | O_CREAT | O_EXCL, 0600);
  assert(!fstat(file, &new) && !unlink("output"));
  assert(new.st_nlink == 1 && new.st_mode == (S_IFREG | 0600) && new.st_dev == old.st_dev);

  printf("user_id %d\ninodes %lu\ndevice %lu\nlinks %lu\n", getuid(), old.st_ino, old.st_dev, old.st_nlink);
  printf("blocks %ld\nblocks %ld\npermissions %o\n", old.st_blksize, old.st_blocks, old.st_mode);
  printf("file_times %ld\nfile_times %ld\n", old.st_atime, old.st_ctime);
  assert(!stat("/proc/self/exe", &new));
  printf("file_times %ld\n", new.st_mtime);
  assert(!stat("/usr", &new));
  printf("file_system %ld\n", new.st_size);
  printf("file_system %lx %lu\ndescriptors %d\nentries", disk.f_type, disk.f_blocks, file);
  DIR *folder = opendir("/usr");
  for (struct dirent *entry; (entry = readdir(folder));) printf(" %s", entry->d_name);
  puts("");
}

static void of_terminal(void) {
  struct stat stream;
  struct winsize size = {0};
  int ends[2], is_terminal = isatty(STDERR_FILENO);
  assert(!fstat(STDERR_FILENO, &stream) && S_ISCHR(stream.st_mode) == is_terminal);
  assert(!ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == is_terminal && !size.ws_col == !is_terminal);
  assert(!pipe(ends) && !isatty(ends[1]) && !isatty(open("/dev/null", O_RDONLY)));
  assert(isatty(STDIN_FILENO) == is_terminal);
  printf("terminal %d\n", is_terminal);
}

int main(void) { of_system(), of_files(), of_terminal(); }
