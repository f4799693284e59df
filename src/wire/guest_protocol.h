/* What the engine and a guest say to each other, on a link (link.h).
 *
 * A request gets its answer on a stream of its own, never on the link, so whoever asked can
 * simply block on that stream. Closing the stream abandons the request. */
#pragma once

#include "wire/relay.h"

#define GUEST_PROTOCOL 1

/* Room for the longest command line that execve(2) takes by default. */
#define GUEST_REQUEST_MAX ((size_t)4 << 20)

/* The same in every sandbox, on every provider. */
#define SANDBOX_UID 1000
#define SANDBOX_USER "sandbox"
#define SANDBOX_HOME "/home/sandbox"
#define SANDBOX_PROJECT "/workspace"
#define SANDBOX_GUEST "/run/paddock/guest"
#define SANDBOX_HISTORY "/run/paddock/history"

typedef enum {
    /* From the guest. */
    GUEST_READY = RELAY_LAST_TYPE + 1, /* u32 protocol. The first frame. */
    GUEST_CONNECTION,                  /* u32 port. Stream: the connection. */

    /* From the engine. */
    GUEST_LISTEN, /* u32 port, on 127.0.0.1. */
    GUEST_SPAWN,  /* folder, argv, environment. Streams: control, stdin, stdout, [stderr]. */

    /* From the engine, each with one duplex stream for archives (archive.h). */
    GUEST_LIST,     /* folder.          Out: its listing. */
    GUEST_GET,      /* folder.          In: names. Out: those files. */
    GUEST_PUT,      /* folder.          In: files and removals. Out: the verdict. */
    GUEST_COPY_IN,  /* path, name.      In: a copy. Out: the verdict. */
    GUEST_COPY_OUT, /* path.            Out: a copy. */

    /* On a process's control stream. */
    PROCESS_SIGNAL, /* u32 signal, for its process group. */
    PROCESS_EXITED, /* u32 status, as a shell reports it. */

    GUEST_MESSAGES,
} GuestMessage;
