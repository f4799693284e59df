/* How much there is room for: what the machine holds, and what the settings say. */
#pragma once

#include "account/queue.h"
#include "engine/engine.h"

typedef enum { ROOM_WORK, ROOM_BUILD, ROOM_CHECK, ROOM_PREVIEW, ROOM_KINDS } RoomKind;

/* All of it is under the engine's lock. */
struct Rooms {
    Queue *queues[ROOM_KINDS];
    guint64 memory; /* The machine's. */
    gint64 grace_ms;
    guint workspaces_max; /* Of one team. */
};

Rooms *rooms_new(void);
void rooms_free(Rooms *rooms);

/* The settings of the latest call hold for everybody, even for those who are waiting. */
void rooms_configure(Engine *engine, const Settings *settings);

/* Fails with ERROR_TOO_MANY if that person's team may have no more workspaces. */
bool rooms_check_workspaces(Engine *engine, const char *team_id, const char *person_id,
                            GError **error);
