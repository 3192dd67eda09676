/* The functions that tell something of the machine with no system call, so that no tracer sees it. */
#include "preload.h"

#include <locale.h>
#include <sys/auxv.h>

/* Our own getenv, since allocators ask while they start, when dlsym may not allocate yet. */
static char *variable(const char *name) {
  static const char ours[] = "LINKDET_";
  size_t same = 0;
  while (ours[same] && ours[same] == name[same]) same++;
  if (ours[same]) read_request_once(), note_text(A_VARIABLE, 0, (uint64_t)name);
  for (char **entry = environ; entry && *entry && *name; entry++) {
    for (same = 0; name[same] && name[same] == (*entry)[same];) same++;
    if (!name[same] && (*entry)[same] == '=') return *entry + same + 1;
  }
  return 0;
}

char *getenv(const char *name) { return variable(name); }
char *secure_getenv(const char *name) { return variable(name); }

unsigned long getauxval(unsigned long type) {
  extern __typeof__(getauxval) __getauxval __attribute__((weak));
  read_request_once(), note_name("getauxval", type);
  return (__getauxval ? __getauxval : REAL(getauxval))(type);
}

#define ASKS_ABOUT(name, detail) \
  WRAP(name) { return read_request_once(), note_name(#name, detail), PASS_ON(name); }
#define ASKS(name) ASKS_ABOUT(name, NO_DETAIL)

/* The C library itself. libraries.c has what it leaves to each implementation. */
ASKS(gnu_get_libc_version) ASKS(gnu_get_libc_release) ASKS(confstr)
/* Where the libraries are installed. */
ASKS(dladdr) ASKS(dladdr1) ASKS(dlinfo)
/* The locale. */
#define TAKES_USERS_LOCALE(name, category)                                     \
  WRAP(name) {                                                                 \
    if (b && !*(char *)b) read_request_once(), note_name("setlocale", category); \
    return PASS_ON(name);                                                      \
  }
TAKES_USERS_LOCALE(setlocale, a) TAKES_USERS_LOCALE(newlocale, LC_ALL) TAKES_USERS_LOCALE(__newlocale, LC_ALL)
ASKS(localeconv) ASKS(nl_langinfo) ASKS(strxfrm)
ASKS(wcscoll) ASKS(localtime) ASKS(localtime_r) ASKS(mktime) ASKS(ctime) ASKS(tzset)
/* These make a system call, but keep its answer, or use it for something else too. */
ASKS_ABOUT(pathconf, b)
WRAP(fpathconf) { return read_request_once(), note_name("pathconf", b), PASS_ON(fpathconf); }
ASKS(getlogin) ASKS(getlogin_r) ASKS(gethostid) ASKS(getifaddrs) ASKS(get_current_dir_name)

/* These hand on what a system call inside the C library has told them. */
#define ASKS_PAST_LIBRARY(name) \
  WRAP(name) { return need_request(), note_name(PAST_LIBRARY, NO_DETAIL), PASS_ON(name); }
#define BOTH_ASK(name, name64) ASKS_PAST_LIBRARY(name) ASKS_PAST_LIBRARY(name64)
BOTH_ASK(ftw, ftw64) BOTH_ASK(nftw, nftw64) BOTH_ASK(fts_read, fts64_read) BOTH_ASK(readdir_r, readdir64_r)
BOTH_ASK(scandirat, scandirat64) BOTH_ASK(getdirentries, getdirentries64)
ASKS_PAST_LIBRARY(ftok) ASKS_PAST_LIBRARY(getloadavg)
ASKS_PAST_LIBRARY(getdomainname) ASKS_PAST_LIBRARY(__getdomainname_chk)

int getpagesize(void) { return sysconf(_SC_PAGESIZE); }
