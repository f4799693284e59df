/* A link carries messages, and the streams attached to them, over one byte stream.
 *
 * On a unix socket it passes the descriptors and never sees their bytes. On anything else it
 * relays them (relay.h). Either way the receiver is handed real descriptors, so nothing above
 * this file knows which carrier is in use. */
#pragma once

#include "wire/frame.h"
#include "wire/loop.h"

/* Bytes queued for a peer that has stopped reading. Beyond this the link ends. */
#define LINK_QUEUE_MAX ((size_t)64 << 20)

typedef struct Link Link;

typedef struct {
    int in, out; /* Two distinct descriptors, which the link then owns. */
    bool passes_fds;
    bool is_guest; /* The two ends number their channels apart. */
    size_t payload_max;

    /* May steal the frame's streams. Returning false ends the link with EPROTO. */
    bool (*on_message)(void *data, Frame *message);
    /* Called once, from the loop. It must not free the link. */
    void (*on_end)(void *data, int code);
    void *data;
} LinkOptions;

Link *link_new(Loop *loop, const LinkOptions *options);
void link_free(Link *link);

/* When it last finished receiving another MiB, on the clock of now_ms(), or 0. */
int64_t link_busy_at(const Link *link);

/* Queues the message and empties `*message`. If the link has ended, the streams are closed,
 * which is how the holders of their other ends find out. */
void link_send(Link *link, Frame *message);

/* Whether all that was sent has left the queue. */
bool link_is_flushed(const Link *link);
