#include "api/handlers.h"
#include "engine/choices.h"
#include "engine/term.h"

static const char *const expiry_names[EXPIRIES] = {
    [EXPIRY_END] = "end", [EXPIRY_PAUSE] = "pause", [EXPIRY_RELEASE] = "release"};

static json_t *time_of(gint64 ms)
{
    g_autoptr(GDateTime) second = g_date_time_new_from_unix_utc(ms / 1000);
    g_autofree char *text = g_date_time_format(second, "%FT%T");
    return json_sprintf("%s.%03d000+00:00", text, (int)(ms % 1000));
}

static json_t *describe(const Call *call, const WorkspaceRow *row, GError **error)
{
    g_auto(Term) term = {0};
    if (!term_read(call->engine, row, &term, error))
        return NULL;
    g_autoptr(json_t) choices = choices_of(row);
    Limits limits = choices_limits(choices, call->caller->settings);
    const char *image = json_get_string(choices, "image");
    bool is_usual = g_strcmp0(image, image_usual_name(call->engine, call->caller)) == 0;
    json_t *described =
        json_pack("{ss ss ss so sI ss sb sb sO}", "workspace_id", row->id, "workspace_name",
                  row->name, "created_at", row->created_at, "ends_at", time_of(term.ends_at),
                  "seconds", (json_int_t)term.seconds, "on_expiry", expiry_names[term.on_expiry],
                  "paused", term.is_paused, "wakes", term.wakes, "labels", term.labels);
    json_object_update_new(
        described, json_pack("{ss? sb sb sO? sf sI sI}", "image", is_usual ? NULL : image,
                             "plain_user", json_get_flag(choices, "plain_user"), "no_network",
                             json_get_flag(choices, "no_network"), "allow",
                             json_object_get(choices, "allow"), "cpus", limits.cpus, "memory",
                             (json_int_t)limits.memory, "disk", (json_int_t)limits.disk));
    return described;
}

json_t *handle_term_get(const Call *call, GError **error)
{
    return describe(call, call->row, error);
}

json_t *handle_term_list(const Call *call, GError **error)
{
    g_autoptr(GPtrArray) rows = store_workspaces(call->engine->store, call->caller->team_id, error);
    g_autoptr(json_t) list = rows ? json_array() : NULL;
    for (guint i = 0; rows && i < rows->len; i++) {
        g_autoptr(GError) cause = NULL;
        json_array_append_new(list, describe(call, rows->pdata[i], &cause));
        if (cause && !error_is(cause, ERROR_NOT_FOUND)) {
            fail_with(error, &cause);
            return NULL;
        }
    }
    return g_steal_pointer(&list);
}

json_t *handle_term_set(const Call *call, GError **error)
{
    const json_t *params = call->params;
    const char *name = json_get_string(params, "on_expiry");
    json_t *labels = json_object_get(params, "labels");
    bool wakes = json_get_flag(params, "wakes");
    Expiry expiry = 0;
    while (name && expiry < EXPIRIES && !g_str_equal(name, expiry_names[expiry]))
        expiry++;
    if (expiry == EXPIRIES) {
        fail(error, ERROR_INVALID, "\"on_expiry\" must be end, pause or release");
        return NULL;
    }
    TermChange change = {json_get_integer(params, "seconds"), json_get_flag(params, "only_longer"),
                         name ? &expiry : NULL,
                         json_is_boolean(json_object_get(params, "wakes")) ? &wakes : NULL,
                         json_is_object(labels) ? labels : NULL};
    g_autoptr(Workspace) workspace = call_workspace(call);
    return term_set(workspace, call->caller, &change, error) ? json_object() : NULL;
}

json_t *handle_term_pause(const Call *call, GError **error)
{
    g_autoptr(Workspace) workspace = call_workspace(call);
    return term_pause(workspace, json_get_flag(call->params, "release"), &call->caller->wait, error)
               ? json_object()
               : NULL;
}

json_t *handle_term_end(const Call *call, GError **error)
{
    g_autoptr(Workspace) workspace = call_workspace(call);
    return term_end(workspace, error) ? json_object() : NULL;
}
