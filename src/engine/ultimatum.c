#include "engine/ultimatum.h"

#include <unistd.h>

#include "sandbox/transfer.h"

#define GRACE_MS 30000

/* The engine's lock is held. */
typedef bool Concerns(Workspace *workspace);

struct Ultimatum {
    Engine *engine;
    Workspace *workspace; /* NULL for those that it `concerns`. */
    Concerns *concerns;
    int withdrawn; /* A flag. */
    gint64 given_at;
    Workers thread;
};

/* A remote sandbox may have much to save. It is spared while it sends, as long as a transfer is. */
static bool is_spared(const Ultimatum *ultimatum, Sandbox *sandbox)
{
    return sandbox_is_remote(sandbox) && now_ms() < sandbox_busy_at(sandbox) + GRACE_MS &&
           now_ms() < ultimatum->given_at + TRANSFER_TIMEOUT_MS;
}

static void enforce(void *id, void *value, void *data)
{
    const Ultimatum *ultimatum = data;
    Workspace *workspace = value;
    Sandbox *sandbox = workspace->box ? workspace->box->sandbox : NULL;
    if (!sandbox ||
        !(ultimatum->workspace ? workspace == ultimatum->workspace
                               : ultimatum->concerns(workspace)) ||
        !sandbox_is_alive(sandbox) || is_spared(ultimatum, sandbox))
        return;
    workspace_notice(workspace,
                     "The sandbox held up a stop for %d seconds, so its processes were ended. Its "
                     "files are kept.",
                     GRACE_MS / 1000);
    sandbox_kill(sandbox);
    flag_raise(ultimatum->engine->changed);
}

static void stand(void *data)
{
    Ultimatum *ultimatum = data;
    while (!io_wait(ultimatum->withdrawn, POLLIN, &(Wait){now_ms() + GRACE_MS, -1})) {
        LOCKED(&ultimatum->engine->lock);
        g_hash_table_foreach(ultimatum->engine->workspaces, enforce, ultimatum);
    }
}

static Ultimatum *give(Engine *engine, Workspace *workspace, Concerns *concerns)
{
    Ultimatum *ultimatum = g_new(Ultimatum, 1);
    *ultimatum = (Ultimatum){engine, workspace, concerns, flag_new(), now_ms()};
    workers_start(&ultimatum->thread, stand, ultimatum);
    return ultimatum;
}

static bool has_turn(Workspace *workspace)
{
    return workspace->turns->len > 0;
}

/* A pause has no lease, but holds the lock. */
static bool is_in_use(Workspace *workspace)
{
    if (workspace->leases || pthread_mutex_trylock(&workspace->lock) != 0)
        return true;
    pthread_mutex_unlock(&workspace->lock);
    return false;
}

Ultimatum *ultimatum_for(Workspace *workspace)
{
    return give(workspace->engine, workspace, NULL);
}

Ultimatum *ultimatum_for_turns(Engine *engine)
{
    return give(engine, NULL, has_turn);
}

Ultimatum *ultimatum_for_users(Engine *engine)
{
    return give(engine, NULL, is_in_use);
}

void ultimatum_free(Ultimatum *ultimatum)
{
    if (!ultimatum)
        return;
    flag_raise(ultimatum->withdrawn);
    workers_wait(&ultimatum->thread);
    close(ultimatum->withdrawn);
    g_free(ultimatum);
}
