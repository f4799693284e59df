#include "engine/strays.h"

#include "engine/choices.h"
#include "engine/placement.h"
#include "engine/remote_files.h"
#include "engine/start.h"
#include "provider/remote/folder.h"
#include "sandbox/saving.h"

#define RETRY_MS (5 * 60 * 1000)

static void refuse_connection(void *data, uint32_t address, uint16_t port, int fd)
{
    close(fd);
}

static void refuse_lookup(void *data, const char *name, bool is_noted, int fd)
{
    close(fd);
}

static void ignore_loss(void *data)
{
}

/* Nothing runs in this sandbox. */
static bool rescue_files(Workspace *workspace, const Caller *caller, GError **error)
{
    Engine *engine = workspace->engine;
    g_autoptr(WorkspaceRow) row = store_workspace(engine->store, workspace->id, error);
    if (!row)
        return false;
    g_autoptr(json_t) choices = choices_of(row);
    g_autoptr(GHashTable) files = string_map_new();
    g_autofree char *project = choices_project(choices);
    MachineSpec spec = {
        .folder = workspace->folder,
        .project_inside = project,
        .files = files,
        .limits = choices_limits(choices, caller->settings),
        .settings = caller->settings,
        .provider = row->provider,
        .is_lasting = true,
        .only_adopts = true,
        .access = placement_access(engine, caller),
    };
    SandboxHooks hooks = {refuse_connection, refuse_lookup, ignore_loss};
    const Provider *provider = provider_find(row->provider, error);
    Sandbox *sandbox =
        provider ? sandbox_start(engine->hub, provider, &spec, &hooks, &caller->wait, error) : NULL;
    bool is_saved = sandbox &&
                    sandbox_save(sandbox, workspace->folder, saving_limit(&spec.limits),
                                 &caller->wait, error) &&
                    folder_seal(workspace->folder, true, error);
    sandbox_free(sandbox);
    return is_saved;
}

static bool release(Engine *engine, const WorkspaceRow *row, const GPtrArray *strays,
                    const Caller *caller, GError **error)
{
    g_autofree char *folder = g_build_filename(engine->sandboxes, row->id, NULL);
    g_autofree char *name = folder_machine(folder);
    if (!name || !g_ptr_array_find_with_equal_func((GPtrArray *)strays, name, g_str_equal, NULL))
        return true;
    g_autoptr(Workspace) workspace = workspace_get(engine, row->id);
    LOCKED(&workspace->lock);
    g_autoptr(GError) cause = NULL;
    if (workspace->box)
        return true;
    if (!folder_needs_machine(folder))
        folder_forget_machine(folder);
    else if (!start_in_the_open(workspace, caller, rescue_files, &cause) &&
             folder_needs_machine(folder))
        return fail_with(error, &cause) ||
               fail_prefix(error, "cannot save the files of %s", row->name);
    return true;
}

bool strays_clear(Engine *engine, const Caller *caller, GError **error)
{
    /* Or `gc` would pass over a machine that is being cleared, and say that it was done. */
    static pthread_mutex_t clearing = PTHREAD_MUTEX_INITIALIZER;
    LOCKED(&clearing);
    g_autoptr(GPtrArray) strays = machines_unattended(engine->state);
    if (!strays->len)
        return true;
    ProviderAccess access = placement_access(engine, caller);
    g_autoptr(GError) first = NULL;
    /* Orphans first, since saving files takes long. */
    machines_remove_orphans(&access, &caller->wait, &first);
    g_autoptr(GPtrArray) rows = store_workspaces(engine->store, NULL, first ? NULL : &first);
    for (guint i = 0; rows && i < rows->len; i++)
        release(engine, rows->pdata[i], strays, caller, first ? NULL : &first);
    if (!first)
        machines_remove_orphans(&access, &caller->wait, &first);
    return !first || fail_with(error, &first);
}

typedef struct {
    Engine *engine;
    Caller *caller;
} Errand;

static void tend(void *data)
{
    g_autofree Errand *errand = data;
    Engine *engine = errand->engine;
    strays_clear(engine, errand->caller, NULL);
    caller_free_copy(errand->caller);
    LOCKED(&engine->lock);
    engine->is_tending = false;
    flag_raise(engine->changed);
}

void strays_tend(Engine *engine, const Caller *caller)
{
    g_autoptr(GPtrArray) strays = machines_unattended(engine->state);
    if (!strays->len || !caller->settings)
        return;
    g_ptr_array_add(strays, NULL);
    g_autoptr(json_t) standing =
        json_pack("[oo]", json_bytes_list((const char *const *)strays->pdata),
                  json_bytes_list(placement_access(engine, caller).variables));
    g_autofree char *digest = json_digest(standing);
    LOCKED(&engine->lock);
    if (engine->is_tending || flag_is_raised(engine->stop) ||
        (g_str_equal(digest, engine->tended) && now_ms() < engine->tended_at + RETRY_MS))
        return;
    g_strlcpy(engine->tended, digest, sizeof engine->tended);
    engine->tended_at = now_ms();
    engine->is_tending = true;
    /* An engine that is stopping finishes this, as it finishes releasing its own sandboxes. */
    Errand errand = {engine, caller_copy(caller, -1)};
    workers_start(&engine->turns, tend, g_memdup2(&errand, sizeof errand));
}
