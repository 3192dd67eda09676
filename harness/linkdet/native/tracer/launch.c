/* Starts the linker under ptrace. */
#include "tracer.h"

#include <sys/prctl.h>
#include <sys/wait.h>

pid_t linker;
static int ending[2];

void end_like(int status) {
  if (WIFSIGNALED(status)) {
    prctl(PR_SET_DUMPABLE, 0);
    signal(WTERMSIG(status), SIG_DFL);
    raise(WTERMSIG(status));
  }
  exit(WEXITSTATUS(status));
}

void move_into_child(void) {
  if (pipe2(ending, O_CLOEXEC)) exit(CANNOT_TRACE);
  pid_t tracer = fork();
  if (tracer < 0) exit(CANNOT_TRACE);
  close(ending[tracer != 0]);
  if (!tracer) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    return;
  }
  int status;
  if (read(ending[0], &status, sizeof status) != sizeof status) waitpid(tracer, &status, 0);
  end_like(status);
}

void linker_ended(int status) {
  /* With nothing left to trace we end first, so that linkdet does not take us for a straggler. */
  if (waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT | __WALL)) return;
  prctl(PR_SET_PDEATHSIG, 0);
  if (write(ending[1], &status, sizeof status) < 0) exit(CANNOT_TRACE);
}

long attach(pid_t id) {
  long options = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                 PTRACE_O_TRACEEXEC | PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD |
                 PTRACE_O_EXITKILL;
  return ptrace(PTRACE_SEIZE, id, 0, options);
}

void launch(char **command) {
  if (!holding) move_into_child();
  int attached[2];
  if (pipe2(attached, O_CLOEXEC)) exit(CANNOT_TRACE);
  pid_t child = fork();
  if (!child) {
    char go;
    close(attached[1]);
    if (read(attached[0], &go, 1) != 1) _exit(CANNOT_TRACE);
    if (!debugging && (trap_calls() || (scheduled && trap_scheduled_calls()))) _exit(CANNOT_TRACE);
    if (scatters() && request.heap) scatter_heap();
    execvp(command[0], command);
    perror(command[0]);
    _exit(127);
  }
  if (child < 0 || attach(child) || write(attached[1], "", 1) != 1) {
    perror("linkdet: ptrace");
    exit(CANNOT_TRACE);
  }
  linker = child;
}
