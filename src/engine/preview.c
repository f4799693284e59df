#include "engine/preview.h"

#include "base/ids.h"
#include "engine/preview_run.h"
#include "engine/project_files.h"
#include "engine/spending.h"
#include "sandbox/dial.h"
#include "store/events.h"
#include "store/teams.h"

static void preview_clear(void *data)
{
    Preview *preview = data;
    g_free(preview->id);
    g_free(preview->user);
    workspace_unref(preview->workspace);
    caller_free_copy(preview->caller);
    workspace_row_free(preview->row);
    repo_free(preview->repo);
    g_strfreev(preview->argv);
    g_free(preview->command);
    json_decref(preview->detected);
    close(preview->stop);
    close(preview->settled);
    close(preview->done);
    g_clear_error(&preview->error);
    g_free(preview->tree);
    g_free(preview->expires_at);
    g_clear_pointer(&preview->keys, g_ptr_array_unref);
}

Preview *preview_ref(Preview *preview)
{
    return g_atomic_rc_box_acquire(preview);
}

void preview_unref(Preview *preview)
{
    if (preview)
        g_atomic_rc_box_release_full(preview, preview_clear);
}

static Preview *preview_new(Workspace *workspace, const Caller *caller,
                            const PreviewRequest *request)
{
    Preview *preview = g_atomic_rc_box_new0(Preview);
    preview->id = secret_new("");
    preview->id[PREVIEW_ID_LENGTH] = '\0';
    preview->user = store_person_name(workspace->engine->store, caller->person_id);
    preview->workspace = workspace_ref(workspace);
    preview->stop = flag_new();
    preview->settled = flag_new();
    preview->done = flag_new();
    preview->caller = caller_copy(caller, preview->stop);
    preview->wanted_port = (guint16)request->port;
    preview->is_live = request->is_live;
    preview->after = events_last(workspace->engine->store, workspace->id);
    return preview;
}

static char *spell(char **argv)
{
    if (g_strv_length(argv) == 3 && g_str_equal(argv[0], "sh") && g_str_equal(argv[1], "-ec"))
        return g_utf8_make_valid(argv[2], -1);
    g_autofree char *line = g_strjoinv(" ", argv);
    return g_utf8_make_valid(line, -1);
}

static bool choose_command(Preview *preview, const Caller *caller, const char *const *argv,
                           GError **error)
{
    bool is_given = argv && *argv;
    g_autoptr(GError) cause = NULL;
    if (!is_given &&
        !(preview->detected = project_app(preview->repo, preview->row, caller, &cause)))
        return error_is(cause, ERROR_NOT_FOUND)
                   ? fail(error, ERROR_NOT_FOUND,
                          "%s. Name a command, as in `paddock preview %s -- npm start`",
                          cause->message, preview->row->name)
                   : fail_with(error, &cause);
    preview->argv = g_strdupv(
        (char **)(is_given ? argv
                           : STRV("sh", "-ec", json_get_string(preview->detected, "command"))));
    preview->command = spell(preview->argv);
    return true;
}

static void run(void *data)
{
    g_autoptr(Preview) preview = data;
    Engine *engine = preview->workspace->engine;
    preview_run(preview);
    LOCKED(&engine->lock);
    g_queue_remove(&engine->previews, preview);
    flag_raise(engine->changed);
}

/* Each waits for the one before it, so the latest stands for all of its person's. */
static void enlist(Preview *preview)
{
    Engine *engine = preview->workspace->engine;
    LOCKED(&engine->lock);
    for (const GList *each = engine->previews.tail; each && !preview->former; each = each->prev)
        if (g_str_equal(((Preview *)each->data)->caller->person_id, preview->caller->person_id))
            preview->former = preview_ref(each->data);
    if (preview->former)
        preview_stop(preview->former, "replaced");
    g_queue_push_tail(&engine->previews, preview);
    workers_start(&engine->previewers, run, preview_ref(preview));
}

/* Whatever is wrong with the request is found before it costs the caller the preview that they
 * have. That one's hold will pay for this, so the balance need only cover what is held. */
Preview *preview_start(Workspace *workspace, const Caller *caller, const PreviewRequest *request,
                       GError **error)
{
    if (request->port < 0 || request->port > G_MAXUINT16 || request->port == SANDBOX_PORT) {
        fail(error, ERROR_INVALID, "\"port\" takes a number up to %d, other than Paddock's own %d",
             G_MAXUINT16, SANDBOX_PORT);
        return NULL;
    }
    g_autoptr(Preview) preview = preview_new(workspace, caller, request);
    preview->row = store_workspace(workspace->engine->store, workspace->id, error);
    preview->repo = preview->row ? origin_open_repo(workspace->engine, preview->row, error) : NULL;
    if (!preview->repo || !choose_command(preview, caller, request->argv, error) ||
        !spending_admit(workspace, caller, error))
        return NULL;
    preview->tree = g_strdup(preview->row->draft_tree);
    enlist(preview);
    return g_steal_pointer(&preview);
}

