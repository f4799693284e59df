/* One call, carried over a WebSocket. Each binary message is a frame, and streams are relayed
 * (wire/relay.h). At either end is a door: a unix socket that speaks wire/call_protocol.h and
 * passes descriptors, so that neither a handler nor a client can tell that the other is far away.
 */
#pragma once

#include "base/message.h"
#include "http/websocket.h"

#define CARRIER_PATH "/v1/calls"
/* A header, whose value changes when the two ends could no longer understand each other. */
#define CARRIER_HEADER "paddock-protocol"
#define CARRIER_PROTOCOL "1"
#define CARRIER_REQUEST_MAX ((size_t)16 << 20)

typedef struct Carrier Carrier;

/* It borrows the socket, whose messages it takes from now on. */
Carrier *carrier_new(WebSocket *socket, bool is_client);
void carrier_free(Carrier *carrier);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Carrier, carrier_free)

/* Queues a message for the peer that did not come by the door. */
void carrier_send(Carrier *carrier, CallMessage type, const json_t *value);

typedef enum {
    CARRIED,     /* The last frame has passed, after all that the streams had. */
    DOOR_CLOSED, /* Nobody here wants the rest. */
    PEER_LOST,
    PEER_WRONG, /* It broke the rules. */
} Carriage;

/* Returns with the streams closed. */
Carriage carrier_run(Carrier *carrier, int door);
