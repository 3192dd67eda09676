/* Runs a linker between two pauses, in which linkdet saves its inputs and its result.
 *
 * The listener (listener.py) reads the arguments, directory and environment from /proc, and sends
 * an order. The relay runs the linker and sends how it ended. The listener hangs up when the caller
 * may go on. If it hangs up at once, or is gone, the linker simply takes this process over.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "hook.h"

/* Each message starts with this. `number` is the size of what follows, or the wait status. */
struct header {
  int32_t kind, number;
};

/* STDOUT_FILENO and STDERR_FILENO are kinds too: a piece of the linker's messages. */
enum { ENDED = 0, RUN = 3, OBSERVE = 4 };

/* The linker's children get as long as it took itself, and this much more. */
#define GRACE_SECONDS 2

/* This program, the linker, and the name that the linker is given. */
#define OWN_ARGUMENTS 3

static int listener = -1;

static void call_listener(void) {
  const char *path = getenv(SOCKET_VARIABLE);
  if (!path) return;
  /* By way of its folder, because an address holds only 107 bytes. */
  int folder = open(dirname(strdupa(path)), O_PATH | O_CLOEXEC);
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", folder,
           basename(strdupa(path)));
  listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (connect(listener, (struct sockaddr *)&address, sizeof address)) listener = -1;
}

static int receive(void *data, size_t size) {
  return TEMP_FAILURE_RETRY(recv(listener, data, size, MSG_WAITALL)) == (ssize_t)size;
}

static void write_all(int file, const void *data, size_t size) {
  for (ssize_t done; size; data = (const char *)data + done, size -= done)
    if ((done = TEMP_FAILURE_RETRY(write(file, data, size))) <= 0) return;
}

static void send_header(int kind, int number) {
  write_all(listener, &(struct header){kind, number}, sizeof(struct header));
}

static _Noreturn void become_linker(char **args) {
  char id[16], *path;
  snprintf(id, sizeof id, "%d", getpid());
  if (getenv(RELAY_VARIABLE)) setenv(REPORTED_VARIABLE, id, 1);
  /* execvp also runs a script that has no #! line, and must not search again. */
  if (asprintf(&path, "%s%s", strchr(args[1], '/') ? "" : "./", args[1]) > 0)
    execvp(path, args + 2);
  perror(args[1]);
  _exit(126);
}

/* `streams`, if given, become the linker's standard output and standard error. */
static pid_t start_linker(char **args, const int streams[2]) {
  sighandler_t inherited = signal(SIGCHLD, SIG_DFL);
  pid_t linker = fork();
  if (linker > 0) {
    signal(SIGPIPE, SIG_IGN);
    return linker;
  }
  /* A caller that stops this process means to stop the linker. */
  if (!linker) prctl(PR_SET_PDEATHSIG, SIGTERM);
  signal(SIGCHLD, inherited);
  for (int i = 0; streams && i < 2; i++) dup2(streams[i], STDOUT_FILENO + i);
  become_linker(args);
}

static int run(char **args) {
  int status = 0;
  pid_t linker = start_linker(args, NULL);
  TEMP_FAILURE_RETRY(waitpid(linker, &status, 0));
  return status;
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

/* Give the next piece of a stream to both the caller and the listener. */
static void pass_on(struct pollfd *pipe, int stream) {
  static char piece[1 << 16];
  ssize_t size = TEMP_FAILURE_RETRY(read(pipe->fd, piece, sizeof piece));
  if (size <= 0) {
    pipe->fd = -1;
    return;
  }
  write_all(stream, piece, size);
  send_header(stream, size);
  write_all(listener, piece, size);
}

/* Like `run`, but report the messages too, and wait for the linker's children. */
static int observe(char **args) {
  int out[2], err[2], status = 0;
  if (pipe2(out, O_CLOEXEC) || pipe2(err, O_CLOEXEC)) return run(args);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  double started = now(), deadline = 0;
  pid_t linker = start_linker(args, (int[]){out[1], err[1]});
  close(out[1]);
  close(err[1]);
  struct pollfd pipes[] = {{.fd = out[0], .events = POLLIN}, {.fd = err[0], .events = POLLIN}};
  while (!deadline || now() < deadline) {
    int ending, is_open = pipes[0].fd >= 0 || pipes[1].fd >= 0;
    pid_t ended;
    while ((ended = waitpid(-1, &ending, WNOHANG)) > 0)
      if (ended == linker) status = ending, deadline = 2 * now() - started + GRACE_SECONDS;
    if (ended < 0 && !is_open) break;
    if (poll(pipes, 2, is_open ? 50 : 1) > 0)
      for (int i = 0; i < 2; i++)
        if (pipes[i].revents) pass_on(&pipes[i], STDOUT_FILENO + i);
  }
  return status;
}

/* An order comes with variables, a NUL after each. To observe, they are the whole environment, and
 * an empty string and the linker's arguments follow. Returns the new `args`, or NULL. */
static char **take_order(struct header order, char **args) {
  size_t size = order.number, count = OWN_ARGUMENTS;
  char *at = malloc(size + 1), **given = calloc(count + size + 1, sizeof *given);
  if (!at || !given || (size && !receive(at, size))) return NULL;
  char *end = at + size;
  if (order.kind == OBSERVE) clearenv();
  for (; at < end && *at; at += strlen(at) + 1) putenv(at);
  if (order.kind != OBSERVE) return args;
  memcpy(given, args, count * sizeof *args);
  for (at++; at < end; at += strlen(at) + 1) given[count++] = at;
  return given;
}

int main(int count, char **args) {
  if (count < OWN_ARGUMENTS) return 2;
  struct header order;
  call_listener();
  char **ordered = receive(&order, sizeof order) ? take_order(order, args) : NULL;
  if (!ordered) become_linker(args);

  int status = order.kind == OBSERVE ? observe(ordered) : run(ordered);
  send_header(ENDED, status);
  receive(&order, sizeof order);
  if (WIFSIGNALED(status)) {
    prctl(PR_SET_DUMPABLE, 0); /* keep the linker's core file */
    signal(WTERMSIG(status), SIG_DFL);
    raise(WTERMSIG(status));
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
