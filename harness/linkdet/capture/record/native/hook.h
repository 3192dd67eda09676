/* What the preloaded hook and the relay agree on. hook.py sets the first four variables. */

#define SOCKET_VARIABLE "LINKDET_CAPTURE_SOCKET"
#define RELAY_VARIABLE "LINKDET_CAPTURE_RELAY"
/* Shell patterns for the names of linkers, each followed by a slash. */
#define NAMES_VARIABLE "LINKDET_CAPTURE_NAMES"
/* If not empty, the path of the one linker to record. Its copies have its size, and any name. */
#define ONLY_VARIABLE "LINKDET_CAPTURE_ONLY"
/* The id of the process that a relay has just turned into a linker. */
#define REPORTED_VARIABLE "LINKDET_CAPTURE_REPORTED"
/* The file that gets the name of each variable that a program asks for and finds. */
#define ASKED_VARIABLE "LINKDET_CAPTURE_ASKED"

/* The relay's arguments are RELAY_NAME, the linker's path, and then the linker's own. */
#define RELAY_NAME "linkdet-relay"
