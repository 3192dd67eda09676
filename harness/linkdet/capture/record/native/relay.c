/* Runs a linker between two pauses, in which `linkdet capture` saves its inputs and its result.
 *
 * The listener reads the arguments, directory and environment from /proc. It sends one byte when
 * the linker may start, gets the exit status as one byte, and hangs up when the build may go on.
 * If it hangs up at once, or is gone, the linker simply takes this process over.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "hook.h"

static int call_listener(void) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  const char *path = getenv(SOCKET_VARIABLE);
  snprintf(address.sun_path, sizeof address.sun_path, "%s", path ? path : "");
  int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  return connect(listener, (struct sockaddr *)&address, sizeof address) ? -1 : listener;
}

static int is_answered(int listener) {
  char byte;
  return TEMP_FAILURE_RETRY(read(listener, &byte, 1)) == 1;
}

static _Noreturn void become_linker(char **args) {
  char id[16], *path;
  snprintf(id, sizeof id, "%d", getpid());
  setenv(REPORTED_VARIABLE, id, 1);
  /* execvp also runs a script that has no #! line, and must not search again. */
  if (asprintf(&path, "%s%s", strchr(args[1], '/') ? "" : "./", args[1]) > 0)
    execvp(path, args + 2);
  perror(args[1]);
  _exit(126);
}

int main(int count, char **args) {
  if (count < 3) return 2;
  int listener = call_listener();
  if (listener < 0 || !is_answered(listener)) become_linker(args);

  sighandler_t inherited = signal(SIGCHLD, SIG_DFL);
  pid_t linker = fork();
  if (linker <= 0) {
    /* A build that stops this process means to stop the linker. */
    if (!linker) prctl(PR_SET_PDEATHSIG, SIGTERM);
    signal(SIGCHLD, inherited);
    become_linker(args);
  }
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(linker, &status, 0));
  unsigned char code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  send(listener, &code, 1, MSG_NOSIGNAL);
  is_answered(listener);
  if (WIFSIGNALED(status)) {
    prctl(PR_SET_DUMPABLE, 0); /* keep the linker's core file */
    signal(WTERMSIG(status), SIG_DFL);
    raise(WTERMSIG(status));
  }
  return code;
}
