#include "engine/states.h"

#include "store/events.h"

typedef struct {
    const char *name;
    const char *next[5];
    const char *obstacle; /* Why no sandbox can start, as words that follow the workspace's name. */
} State;

static const State states[] = {
    /* The builtin agent may never need a sandbox. */
    {STATE_STARTING, {STATE_ACTIVE, STATE_PAUSED, STATE_ERROR, STATE_DEAD}},
    {STATE_ACTIVE, {STATE_PAUSED, STATE_DYING, STATE_DEAD}},
    {STATE_PAUSED, {STATE_ACTIVE, STATE_DYING, STATE_DEAD}},
    {STATE_ERROR,
     {STATE_STARTING, STATE_DYING, STATE_DEAD},
     "could not start. Mend the cause, and run `paddock retry NAME`"},
    /* A push on exit that fails leaves it paused, so that the cause can be mended. */
    {STATE_DYING, {STATE_ENDED, STATE_PAUSED, STATE_DEAD}, "is ending"},
    {STATE_ENDED, {0}, "has ended. `paddock fork NAME` goes on from it"},
    {STATE_DEAD, {0}, "was stopped for good. `paddock fork NAME` goes on from it"},
};

static const State *find_state(const char *name)
{
    const State *state = states;
    while (state < states + G_N_ELEMENTS(states) - 1 && !g_str_equal(state->name, name))
        state++;
    return state;
}

bool state_may_follow(const char *from, const char *to)
{
    return g_strv_contains(find_state(from)->next, to);
}

bool state_check_startable(const WorkspaceRow *row, GError **error)
{
    const char *obstacle = find_state(row->state)->obstacle;
    g_autoptr(GString) words = g_string_new(obstacle);
    g_string_replace(words, "NAME", row->name, 0);
    return !obstacle || fail(error, ERROR_CONFLICT, "%s %s%s%s", row->name, words->str,
                             row->error_message ? ". The cause: " : "",
                             row->error_message ? row->error_message : "");
}

/* Returns the time since the last call, if it has been active since. */
static gint64 take_time(Workspace *workspace, bool stays_active)
{
    LOCKED(&workspace->engine->lock);
    gint64 since = workspace->active_since, now = now_ms();
    workspace->active_since = stays_active ? now : 0;
    return since ? now - since : 0;
}

void state_record_time(Workspace *workspace)
{
    LOCKED(&workspace->lock);
    if (workspace->active_since)
        store_add_active_time(workspace->engine->store, workspace->id, take_time(workspace, true));
}

gint64 state_active_ms(Workspace *workspace, const WorkspaceRow *row)
{
    LOCKED(&workspace->engine->lock);
    return row->active_ms + (workspace->active_since ? now_ms() - workspace->active_since : 0);
}

bool state_move(Workspace *workspace, const char *to, const char *why, GError **error)
{
    Store *store = workspace->engine->store;
    g_autoptr(WorkspaceRow) row = store_workspace(store, workspace->id, error);
    if (!row || g_str_equal(row->state, to))
        return row != NULL;
    if (!state_may_follow(row->state, to))
        return fail(error, ERROR_CONFLICT,
                    "%s is in the state \"%s\", which does not lead to \"%s\"", row->name,
                    row->state, to);
    gint64 elapsed = take_time(workspace, g_str_equal(to, STATE_ACTIVE));
    if (elapsed)
        store_add_active_time(store, row->id, elapsed);

    json_t *metadata = json_pack("{ss ss}", "runtime_state", to, "workspace_name", row->name);
    if (why)
        json_object_set_new(metadata, "error_message", json_text(why));
    /* Recovery makes any active workspace paused, so between those two nothing need be synced. */
    const char *const *usual = STRV(STATE_ACTIVE, STATE_PAUSED);
    bool is_durable = !g_strv_contains(usual, row->state) || !g_strv_contains(usual, to);
    /* A retry keeps its reason until it succeeds, by which recovery tells it from a first start. */
    const char *reason = g_str_equal(to, STATE_STARTING) ? row->error_message : why;
    return events_append_state(store, row->id, metadata, reason, is_durable, error);
}
