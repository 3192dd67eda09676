/* Preloaded into every process of a build: starts the relay wherever a linker would start.
 *
 * Wrappers on PATH are missed by clang, by rustc and by any absolute path, and configure scripts
 * write their location into the build tree. A build cannot see this hook in its tools' paths.
 *
 * The exec functions run after vfork, so they use the stack and never the heap.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <link.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "hook.h"

#define PRELOAD "LD_PRELOAD"
#define COUNT(array) (sizeof(array) / sizeof *(array))

typedef int Exec(const char *, char *const[], char *const[]);
typedef int Spawn(pid_t *, const char *, const posix_spawn_file_actions_t *,
                  const posix_spawnattr_t *, char *const[], char *const[]);

/* One way to start a program: `exec`, or else `spawn` with its further arguments. */
typedef struct {
  Exec *exec;
  Spawn *spawn;
  int searches;
  pid_t *pid;
  const posix_spawn_file_actions_t *actions;
  const posix_spawnattr_t *attributes;
} Start;

static const char *const variables[] = {SOCKET_VARIABLE, RELAY_VARIABLE, NAMES_VARIABLE,
                                        ONLY_VARIABLE};
/* Copies of their NAME=VALUE entries, because programs clear and overwrite the environment. */
static char *entries[COUNT(variables)];
static const char *relay, *names, *only, *library;
static const ElfW(Ehdr) *own_header;
static int in_driver;
static Exec *next_execve, *next_execvpe;
static Spawn *next_spawn, *next_spawnp;

/* AddressSanitizer otherwise refuses to run behind any preloaded library. */
const char *__asan_default_options(void) { return "verify_asan_link_order=0"; }

static size_t length_of(char *const list[]) {
  size_t length = 0;
  while (list && list[length]) length++;
  return length;
}

/* Shells replace getenv, so it is no use here. */
static char *find_entry(char *const env[], const char *name) {
  size_t length = strlen(name);
  for (; env && *env; env++)
    if (!strncmp(*env, name, length) && (*env)[length] == '=') return *env;
  return NULL;
}

static const char *find_value(char *const env[], const char *name) {
  const char *entry = find_entry(env, name);
  return entry ? entry + strlen(name) + 1 : NULL;
}

/* Allocators and sanitizers call this before they are ready, so it makes its own system calls. */
char *getenv(const char *name) {
  const char *value = find_value(environ, name);
  const char *log = value ? find_value(environ, ASKED_VARIABLE) : NULL;
  if (log) {
    int error = errno, flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC;
    long file = syscall(SYS_openat, AT_FDCWD, log, flags, 0600);
    if (file >= 0) {
      syscall(SYS_write, file, name, strlen(name) + 1);
      syscall(SYS_close, file);
    }
    errno = error;
  }
  return (char *)value;
}

char *secure_getenv(const char *name) { return getauxval(AT_SECURE) ? NULL : getenv(name); }

static int has_linker_name(const char *path) {
  const char *name = basename(path);
  if (!fnmatch("*.so", name, 0) || !fnmatch("*.so.*", name, 0)) return 0; /* the loader */
  for (const char *at = names, *end; (end = strchr(at, '/')); at = end + 1) {
    char pattern[end - at + 1];
    memcpy(pattern, at, end - at);
    pattern[end - at] = 0;
    if (!fnmatch(pattern, name, 0)) return 1;
  }
  return 0;
}

static int is_driver(const char *path) {
  return strstr(basename(path), "clang") || !strcmp(basename(path), "collect2");
}

/* A driver can be given a linker of any name. It passes this option to no other tool, but for
 * more of its own kind, such as clang-linker-wrapper. */
static int is_drivers_link(const char *path, char *const args[]) {
  if (!in_driver || is_driver(path)) return 0;
  for (; *args; args++)
    if (!strcmp(*args, "--eh-frame-hdr")) return 1;
  return 0;
}

/* The command may rebuild the linker, so its size is read each time. */
static int has_size_of_only(const char *path) {
  struct stat own, wanted;
  return !stat(path, &own) && !stat(only, &wanted) && own.st_size == wanted.st_size;
}

/* The loader of another processor or word size would complain about the hook on stderr. */
static int is_foreign(const char *path) {
  ElfW(Ehdr) header;
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return 0;
  int is_elf = read(file, &header, sizeof header) == sizeof header &&
               !memcmp(header.e_ident, ELFMAG, SELFMAG);
  close(file);
  return is_elf && (header.e_ident[EI_CLASS] != own_header->e_ident[EI_CLASS] ||
                    header.e_machine != own_header->e_machine ||
                    !fnmatch("qemu-*", basename(path), 0));
}

static int can_run(const char *path) {
  struct stat status;
  return !stat(path, &status) && S_ISREG(status.st_mode) && !access(path, X_OK);
}

/* Return the file that `path` starts. Without one, the caller must get its usual error. */
static const char *locate(const char *path, int searches, char found[PATH_MAX]) {
  if (!searches || strchr(path, '/')) return can_run(path) ? path : NULL;
  const char *at = find_value(environ, "PATH");
  for (at = at ? at : "/bin:/usr/bin";; at++) {
    int length = strcspn(at, ":");
    snprintf(found, PATH_MAX, "%.*s/%s", length ? length : 1, length ? at : ".", path);
    if (can_run(found)) return found;
    if (!*(at += length)) return NULL;
  }
}

