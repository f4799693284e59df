#include "engine/idle.h"

#include "engine/pause.h"
#include "engine/term.h"
#include "engine/ultimatum.h"
#include "engine/yield.h"

/* When it is to be frozen or, if it is, released. The engine's lock must be held. */
static gint64 due_at(const Workspace *workspace)
{
    const Box *box = workspace->box;
    if (!box || workspace->leases)
        return NO_DEADLINE;
    if ((!sandbox_is_alive(box->sandbox) && !(workspace->frozen_since && box->is_stopped)) ||
        workspace->engine->is_closing)
        return 0;
    if (workspace->frozen_since)
        return workspace->frozen_since + box->release_ms;
    if (workspace->term_due)
        return NO_DEADLINE;
    gint64 last_call = gate_last_use(box->gate);
    return MAX(workspace->idle_since, last_call) + box->idle_ms;
}

static gint64 look_again(const Workspace *workspace)
{
    LOCKED(&workspace->engine->lock);
    return due_at(workspace);
}

static void pause_if_due(void *data)
{
    g_autoptr(Workspace) workspace = data;
    LOCKED(&workspace->lock);
    gint64 due = look_again(workspace);
    if (due <= now_ms())
        (due && !workspace->frozen_since ? pause_freeze : pause_release)(workspace);
    LOCKED(&workspace->engine->lock);
    workspace->is_pausing = false;
    flag_raise(workspace->engine->changed);
}

/* Starts what is due by `now`. */
static IdleReport survey(Engine *engine, gint64 now)
{
    IdleReport report = {0, NO_DEADLINE};
    LOCKED(&engine->lock);
    report.is_tending = engine->is_tending;
    GHashTableIter each;
    g_hash_table_iter_init(&each, engine->workspaces);
    for (void *value; g_hash_table_iter_next(&each, NULL, &value);) {
        Workspace *workspace = value;
        report.sandboxes += workspace->box || workspace->is_pausing;
        gint64 due = workspace->is_pausing ? NO_DEADLINE : due_at(workspace);
        if (due <= now) {
            workspace->is_pausing = true;
            workers_start(&engine->background, pause_if_due, workspace_ref(workspace));
        } else {
            report.next_due = MIN(report.next_due, due);
        }
    }
    return report;
}

IdleReport idle_tend(Engine *engine)
{
    gint64 next_yield = yield_tend(engine), next_term = terms_tend(engine);
    IdleReport report = survey(engine, now_ms());
    report.next_due = MIN(report.next_due, MIN(next_yield, next_term));
    return report;
}

void idle_release_all(Engine *engine)
{
    pthread_mutex_lock(&engine->lock);
    engine->is_closing = true;
    pthread_mutex_unlock(&engine->lock);
    ULTIMATUM(ultimatum_for_users(engine));
    /* A release that is under way may have found its workspace still in use. */
    while (idle_tend(engine).sandboxes) {
        io_wait(engine->changed, POLLIN, &wait_forever);
        flag_lower(engine->changed);
    }
}

guint idle_count_sandboxes(Engine *engine)
{
    return survey(engine, -1).sandboxes;
}
