/* Keeps our signal away from the calls that it would cut short. */
#include "preload.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/uio.h>

GUARD(ssize_t, write, (int a, const void *b, size_t c), (a, b, c))
GUARD(ssize_t, writev, (int a, const struct iovec *b, int c), (a, b, c))
GUARD(int, poll, (struct pollfd * a, nfds_t b, int c), (a, b, c))
GUARD(int, select, (int a, fd_set *b, fd_set *c, fd_set *d, struct timeval *e), (a, b, c, d, e))
GUARD(int, epoll_wait, (int a, struct epoll_event *b, int c, int d), (a, b, c, d))
GUARD(int, nanosleep, (moment a, struct timespec *b), (a, b))
GUARD(int, clock_nanosleep, (clockid_t a, int b, moment c, struct timespec *d), (a, b, c, d))
GUARD(int, usleep, (useconds_t a), (a))
GUARD(unsigned, sleep, (unsigned a), (a))
