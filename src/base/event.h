/* Events, in the shape that docs/events.md gives. Clients written for that shape drop a type that
 * they do not know, so whatever is Paddock's own is an EVENT_STATUS with a `metadata.kind`. */
#pragma once

#include "base/json.h"

typedef enum {
    EVENT_USER_PROMPT,
    EVENT_SESSION_STARTED,
    EVENT_TURN_STARTED,
    EVENT_TURN_ENDED,
    EVENT_ITEM_STARTED,
    EVENT_ITEM_DELTA,
    EVENT_ITEM_COMPLETED,
    EVENT_PERMISSION_REQUESTED,
    EVENT_PERMISSION_RESOLVED,
    EVENT_INPUT_REQUESTED,
    EVENT_API_RETRY,
    EVENT_CONTEXT_UPDATE,
    EVENT_COST_UPDATE,
    EVENT_RUNTIME_STATE,
    EVENT_STATUS,
    EVENT_ERROR,
    EVENT_UNKNOWN,
} EventType;

/* Takes `message`. The log adds the sequence number. */
json_t *event_new(EventType type, const char *session_id, json_t *message);

/* The message of an EVENT_STATUS. Takes `details`, which become its metadata. */
json_t *event_status_message(const char *kind, json_t *details);

EventType event_type(const json_t *event);

static inline json_t *event_message(const json_t *event)
{
    return json_object_get(event, "message");
}
