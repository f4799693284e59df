/* The engine's sockets that lead into one sandbox. It has no lock of its own.
 *
 * The sandbox's end does not close them: a guest can hand over both ends of a connection, or leave
 * its end in flight. Nor does a deadline free their threads, since O_NONBLOCK belongs to a socket,
 * and a guest that has passed one can clear it. Shutting them down does both.
 *
 * Their users close them as they like. The kernel's cookie tells which are still the same. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    GArray *known;
    guint review_at; /* The length at which to forget those that were closed. */
} Sockets;

Sockets sockets_new(void);
void sockets_clear(Sockets *sockets);

void sockets_add(Sockets *sockets, int fd);
/* The same for a connection, unless the engine is short of descriptors. Then those sandboxes that
 * hold the most are the first to be refused. */
bool sockets_admit(Sockets *sockets, int fd);

void sockets_shut_down(Sockets *sockets);
