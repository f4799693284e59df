/* What people are told of the rooms. Nothing here names another team's people or work. */
#pragma once

#include "engine/room.h"

#define ROOM_QUEUED "room.queued"

const char *room_name(RoomKind kind);

/* For these two the engine's lock must be held. */

/* {room, position, limit, text} */
json_t *room_describe_waiter(const Waiter *waiter);
/* The workspace's oldest, or NULL. */
Waiter *room_find_waiter(Engine *engine, const char *workspace_id);

/* Where a workspace stands, or NULL if nothing of it waits. */
json_t *room_standing(Engine *engine, const char *workspace_id);
/* The same, but not before its log has said so. */
json_t *room_announced_standing(Engine *engine, const char *workspace_id);

/* Sends that as an event which is in no log. `caller` and `workspace_id` may be NULL. */
void room_tell(const Caller *caller, const char *workspace_id, const json_t *standing);

/* {rooms, places, waiting}, as docs/room.md gives them. */
json_t *room_describe_team(Engine *engine, const char *team_id);

typedef struct {
    guint places, taken, waiting;
} RoomCounts;

/* Of all teams. */
RoomCounts room_count(Engine *engine, RoomKind kind);
