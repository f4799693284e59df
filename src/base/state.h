/* Where Paddock keeps its state, and who may be there. */
#pragma once

#include <sys/un.h>

#include "base/error.h"

/* By PADDOCK_HOME, else the XDG folders. For clients: the engine is told both. */
char *state_default_folder(void);
char *state_default_settings(void);

/* Opens the folder, creating it if need be. It must be ours, and ours alone. */
int state_open(const char *path, GError **error);

/* The engine's socket by way of that descriptor, since its real path may be too long. */
struct sockaddr_un state_socket_address(int state);

/* Whether the other end of the socket is a process of our own user. */
bool state_trusts_peer(int fd);
