#include "store/audit.h"
#include "api/handlers.h"

#define PAGE_USUAL 100
#define PAGE_MAX 1000

static gint64 count_or(const Call *call, const char *name, gint64 usual)
{
    const json_t *given = json_object_get(call->params, name);
    return json_is_integer(given) ? json_integer_value(given) : usual;
}

json_t *handle_audit(const Call *call, GError **error)
{
    gint64 limit = count_or(call, "limit", PAGE_USUAL);
    if (limit < 1 || limit > PAGE_MAX) {
        fail(error, ERROR_INVALID, "\"limit\" must be from 1 to %d", PAGE_MAX);
        return NULL;
    }
    /* One more shows whether there is another page. */
    json_t *entries = audit_read(call->engine->store, call->caller->team_id,
                                 json_get_string(call->params, "action"),
                                 count_or(call, "cursor", G_MAXINT64), limit + 1, error);
    bool has_more = entries && json_array_remove(entries, (size_t)limit) == 0;
    const json_t *last = has_more ? json_array_get(entries, (size_t)limit - 1) : NULL;
    return json_pack("{so sO?}", "entries", entries, "next_cursor", json_object_get(last, "id"));
}