bool preview_await(Preview *preview, const Wait *wait, GError **error)
{
    if (!io_wait(preview->settled, POLLIN, wait)) {
        preview_stop(preview, "stopped");
        io_wait(preview->done, POLLIN, &wait_forever);
        return fail(error, ERROR_CANCELLED, "interrupted");
    }
    if (preview->error)
        g_propagate_error(error, g_error_copy(preview->error));
    return !preview->error;
}

void preview_stop(Preview *preview, const char *reason)
{
    LOCKED(&preview->lock);
    if (!preview->ending)
        preview->ending = reason;
    flag_raise(preview->stop);
}

bool preview_has_answered(Preview *preview)
{
    LOCKED(&preview->lock);
    return preview->port != 0;
}

json_t *preview_describe(Preview *preview)
{
    LOCKED(&preview->lock);
    return json_pack("{ss ss ss ss? ss ss ss? ss sb so? ss? sI}", "preview_id", preview->id,
                     "workspace_id", preview->row->id, "workspace_name", preview->row->name, "user",
                     preview->user, "state",
                     preview->ending ? "ended"
                     : preview->port ? "ready"
                                     : "starting",
                     "command", preview->command, "chosen_because",
                     json_get_string(preview->detected, "reason"), "tree", preview->tree, "live",
                     preview->is_live, "port", preview->port ? json_integer(preview->port) : NULL,
                     "expires_at", preview->expires_at, "events_after", (json_int_t)preview->after);
}

static bool fits(const char *wanted, const char *actual)
{
    return !wanted || g_str_equal(wanted, actual);
}

static GPtrArray *list_all(Engine *engine, const char *id, const char *workspace_id,
                           const char *person_id)
{
    GPtrArray *found = g_ptr_array_new_with_free_func((GDestroyNotify)preview_unref);
    LOCKED(&engine->lock);
    for (const GList *each = engine->previews.head; each; each = each->next) {
        Preview *preview = each->data;
        if (fits(id, preview->id) && fits(workspace_id, preview->row->id) &&
            fits(person_id, preview->caller->person_id))
            g_ptr_array_add(found, preview_ref(preview));
    }
    return found;
}

GPtrArray *previews_list(Engine *engine, const char *id, const char *workspace_id,
                         const char *person_id)
{
    GPtrArray *found = list_all(engine, id, workspace_id, person_id);
    for (guint i = found->len; i-- > 0;)
        if (flag_is_raised(((Preview *)found->pdata[i])->stop))
            g_ptr_array_remove_index(found, i);
    return found;
}

void previews_end(Engine *engine, const char *workspace_id, const char *person_id,
                  const char *reason)
{
    g_autoptr(GPtrArray) found = list_all(engine, NULL, workspace_id, person_id);
    for (guint i = 0; i < found->len; i++)
        preview_stop(found->pdata[i], reason);
    for (guint i = 0; i < found->len; i++)
        io_wait(((Preview *)found->pdata[i])->done, POLLIN, &wait_forever);
}

bool previews_are_running(Engine *engine)
{
    LOCKED(&engine->lock);
    return engine->previews.length > 0;
}

static int dial(Preview *preview, guint16 *ret_port, GError **error)
{
    LOCKED(&preview->lock);
    int app = -1;
    if (preview->ending || !preview->port)
        fail(error, ERROR_UNAVAILABLE, "The preview is not running");
    else if (preview->connections >= PREVIEW_CONNECTIONS_MAX)
        fail(error, ERROR_UNAVAILABLE, "The preview has %d requests open, which is the limit",
             PREVIEW_CONNECTIONS_MAX);
    else if ((app = sandbox_dial(preview->box->sandbox, preview->port)) < 0)
        fail_errno(error, "The app cannot be reached");
    preview->connections += app >= 0;
    *ret_port = preview->port;
    return app;
}

static void hang_up(void *data)
{
    g_autoptr(Preview) preview = data;
    LOCKED(&preview->lock);
    preview->connections--;
}

PreviewProxy *preview_admit(Preview *preview, HttpRequest *request, const char *origin)
{
    g_autoptr(GError) error = NULL;
    ProxySpec spec = {{origin}, -1, preview->stop, hang_up, preview};
    if (preview_check_request(request, &spec.view, &error))
        spec.app = dial(preview, &spec.view.port, &error);
    if (error) {
        preview_refuse(request, error);
        return NULL;
    }
    preview_ref(preview);
    return preview_proxy_new(request, &spec);
}
