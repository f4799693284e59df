/* No sandbox runs without a place. Each kind of sandbox has a room of its own, with its own queue.
 *
 * Nothing here can deadlock. Whoever has a place for work may wait for one in another room, and
 * nobody who has one there waits for any: an environment is built in the place of the workspace or
 * the check that needs it. Nobody waits with a workspace's lock held. */
#pragma once

#include "engine/rooms.h"

typedef struct {
    Seat seat;
    Engine *engine;
    RoomKind kind;
    char *workspace_id; /* NULL for a throw-away. */

    /* For a workspace's own, and under the engine's lock. */
    SeatState sandbox; /* What it stays at when it has no users. */
    bool is_closed;    /* Nobody may wait for it. */
} Place;

/* What every ticket in a room's queue is. */
typedef struct {
    Ticket ticket;
    int cancel_fd; /* Its caller's. */
    int woken;     /* A flag, once it has to wait. */
    gint64 since;
    bool was_announced, was_cancelled;
} Waiter;

static inline Place *place_of(Seat *seat)
{
    return (Place *)seat;
}

/* A place for one sandbox, once it is the caller's turn. */
Place *place_take(Engine *engine, const Caller *caller, RoomKind kind, const char *workspace_id,
                  GError **error);
void place_free(Place *place);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Place, place_free)

typedef enum { ADMITTED, ADMISSION_FAILED, ADMISSION_CANCELLED /* By room_cancel(). */ } Admission;

/* The same for a workspace's own place, which outlasts its users. */
Admission place_enter(Place *place, const Caller *caller, GError **error);
void place_leave(Place *place);

/* For these two the engine's lock must be held. */

void place_note_sandbox(Place *place, SeatState sandbox);
/* Ends the waits of that workspace, in any room. Returns how many were not ending anyway. */
guint room_cancel(Engine *engine, const char *workspace_id);
