/* How the engine reaches a guest in a remote machine.
 *
 * The station is a daemon there. Each stream to it begins with STATION_GREETING, and then has the
 * frames of a tether (tether.h). On the tether's far end is a porter, which builds the sandbox as
 * the jail does, and then becomes its guest.
 *
 * A station may be older than its engine, so its own frames never change. A porter is the engine's.
 */
#pragma once

#include "wire/jail_protocol.h"

#define STATION_GREETING "\npaddock-station\n"

/* In the station's folder. Only the station's own user can enter the first. */
#define STATION_PRIVATE "private"
#define STATION_SECRET STATION_PRIVATE "/secret"
#define STATION_SOCKET STATION_PRIVATE "/socket"
#define STATION_GUEST "guest"
#define STATION_HISTORY "history"
#define STATION_PROGRAMS "bin"

#define SECRET_MAX 128

typedef enum {
    /* The secret, u64 tether, u32 whether that is new, u64 bytes received on it. A new tether ends
     * the sandbox on the one before. A wrong secret gets no answer. */
    STATION_HELLO = 1,
    STATION_WELCOME, /* u64 bytes received. */
    STATION_UNKNOWN, /* That tether is no more. */
    TETHER_DATA,
    TETHER_RECEIVED, /* u64 bytes so far. It is the ping too. */
    TETHER_END,
} StationMessage;

typedef enum {
    /* Shell patterns of paths. The answer has this type too: u32 GUEST_PROTOCOL, u32 uid, u32 gid,
     * u32 whether any interface but loopback is up, the variables, and each path that matches
     * followed by where it leads, or "" if it is no link. */
    PORTER_SURVEY = JAIL_MESSAGES,
    /* As JAIL_BUILD, which may be tried first, but the machine itself becomes the sandbox. */
    PORTER_SETTLE,
} PorterMessage;
