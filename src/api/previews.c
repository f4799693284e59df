#include "api/handlers.h"
#include "engine/preview_forward.h"
#include "engine/preview_keys.h"
#include "store/events.h"
#include "store/teams.h"

/* Passes on the workspace's own events, and no session's. Returns false if the caller has gone. */
static bool pass_events(const Call *call, gint64 *after)
{
    for (;;) {
        g_autoptr(json_t) events = events_read(call->engine->store, call->row->id, *after, NULL);
        if (!json_array_size(events))
            return true;
        for (size_t i = 0; i < json_array_size(events); i++) {
            const json_t *event = json_array_get(events, i), *message = event_message(event);
            *after = json_get_integer(message, "sequence");
            if (event_type(event) == EVENT_STATUS &&
                json_has_string(message, "session_id", call->row->id) &&
                !call->caller->send_event(call->caller, event))
                return false;
        }
    }
}

static void follow_start(const Call *call, const Preview *preview)
{
    g_autoptr(EventWatch) watch = events_watch(call->engine->store, call->row->id);
    for (gint64 after = preview->after;;) {
        bool is_settled = flag_is_raised(preview->settled);
        struct pollfd fds[] = {{watch->flag, POLLIN, 0}, {preview->settled, POLLIN, 0}};
        flag_lower(watch->flag);
        if (!pass_events(call, &after) || is_settled ||
            !io_poll(fds, G_N_ELEMENTS(fds), &call->caller->wait))
            return;
    }
}

json_t *handle_preview_start(const Call *call, GError **error)
{
    g_auto(GStrv) argv = call_bytes_list(call, "argv");
    PreviewRequest request = {(const char *const *)argv, json_get_integer(call->params, "port"),
                              json_get_flag(call->params, "live")};
    g_autoptr(Workspace) workspace = call_workspace(call);
    g_autoptr(Preview) preview = preview_start(workspace, call->caller, &request, error);
    if (!preview)
        return NULL;
    follow_start(call, preview);
    if (!preview_await(preview, &call->caller->wait, error))
        return NULL;
    g_autoptr(GError) cause = NULL;
    g_autofree char *link = preview_link_new(preview, call->caller, &cause);
    json_t *result = preview_describe(preview);
    json_object_update_new(result, json_pack("{ss? so}", "link", link, "link_error",
                                             json_text(cause ? cause->message : NULL)));
    return result;
}

static Preview *find(const Call *call, const char *person_id, const char *name, GError **error)
{
    g_autoptr(GPtrArray) found = previews_list(call->engine, NULL, call->row->id, person_id);
    if (found->len)
        return preview_ref(found->pdata[0]);
    if (name)
        fail(error, ERROR_NOT_FOUND, "%s has no preview of %s", name, call->row->name);
    else
        fail(error, ERROR_NOT_FOUND,
             "you have no preview of %1$s. `paddock preview %1$s` starts one", call->row->name);
    return NULL;
}

static Preview *find_own(const Call *call, GError **error)
{
    return find(call, call->caller->person_id, NULL, error);
}

static Preview *find_ready(const Call *call, GError **error)
{
    g_autoptr(Preview) preview = find_own(call, error);
    if (!preview || preview_has_answered(preview))
        return g_steal_pointer(&preview);
    fail(error, ERROR_CONFLICT, "your preview of %s has not answered yet", call->row->name);
    return NULL;
}

json_t *handle_preview_get(const Call *call, GError **error)
{
    g_autoptr(Preview) preview = find_own(call, error);
    if (!preview)
        return NULL;
    json_t *result = preview_describe(preview);
    LOCKED(&preview->lock);
    g_autofree char *output = excerpt_text(&preview->outcome.output);
    json_object_set_new(result, "output", json_text(output));
    return result;
}

json_t *handle_preview_list(const Call *call, GError **error)
{
    g_autoptr(GPtrArray) all = previews_list(call->engine, NULL, NULL, NULL);
    json_t *list = json_array();
    for (guint i = 0; i < all->len; i++)
        if (g_str_equal(((Preview *)all->pdata[i])->row->team_id, call->caller->team_id))
            json_array_append_new(list, preview_describe(all->pdata[i]));
    return list;
}

json_t *handle_preview_link(const Call *call, GError **error)
{
    g_autoptr(Preview) preview = find_ready(call, error);
    g_autofree char *link = preview ? preview_link_new(preview, call->caller, error) : NULL;
    json_t *result = link ? preview_describe(preview) : NULL;
    if (result)
        json_object_set_new(result, "link", json_string(link));
    return result;
}

static Preview *find_anothers(const Call *call, const char *name, GError **error)
{
    const Caller *caller = call->caller;
    g_autoptr(Member) member = store_find_member(call->engine->store, caller->team_id, name, error);
    if (!member)
        return NULL;
    if (caller->role >= ROLE_ADMIN || g_str_equal(member->person_id, caller->person_id))
        return find(call, member->person_id, member->name, error);
    fail(error, ERROR_FORBIDDEN, "stopping another's preview needs the role admin");
    return NULL;
}

json_t *handle_preview_stop(const Call *call, GError **error)
{
    const char *name = json_get_string(call->params, "user");
    g_autoptr(Preview) preview = name ? find_anothers(call, name, error) : find_own(call, error);
    if (!preview)
        return NULL;
    preview_stop(preview, "stopped");
    io_wait(preview->done, POLLIN, &call->caller->wait);
    return preview_describe(preview);
}

json_t *handle_preview_connect(const Call *call, GError **error)
{
    g_autoptr(Preview) preview = find_ready(call, error);
    return preview && preview_forward(preview, call->caller, error) ? json_object() : NULL;
}
