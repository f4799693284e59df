/* What a client and the engine say on the engine's socket. A connection carries one call.
 *
 * CALL_HELLO and the operations that report on the engine and stop it never change, so that any
 * client can tell what it is talking to and replace it. */
#pragma once

#include <stddef.h>

/* Bounds a request, an event and a result alike. */
#define CALL_PAYLOAD_MAX ((size_t)64 << 20)

#define ENGINE_SOCKET "engine.sock"
#define ENGINE_LOG "engine.log"

/* A new engine closes this descriptor once it listens, or first writes why it cannot. */
#define ENGINE_READY_FD 3

/* `paddockd connect URL` has its client here. It says no hello, and the request's caller also has a
 * `token` and their `state` folder. It takes one more operation: {code} of a link, to {token}. */
#define CONNECT_FD 3
#define CONNECT_REDEEM "login.redeem"

/* Beside any operation's parameters: keys for this call alone, by the names of their variables. A
 * server that is too old to take them refuses the call, and so never spends its own instead. */
#define CALL_KEYS "keys"

/* `paddockd private` and `paddockd temporary` have their owner here. Each CALL_REQUEST asks for an
 * engine, and gets CALL_RESULT or CALL_ERROR. A keeper hangs up once nothing is left. */
#define KEEPER_FD 3
/* A temporary engine's state is TEMPORARY_STATE in a folder whose name begins so. */
#define TEMPORARY_PREFIX "paddock-temporary-"
#define TEMPORARY_STATE "state"

/* Payloads are JSON unless noted. */
typedef enum {
    CALL_HELLO = 64, /* Engine: {version, pid}. Until this arrives, a call may be made again. */
    CALL_REQUEST,    /* Client: {operation, params, caller}. */
    CALL_SIGNAL,     /* Client: u32 signal, [u32 window]. A command gets it; other calls wind up. */
    CALL_EVENT,      /* Engine: one event. */
    CALL_STREAMS,    /* Engine: no payload. The operation says what the streams are. */
    CALL_RESULT,     /* Engine, last. */
    CALL_ERROR,      /* Engine, last: {code, message}. */
} CallMessage;
