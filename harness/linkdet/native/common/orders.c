/* The fork server: a linker that is held before its `main` forks once for each order from linkdet,
   and reports how the fork ended. relink/held.py is the other side. */
#include "control.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum { CHANNEL = 0 };

void serve(void *order, size_t size, pid_t (*fork_function)(void)) {
  KERNEL(prctl, PR_SET_PDEATHSIG, SIGKILL);
  /* The first status says that it is ready. */
  for (int status = 0; KERNEL(write, CHANNEL, &status, sizeof status) > 0;) {
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(3 * sizeof(int))];
    struct msghdr message = {.msg_iov = &(struct iovec){order, size}, .msg_iovlen = 1,
                             .msg_control = control, .msg_controllen = sizeof control};
    if (KERNEL(recvmsg, CHANNEL, &message, 0) <= 0 || message.msg_flags) break;
    int *streams = (int *)CMSG_DATA((struct cmsghdr *)control);
    pid_t child = fork_function();
    for (int at = 0; at < 3; at++) {
      if (!child) KERNEL(dup3, streams[at], at, 0);
      KERNEL(close, streams[at]);
    }
    if (!child) return;
    if (child < 0 || KERNEL(wait4, child, &status) < 0) break;
    while (KERNEL(wait4, -1, 0, WNOHANG) > 0) continue;
  }
  KERNEL(exit_group, 0);
}
