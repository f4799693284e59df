/* What the engine and a guest say to each other, on a link (link.h).
 *
 * A request gets its answer on a stream of its own, never on the link, so whoever asked can
 * simply block on that stream. Closing the stream abandons the request. */
#pragma once

#include "wire/relay.h"

#define GUEST_PROTOCOL 8

/* Room for the longest command line that execve(2) takes by default. */
#define GUEST_REQUEST_MAX ((size_t)4 << 20)

/* The same in every sandbox, on every provider. */
#define SANDBOX_UID 1000
#define SANDBOX_USER "sandbox"
#define SANDBOX_HOME "/home/sandbox"
/* What a workspace can have them called instead. Its home is then at both paths. */
#define SANDBOX_PLAIN_USER "user"
#define SANDBOX_PLAIN_HOME "/home/user"
#define SANDBOX_PROJECT "/workspace"
#define SANDBOX_OWN "/run/paddock"
#define SANDBOX_GUEST SANDBOX_OWN "/guest"
#define SANDBOX_HISTORY SANDBOX_OWN "/history"
#define SANDBOX_PROGRAMS SANDBOX_OWN "/bin"

/* 198.18.0.0/15 is set aside for benchmarks, so no real host has an address in it. Addresses are in
 * host order everywhere. */
#define SANDBOX_ADDRESS 0xc6120001U
#define SANDBOX_PREFIX_LENGTH 15
#define SANDBOX_RESOLVER 0xc6120002U
#define SANDBOX_RESOLVER_TEXT "198.18.0.2"
#define SANDBOX_FIRST_NAME 0xc6120100U /* From here up, each stands for a name. */

/* On 127.0.0.1: the model gateway, and where all that is bound for elsewhere is diverted to. It is
 * above the ports that the kernel hands out by itself. */
#define SANDBOX_PORT 61999
/* In place of a port: the socket of `paddock-guest hook`. */
#define HOOK_PORT 0
/* A hook's answer is this byte alone, or else the reason for a refusal. */
#define HOOK_CONSENT '\0'
/* In place of a port to listen on: the socket of `paddock-guest mcp`. Its connections are reported
 * as to that address, which no TCP connection can be bound for. */
#define MCP_PORT 0x10000
#define MCP_ADDRESS 0xffffffffU

#define LOOKUP_PORTS_MAX 64
#define LISTENERS_MAX 1024

typedef enum {
    CHANGE_NONE,
    CHANGE_CREATED, /* Also by a rename. */
    CHANGE_WRITTEN,
    CHANGE_REMOVED,
    CHANGE_RENAMED, /* From this name. */
    CHANGE_ATTRIBUTES,
    CHANGES,
} WatchedChange;

typedef enum {
    /* From the guest. */
    GUEST_READY = RELAY_LAST_TYPE + 1, /* u32 protocol, u32 whether it diverts. The first frame. */
    GUEST_CONNECTION,                  /* u32 port, u32 address. Stream: the connection. */
    GUEST_LOOKUP, /* u32 whether a refusal is worth noting, name. Stream: LOOKUP_ANSWER. */

    /* From the engine. */
    GUEST_LISTEN, /* u32 port, on loopback. */
    /* u32 CPUs, u32 which to begin at, u32 processes or 0, u64 memory to watch or 0, u32 whether
     * the files are an overlay. */
    GUEST_CONFIGURE,
    GUEST_KILL_ALL,
    GUEST_FREEZE, /* Stream: a frame of this type, with a u32 of whether all are still. */
    GUEST_THAW,
    GUEST_COUNT_KILLS, /* Stream: a frame of this type, with a u32 of those ended for memory. */
    /* folder, argv, environment, u32 whether on a terminal, u32 window, u32 whether to tell its
     * pid. Streams: control, stdin, stdout, [stderr]. */
    GUEST_SPAWN,
    GUEST_PORTS, /* Stream: a frame of this type, with a u32 for each port that is listened on. */
    GUEST_DIAL,  /* u32 port, on 127.0.0.1 or else on ::1. Stream: the connection. */

    /* From the engine, each with one duplex stream for archives (archive.h). */
    GUEST_LIST,        /* folder. Out: its listing. */
    GUEST_GET,         /* folder. In: names. Out: those files. */
    GUEST_PUT,         /* folder. In: files and removals. Out: the verdict. */
    GUEST_COPY_IN,     /* path, name. In: a copy. Out: the verdict. */
    GUEST_COPY_OUT,    /* path. Out: a copy. */
    GUEST_LIST_FOLDER, /* folder. Out: the status of what is directly in it. */
    GUEST_PACK,    /* folder. Out: all in it that is the sandbox's own, as GUEST_PUT takes it. */
    GUEST_MEASURE, /* "". Out: one name, whose size is the room that the sandbox's files take. */
    /* A description is a name with its status, and then a chunk: u32 change, u32 uid, u32 gid, and
     * for a link the u32 mode of what it leads to and its text. */
    GUEST_DESCRIBE,    /* path, u32 depth. Out: its description, then those of what is below it. */
    GUEST_WATCH,       /* folder, u32 whether recursive. Out: one description, then one a change. */
    GUEST_WRITE,       /* path. In: the chunks of its content. Out: the verdict. */
    GUEST_MAKE_FOLDER, /* path. Out: the verdict. */
    GUEST_MOVE,   /* path, new path. Out: the verdict, about the second if the first is there. */
    GUEST_REMOVE, /* path. Out: the verdict. */

    /* On a process's control stream. */
    PROCESS_STARTED, /* u32 pid, or 0 if there is none. First, if it was asked for. */
    PROCESS_SIGNAL,  /* u32 signal, for its group. SIGKILL is for all that it has started. */
    PROCESS_RESIZE,  /* u32 window. */
    PROCESS_STOPPED, /* Only on a terminal. SIGCONT resumes it. */
    PROCESS_EXITED,  /* u32 status, as a shell reports it; GUEST_COUNT_KILLS's u32, unless 0. */

    LOOKUP_ANSWER, /* u32 address or 0, then a u32 for each port that is open to that name. */
    GUEST_MESSAGES,
} GuestMessage;
