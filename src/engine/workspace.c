#include "engine/workspace.h"

#include <fcntl.h>
#include <string.h>

#include "engine/feed.h"
#include "engine/marks.h"
#include "engine/start.h"
#include "engine/states.h"
#include "engine/tenancy.h"
#include "sandbox/limits.h"
#include "store/events.h"
#include "wire/scope.h"

static Workspace *find_or_add(Engine *engine, const char *id, bool *ret_is_new)
{
    LOCKED(&engine->lock);
    Workspace *workspace = g_hash_table_lookup(engine->workspaces, id);
    *ret_is_new = !workspace;
    if (!workspace) {
        workspace = g_atomic_rc_box_new0(Workspace);
        workspace->engine = engine;
        workspace->id = g_strdup(id);
        workspace->folder = g_build_filename(engine->sandboxes, id, NULL);
        workspace->place = (Place){.engine = engine, ROOM_WORK, workspace->id};
        workspace->turns = g_ptr_array_new();
        workspace->abort_start = workspace->started = -1;
        g_hash_table_insert(engine->workspaces, workspace->id, workspace);
    }
    return workspace_ref(workspace);
}

void workspace_expect(Engine *engine, const char *id)
{
    workspace_unref(find_or_add(engine, id, &(bool){0}));
}

/* Whoever read its row before it was removed may ask for it afterwards, when nobody is left to take
 * it out of the table again. */
Workspace *workspace_get(Engine *engine, const char *id)
{
    bool is_new;
    Workspace *workspace = find_or_add(engine, id, &is_new);
    g_autoptr(GError) cause = NULL;
    g_autoptr(WorkspaceRow) row = is_new ? store_workspace(engine->store, id, &cause) : NULL;
    if (error_is(cause, ERROR_NOT_FOUND)) {
        LOCKED(&engine->lock);
        g_hash_table_remove(engine->workspaces, id);
    }
    return workspace;
}

Workspace *workspace_ref(Workspace *workspace)
{
    return g_atomic_rc_box_acquire(workspace);
}

static void workspace_clear(void *data)
{
    Workspace *workspace = data;
    g_free(workspace->id);
    g_free(workspace->folder);
    g_free(workspace->git_token);
    g_ptr_array_unref(workspace->turns);
}

void workspace_unref(Workspace *workspace)
{
    if (workspace)
        g_atomic_rc_box_release_full(workspace, workspace_clear);
}

void workspace_log(const Workspace *workspace, const char *kind, json_t *details)
{
    events_append(workspace->engine->store, workspace->id, EVENT_STATUS, workspace->id,
                  event_status_message(kind, details), NULL);
}

Box *workspace_swap_box(Workspace *workspace, Box *box)
{
    LOCKED(&workspace->engine->lock);
    Box *old = workspace->box;
    workspace->box = box;
    workspace->frozen_since = 0;
    place_note_sandbox(&workspace->place, box ? SEAT_WORKING : SEAT_EMPTY);
    flag_raise(workspace->engine->changed);
    return old;
}

Box *workspace_take_box(Workspace *workspace)
{
    Box *box = workspace_swap_box(workspace, NULL);
    if (box)
        sandbox_kill(box->sandbox);
    return box;
}

static void free_box(void *box)
{
    box_unref(box);
}

static void free_scratch(void *scratch)
{
    scratch_free(scratch);
}

void workspace_discard_box(Workspace *workspace)
{
    Engine *engine = workspace->engine;
    Box *box = workspace_take_box(workspace);
    Scratch *trash = NULL;
    scratch_take(&trash, engine->scratch, workspace->folder);
    if (box)
        box->trash = trash;
    workers_start(&engine->removals, box ? free_box : free_scratch, box ? (void *)box : trash);
}

void workspace_set_frozen(Workspace *workspace, bool is_frozen)
{
    LOCKED(&workspace->engine->lock);
    workspace->frozen_since = is_frozen ? now_ms() : 0;
    place_note_sandbox(&workspace->place, is_frozen ? SEAT_RESTING : SEAT_WORKING);
    flag_raise(workspace->engine->changed);
}

void workspace_notice(const Workspace *workspace, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    workspace_log(workspace, "notice", json_pack("{so}", "text", json_text(text)));
}

bool workspace_await_start(Workspace *workspace, const Wait *wait, GError **error)
{
    pthread_mutex_lock(&workspace->engine->lock);
    auto_close int started = fcntl(workspace->started, F_DUPFD_CLOEXEC, 0);
    pthread_mutex_unlock(&workspace->engine->lock);
    return started < 0 || io_wait(started, POLLIN, wait) ||
           fail(error, ERROR_CANCELLED, "interrupted");
}

void workspace_doom(Workspace *workspace, bool is_doomed)
{
    LOCKED(&workspace->engine->lock);
    workspace->is_doomed = workspace->place.is_closed = is_doomed;
    if (is_doomed)
        room_cancel(workspace->engine, workspace->id);
    if (is_doomed && workspace->abort_start >= 0)
        flag_raise(workspace->abort_start);
}

bool workspace_is_doomed(Workspace *workspace)
{
    LOCKED(&workspace->engine->lock);
    return workspace->is_doomed;
}

/* If its machine does not come back, a new start will find another, or say why not. */
static bool wake(const Box *box, const Wait *wait, bool *ret_is_running, GError **error)
{
    Machine *machine = sandbox_machine(box->sandbox);
    g_autoptr(GError) cause = NULL;
    if (!hold_take(box->gate->hold, error))
        return false;
    *ret_is_running =
        !machine->provider->resume || machine->provider->resume(machine, wait, &cause);
    if (!error_is(cause, ERROR_CANCELLED))
        return true;
    hold_release(box->gate->hold);
    return fail_with(error, &cause);
}

