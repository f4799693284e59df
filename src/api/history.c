#include "api/handlers.h"
#include "api/harnessbox.h"
#include "engine/replay.h"

#define HISTORY_USUAL 500

/* With `follow`, it is as on the socket. */
json_t *serve_events(const Call *call, GError **error)
{
    if (json_is_boolean(json_object_get(call->params, "follow")))
        return handle_events(call, error);
    return replay_to_end(call->engine, call->row->id, call->caller,
                         json_get_integer(call->params, "after"), error)
               ? json_object()
               : NULL;
}

/* `after` prevails, because it is what Last-Event-ID sets. */
json_t *adapt_history(const Call *call, GError **error)
{
    json_t *params = json_copy((json_t *)call->params);
    if (!json_object_get(params, "after"))
        json_object_set(params, "after", json_object_get(params, "after_sequence"));
    return params;
}

json_t *handle_history(const Call *call, GError **error)
{
    const json_t *limit = json_object_get(call->params, "limit");
    Replay replay = {json_get_integer(call->params, "after"),
                     json_is_integer(limit) ? json_integer_value(limit) : HISTORY_USUAL,
                     json_get_string(call->params, "conversation_id")};
    return replay_stored(call->engine, call->row->id, call->caller, &replay, error) ? json_object()
                                                                                    : NULL;
}
