/* Starts the linker under ptrace. */
#include "tracer.h"

pid_t launch(char **command) {
  int attached[2];
  if (pipe2(attached, O_CLOEXEC)) exit(CANNOT_TRACE);
  pid_t child = fork();
  if (!child) {
    char go;
    close(attached[1]);
    if (read(attached[0], &go, 1) != 1 || trap_calls() || (scheduled && trap_scheduled_calls())) _exit(CANNOT_TRACE);
    execvp(command[0], command);
    perror(command[0]);
    _exit(127);
  }
  long options = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                 PTRACE_O_TRACEEXEC | PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD |
                 PTRACE_O_EXITKILL;
  if (child < 0 || ptrace(PTRACE_SEIZE, child, 0, options) || write(attached[1], "", 1) != 1) {
    perror("linkdet: ptrace");
    exit(CANNOT_TRACE);
  }
  return child;
}
