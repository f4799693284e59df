#include "base/event.h"

#include "base/ids.h"

static const char *const type_names[EVENT_UNKNOWN] = {
    [EVENT_USER_PROMPT] = "user.prompt",
    [EVENT_SESSION_STARTED] = "session.started",
    [EVENT_TURN_STARTED] = "turn.started",
    [EVENT_TURN_ENDED] = "turn.ended",
    [EVENT_ITEM_STARTED] = "item.started",
    [EVENT_ITEM_DELTA] = "item.delta",
    [EVENT_ITEM_COMPLETED] = "item.completed",
    [EVENT_PERMISSION_REQUESTED] = "permission.requested",
    [EVENT_PERMISSION_RESOLVED] = "permission.resolved",
    [EVENT_INPUT_REQUESTED] = "input.requested",
    [EVENT_API_RETRY] = "api.retry",
    [EVENT_CONTEXT_UPDATE] = "context.update",
    [EVENT_COST_UPDATE] = "cost.update",
    [EVENT_RUNTIME_STATE] = "runtime.state",
    [EVENT_STATUS] = "status",
    [EVENT_ERROR] = "error",
};

json_t *event_new(EventType type, const char *session_id, json_t *message)
{
    g_autofree char *id = id_new();
    g_autofree char *now = timestamp_now();
    json_object_set_new(message, "event_id", json_string(id));
    json_object_set_new(message, "session_id", json_string(session_id));
    return json_pack("{ss ss so}", "type", type_names[type], "timestamp", now, "message", message);
}

json_t *event_status_message(const char *kind, json_t *details)
{
    json_object_set_new(details, "kind", json_string(kind));
    return json_pack("{ss so}", "item_kind", "status", "metadata", details);
}

EventType event_type(const json_t *event)
{
    EventType type = 0;
    while (type < EVENT_UNKNOWN && !json_has_string(event, "type", type_names[type]))
        type++;
    return type;
}
