#include "engine/marks.h"

#include <string.h>
#include <unistd.h>

#include "engine/keep.h"
#include "engine/queue.h"

static char *file_of(const Workspace *workspace, const char *session_id)
{
    return g_strconcat(workspace->folder, "/" MARK_PREFIX, session_id, NULL);
}

static GPtrArray *marked_sessions(const Workspace *workspace, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(GDir) dir = g_dir_open(workspace->folder, 0, &cause);
    if (!dir && !g_error_matches(cause, G_FILE_ERROR, G_FILE_ERROR_NOENT)) {
        fail(error, ERROR_FAILED, "%s", cause->message);
        return NULL;
    }
    GPtrArray *sessions = string_list_new();
    for (const char *name; dir && (name = g_dir_read_name(dir));)
        if (g_str_has_prefix(name, MARK_PREFIX))
            g_ptr_array_add(sessions, g_strdup(name + strlen(MARK_PREFIX)));
    return sessions;
}

/* The session of one, or NULL. */
static const char *find_abandoned(Workspace *workspace, const GPtrArray *sessions,
                                  const char *beginning)
{
    for (guint i = 0; i < sessions->len; i++)
        if (g_strcmp0(sessions->pdata[i], beginning) == 0 ||
            !turns_running(workspace, sessions->pdata[i]))
            return sessions->pdata[i];
    return NULL;
}

Snapshot *mark_set(const Lease *lease, const char *session_id, GError **error)
{
    g_autofree char *file = file_of(lease->workspace, session_id);
    g_autoptr(Snapshot) start = snapshot_take(lease->box->sandbox, &wait_forever, error);
    if (start && snapshot_save(start, file, error))
        return g_steal_pointer(&start);
    unlink(file);
    return NULL;
}

void mark_clear(const Workspace *workspace, const char *session_id)
{
    g_autofree char *file = file_of(workspace, session_id);
    unlink(file);
}

/* These two stand between unkept work and its removal, so in doubt they say yes. */
bool marks_exist(Workspace *workspace)
{
    g_autoptr(GPtrArray) sessions = marked_sessions(workspace, NULL);
    return !sessions || sessions->len > 0;
}

bool marks_are_abandoned(Workspace *workspace)
{
    g_autoptr(GPtrArray) sessions = marked_sessions(workspace, NULL);
    return !sessions || find_abandoned(workspace, sessions, NULL);
}

static bool credit_turn(const Lease *lease, const char *session_id, const json_t *kept,
                        GError **error)
{
    Store *store = lease->workspace->engine->store;
    g_autoptr(GPtrArray) turns = store_turns(store, lease->workspace->id, error);
    for (guint i = turns ? turns->len : 0; i-- > 0;) {
        const TurnRow *turn = turns->pdata[i];
        if (!g_str_equal(turn->session_id, session_id))
            continue;
        g_autofree char *unkept = turn->files_before ? keep_note_unkept(lease) : NULL;
        TurnTrees trees = {json_get_string(kept, "previous_tree"), json_get_string(kept, "tree"),
                           .files_after = unkept};
        return store_set_turn_trees(store, turn->id, &trees, error);
    }
    return turns != NULL;
}

static bool salvage(const Lease *lease, const char *session_id, GError **error)
{
    g_autofree char *file = file_of(lease->workspace, session_id);
    g_autoptr(Snapshot) start = snapshot_load(file, NULL);
    /* One that was cut as it was written is from before the agent had done anything. */
    if (!start && errno != EPIPE && errno != EPROTO && errno != ENOENT)
        return fail_errno(error, "cannot keep the work of a turn that was cut short: %s", file);
    g_autoptr(json_t) kept =
        start ? keep_changes(lease, &(Selection){.since = start}, &wait_forever, error) : NULL;
    if (start && (!kept || !credit_turn(lease, session_id, kept, error)))
        return fail_prefix(error, "cannot keep the work of a turn that was cut short");
    return unlink(file) == 0 || errno == ENOENT || fail_errno(error, "cannot remove %s", file);
}

bool marks_salvage(const Lease *lease, const char *beginning, GError **error)
{
    Workspace *workspace = lease->workspace;
    LOCKED(&workspace->salvaging);
    for (;;) {
        g_autoptr(GPtrArray) sessions = marked_sessions(workspace, error);
        const char *session_id = sessions ? find_abandoned(workspace, sessions, beginning) : NULL;
        if (!session_id)
            return sessions != NULL;
        if (!salvage(lease, session_id, error))
            return false;
    }
}
