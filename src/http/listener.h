/* A TCP port that we listen on. */
#pragma once

#include <netinet/in.h>

#include "base/error.h"

typedef struct {
    int fd; /* It does not block. */
    guint16 port;
    bool is_loopback;
} Listener;

/* Port 0 is any free one. Unless `may_be_open`, an address that is not loopback's is
 * ERROR_FORBIDDEN, and is never bound. */
bool listener_open(const char *host, guint16 port, bool may_be_open, Listener *ret, GError **error);

/* A connection that does not block, and that fails once its peer has vanished. -1 if none waits. */
int listener_accept(const Listener *listener, char address[INET6_ADDRSTRLEN]);

/* For a host that stands for every address, it has this machine's name. */
char *url_of_server(const char *host, guint16 port, bool is_secure);
