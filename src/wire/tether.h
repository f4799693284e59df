/* A byte stream that outlasts the connections that carry it.
 *
 * Each side keeps what it has sent until the other has passed it on, and a new carrier begins where
 * the last one really ended. So the two inner descriptors see one unbroken stream. */
#pragma once

#include "wire/frame.h"

/* The most that is sent and not yet acknowledged, and so the most that either side holds. */
#define TETHER_WINDOW ((size_t)2 << 20)
#define TETHER_CHUNK ((size_t)32 << 10)
#define TETHER_PING_MS 10000
/* A carrier that has brought nothing for this long counts as cut. */
#define TETHER_SILENCE_MS 45000

typedef struct {
    int inner;   /* Its own. It does not block. */
    int carrier; /* Borrowed, or -1. It does not block. */

    Buffer kept; /* From byte `acknowledged` on. */
    uint64_t acknowledged;
    size_t sent; /* Of those, on this carrier. */
    bool has_ended, has_said_end;

    Buffer inbox; /* From byte `received` on. */
    uint64_t received, reported;
    bool has_heard_end;

    FrameReader reader;
    Frame outgoing;
    size_t written;
    int64_t heard_at, spoke_at;
} Tether;

Tether tether_new(int inner);
void tether_clear(Tether *tether);

/* The two sides have told each other their `received`. Fails if the peer's cannot be true. */
bool tether_attach(Tether *tether, int carrier, uint64_t peer_received);
void tether_detach(Tether *tether);

/* What to poll for, and until when at the latest. */
int64_t tether_wants(const Tether *tether, struct pollfd ret[2]);
/* Does what needs no waiting. It fails, and detaches, if the carrier is cut or breaks the rules. */
bool tether_step(Tether *tether);

/* Either side has ended, and nothing is left to be done about that on this carrier. */
bool tether_is_over(const Tether *tether);
