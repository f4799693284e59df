/* Streams as numbered channels, for a link that cannot pass descriptors.
 *
 * Each direction of each channel has its own window: the sender may have RELAY_WINDOW bytes
 * outstanding, and gets credit back as the receiver's descriptor takes them. A stream that
 * nobody reads therefore stalls its own writer and no other. */
#pragma once

#include "wire/frame.h"
#include "wire/loop.h"

#define RELAY_WINDOW ((uint32_t)256 << 10)
#define RELAY_CHUNK ((uint32_t)64 << 10)
#define RELAY_CHANNELS_MAX 1024

enum {
    RELAY_DATA,
    RELAY_CREDIT, /* u32: bytes taken. */
    RELAY_END,    /* No more data will follow. */
    RELAY_STOP,   /* No more data will be read. */
    RELAY_LAST_TYPE = 15,
};

typedef struct Relay Relay;

/* Queues a frame for the peer, and empties it. */
typedef void RelaySend(void *data, Frame *frame);

Relay *relay_new(Loop *loop, bool is_guest, RelaySend *send, void *data);
void relay_free(Relay *relay);

/* Turns an outgoing message's descriptors into channels, and an incoming one's back. */
void relay_export(Relay *relay, Frame *message);
bool relay_import(Relay *relay, Frame *message);

/* Takes one of the frames above. Fails if the peer broke the rules. */
bool relay_receive(Relay *relay, const Frame *frame);

void relay_set_paused(Relay *relay, bool paused);

/* Whether any stream has bytes that are still to go to the peer, or from the peer into the stream.
 */
bool relay_has_unsent(const Relay *relay);
bool relay_has_undelivered(const Relay *relay);