static void thaw(Workspace *workspace)
{
    folder_seal(workspace->folder, false, NULL);
    sandbox_thaw(workspace->box->sandbox);
    workspace_set_frozen(workspace, false);
    state_move(workspace, STATE_ACTIVE, NULL, NULL);
}

/* The sandbox cannot be given more tools, and starting it again would end what runs in it. */
static bool check_program(const Box *box, const Caller *caller, const char *program, GError **error)
{
    if (strchr(program, '/'))
        return true;
    g_autofree char *then = program_find(program, box->search_path);
    g_autofree char *now = program_find(program, caller_search_path(caller));
    return then || !now ||
           fail(error, ERROR_CONFLICT,
                "%s is on your PATH, but was not when this workspace's sandbox started. "
                "`paddock engine stop` ends every sandbox and keeps their files; then try again",
                program);
}

/* `change` is 1 or -1. Returns whether it now has more than one. */
static bool count_lease(Workspace *workspace, int change)
{
    LOCKED(&workspace->engine->lock);
    workspace->idle_since = now_ms();
    workspace->leases += (guint)change;
    return workspace->leases > 1;
}

bool workspace_is_leased(Workspace *workspace)
{
    LOCKED(&workspace->engine->lock);
    return workspace->leases > 0;
}

/* Not while it holds a cut turn's work, which is nowhere else. */
static bool make_fresh(Workspace *workspace, bool is_shared, GError **error)
{
    const Box *box = workspace->box;
    if ((box && box->was_filled && !box->was_used) || marks_exist(workspace))
        return true;
    if (is_shared && box)
        return fail(
            error, ERROR_CONFLICT,
            "a command is running here, and the message's fresh sandbox would end it. Wait for it");
    workspace_discard_box(workspace);
    return true;
}

/* Whoever is making a workspace removes it if it has not started, unless it has an error. One that
 * was only stopped should stay. */
static void keep_unborn(Workspace *workspace)
{
    LOCKED(&workspace->lock);
    g_autoptr(WorkspaceRow) row = store_workspace(workspace->engine->store, workspace->id, NULL);
    if (row && !workspace_is_doomed(workspace) && g_str_equal(row->state, STATE_STARTING))
        state_move(workspace, STATE_ERROR, "it was stopped while it waited for room", NULL);
}

static bool enter(Workspace *workspace, const Caller *caller, GError **error)
{
    Admission admission = place_enter(&workspace->place, caller, error);
    if (admission == ADMISSION_CANCELLED)
        keep_unborn(workspace);
    if (admission != ADMITTED)
        return false;
    if (workspace_await_start(workspace, &caller->wait, error))
        return true;
    place_leave(&workspace->place);
    return false;
}

typedef enum { AS_IT_IS, UP_TO_DATE, FRESH } Wanted;

static Lease *take_lease(Workspace *workspace, const Caller *caller, const char *program,
                         Wanted wanted, GError **error)
{
    if (!enter(workspace, caller, error))
        return NULL;
    Caller placed = *caller;
    placed.has_place = true;
    LOCKED(&workspace->lock);
    g_autoptr(Lease) lease = g_new0(Lease, 1);
    lease->workspace = workspace_ref(workspace);
    bool is_shared = count_lease(workspace, 1) || feeds_have_command(workspace);
    if (!tenancy_enter(workspace, caller, is_shared, error))
        return NULL;
    if (wanted == FRESH && !make_fresh(workspace, is_shared, error))
        return NULL;
    const Box *box = workspace->box;
    bool is_running = box && sandbox_is_alive(box->sandbox);
    if (is_running && !is_shared && wanted != AS_IT_IS && start_is_outdated(workspace)) {
        if (box->was_used)
            workspace_notice(workspace, "The sandbox starts again for its new environment. Its "
                                        "files stay, and its processes end.");
        is_running = false;
    }
    if (is_running && program && !sandbox_is_remote(box->sandbox) &&
        g_strcmp0(box->search_path, caller_search_path(caller)) != 0) {
        is_running = is_shared || box->was_used || box->was_set_up;
        if (is_running && !check_program(box, caller, program, error))
            return NULL;
    }
    if (is_running && workspace->frozen_since && !wake(box, &caller->wait, &is_running, error))
        return NULL;
    if (!is_running && !start_sandbox_of(workspace, &placed, error))
        return NULL;
    if (workspace->frozen_since)
        thaw(workspace);
    lease->box = box_ref(workspace->box);
    lease->box->was_used |= program != NULL;
    box_take_key(lease->box, caller);
    return g_steal_pointer(&lease);
}

Lease *workspace_lease(Workspace *workspace, const Caller *caller, const char *program,
                       GError **error)
{
    return take_lease(workspace, caller, program, UP_TO_DATE, error);
}

Lease *workspace_lease_as_is(Workspace *workspace, const Caller *caller, GError **error)
{
    return take_lease(workspace, caller, NULL, AS_IT_IS, error);
}

Lease *workspace_lease_fresh(Workspace *workspace, const Caller *caller, const char *program,
                             GError **error)
{
    return take_lease(workspace, caller, program, FRESH, error);
}

void lease_free(Lease *lease)
{
    if (!lease)
        return;
    box_unref(lease->box);
    count_lease(lease->workspace, -1);
    place_leave(&lease->workspace->place);
    flag_raise(lease->workspace->engine->changed);
    workspace_unref(lease->workspace);
    g_free(lease);
}