static int go(Start how, const char *path, char *const args[], char *const env[]) {
  return how.exec ? how.exec(path, args, env)
                  : how.spawn(how.pid, path, how.actions, how.attributes, args, env);
}

static int divert(Start how, const char *linker, char *const args[], char *const env[]) {
  size_t count = length_of(args);
  char *relayed[count + 3];
  relayed[0] = RELAY_NAME;
  relayed[1] = (char *)linker;
  memcpy(relayed + 2, args, (count + 1) * sizeof *args);
  return go(how, relay, relayed, env);
}

/* Make the entry `preload` name the hook, or not name it. It has room for one more library. */
static void set_preloaded(char *preload, int wanted) {
  char *list = preload + sizeof PRELOAD, *own = strstr(list, library);
  if (wanted && !own) strcat(strcat(list, *list ? ":" : ""), library);
  if (!wanted && own) {
    const char *rest = own + strlen(library);
    memmove(own - (own > list), rest, strlen(rest) + 1);
  }
}

/* Put back what `env -i`, SCons or `mold -run` took out of the environment. */
static int start(Start how, const char *path, char *const args[], char *const env[]) {
  char found[PATH_MAX];
  const char *program = relay && length_of(args) ? locate(path, how.searches, found) : NULL;
  if (!program) return go(how, path, args, env);
  const char *old = find_entry(env, PRELOAD), *given = old ? old : PRELOAD "=";
  char preload[strlen(given) + strlen(library) + 2];
  set_preloaded(strcpy(preload, given), !is_foreign(program));
  char *restored[length_of(env) + COUNT(entries) + 2], **end = restored;
  for (char *const *at = env; at && *at; at++)
    if (*at != old) *end++ = *at;
  *end++ = preload;
  for (size_t i = 0; i < COUNT(entries); i++)
    if (!find_entry(env, variables[i])) *end++ = entries[i];
  *end = NULL;
  int is_linker =
      *only ? has_size_of_only(program) : has_linker_name(path) || is_drivers_link(path, args);
  if (is_linker && can_run(relay)) return divert(how, program, args, restored);
  return go(how, path, args, restored);
}

/* Another library's constructor may start a program before ours has run. */
static void find_next(void) {
  if (next_spawnp) return;
  next_execve = (Exec *)dlsym(RTLD_NEXT, "execve");
  next_execvpe = (Exec *)dlsym(RTLD_NEXT, "execvpe");
  next_spawn = (Spawn *)dlsym(RTLD_NEXT, "posix_spawn");
  next_spawnp = (Spawn *)dlsym(RTLD_NEXT, "posix_spawnp");
}

int execve(const char *path, char *const args[], char *const env[]) {
  find_next();
  return start((Start){.exec = next_execve}, path, args, env);
}

int execvpe(const char *path, char *const args[], char *const env[]) {
  find_next();
  return start((Start){.exec = next_execvpe, .searches = 1}, path, args, env);
}

/* These must not call the two above by name: `mold -run` replaces them, and calls back here. */
int execv(const char *path, char *const args[]) {
  find_next();
  return start((Start){.exec = next_execve}, path, args, environ);
}

int execvp(const char *path, char *const args[]) {
  find_next();
  return start((Start){.exec = next_execvpe, .searches = 1}, path, args, environ);
}

int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                const posix_spawnattr_t *attributes, char *const args[], char *const env[]) {
  find_next();
  return start((Start){NULL, next_spawn, 0, pid, actions, attributes}, path, args, env);
}

int posix_spawnp(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                 const posix_spawnattr_t *attributes, char *const args[], char *const env[]) {
  find_next();
  return start((Start){NULL, next_spawnp, 1, pid, actions, attributes}, path, args, env);
}

/* glibc gives constructors the arguments of main. */
__attribute__((constructor)) static void begin(int count, char **args) {
  Dl_info self;
  find_next();
  if (!count || !strcmp(args[0], RELAY_NAME) || !dladdr((void *)begin, &self)) return;
  for (size_t i = 0; i < COUNT(entries); i++) {
    const char *entry = find_entry(environ, variables[i]);
    if (!entry || !(entries[i] = strdup(entry))) return;
  }
  char program[PATH_MAX] = "";
  in_driver = readlink("/proc/self/exe", program, sizeof program - 1) > 0 && is_driver(program);
  library = self.dli_fname;
  own_header = self.dli_fbase;
  names = entries[2] + sizeof NAMES_VARIABLE;
  only = entries[3] + sizeof ONLY_VARIABLE;
  relay = entries[1] + sizeof RELAY_VARIABLE;

  /* This may be a linker that a static program, or execl, started behind our back. */
  const char *path = (const char *)getauxval(AT_EXECFN);
  const char *reported = find_value(environ, REPORTED_VARIABLE);
  if (!path || (reported && atoi(reported) == getpid())) return;
  int is_linker = *only ? has_size_of_only(path) && has_size_of_only(program)
                        : has_linker_name(path) && has_linker_name(args[0]);
  if (is_linker && can_run(relay) && can_run(path))
    divert((Start){.exec = next_execve}, path, args, environ);
}
