#include "api/status.h"

#include <string.h>

#include "api/harnessbox.h"
#include "engine/access.h"
#include "engine/approval.h"
#include "engine/budget.h"
#include "engine/choices.h"
#include "engine/draft.h"
#include "engine/lifecycle.h"
#include "engine/marks.h"
#include "engine/outlet.h"
#include "engine/queue.h"
#include "engine/repair.h"
#include "engine/room_report.h"
#include "engine/shell.h"
#include "engine/states.h"
#include "engine/sync.h"
#include "store/checks.h"
#include "store/events.h"
#include "store/teams.h"

#define TURNS_SHOWN 100

static const char *draft_state(const WorkspaceRow *row)
{
    if (lifecycle_has_pending_draft(row))
        return "pending";
    if (g_str_equal(row->draft_tree, row->base_tree))
        return "empty";
    return g_strcmp0(row->draft_tree, row->pushed_tree) == 0 ? "pushed" : "applied";
}

static json_t *list_waiting(const GPtrArray *turns)
{
    json_t *waiting = json_array();
    for (guint i = 0; i < turns->len; i++) {
        Turn *turn = turns->pdata[i];
        g_autoptr(json_t) requests = requests_list(&turn->requests);
        for (size_t j = 0; j < json_array_size(requests); j++)
            json_object_set_new(json_array_get(requests, j), "session_id",
                                json_string(turn->session_id));
        json_array_extend(waiting, requests);
    }
    return waiting;
}

static const char *sandbox_state(Workspace *workspace)
{
    LOCKED(&workspace->engine->lock);
    return !workspace->box || (workspace->frozen_since && workspace->box->is_stopped) ? "none"
           : workspace->frozen_since                                                  ? "frozen"
                                                                                      : "running";
}

/* What tells one from another in a list. Its latest session speaks for it. */
static json_t *describe_work(Engine *engine, const WorkspaceRow *row)
{
    Store *store = engine->store;
    g_autoptr(GPtrArray) sessions = store_sessions(store, row->id, NULL);
    const SessionRow *latest = sessions && sessions->len ? sessions->pdata[0] : NULL;
    g_autofree char *maker = store_person_name(store, row->person_id);
    g_autoptr(json_t) running = store_running_checks(store, row->id, NULL);
    g_autoptr(json_t) environment = approval_describe(engine, row, NULL);
    bool awaits_approval = json_is_object(json_object_get(environment, "proposed"));
    return json_pack("{sb ss? so ss? ss sb}", "awaits_approval", awaits_approval, "created_by",
                     maker, "title", json_text(latest ? latest->title : NULL), "agent",
                     latest ? latest->harness : NULL, "last_active",
                     latest ? latest->last_active : row->created_at, "checking",
                     json_array_size(running) > 0);
}

/* `last_event` was read first, so all that the log tells up to there is reflected. */
static json_t *summarize(const Call *call, const WorkspaceRow *row, const json_t *check,
                         gint64 last_event)
{
    Engine *engine = call->engine;
    /* Until a start is over, the row has what to say if the engine should die meanwhile. */
    const char *failure = g_str_equal(row->state, STATE_STARTING) ? NULL : row->error_message;
    const char *branch = row->branch ? row->branch : "";
    if (g_str_has_prefix(branch, "refs/heads/"))
        branch += strlen("refs/heads/");
    json_t *summary = json_pack(
        "{ss ss ss ss ss ss so so so ss? ss}", "workspace_id", row->id, "workspace_name", row->name,
        "state", row->state, "created_at", row->created_at, "provider", row->provider, "project_id",
        row->project_id, "folder", json_text(*row->folder ? row->folder : NULL), "subfolder",
        json_text(row->subfolder), "branch", json_text(branch), "base_commit",
        row->head_in_mirror ? row->head : NULL, "draft_state", draft_state(row));
    g_autoptr(Workspace) workspace = workspace_get(engine, row->id);
    g_autoptr(GPtrArray) turns = turns_list(workspace, NULL);
    json_object_update_new(summary,
                           json_pack("{so so so ss sb so}", "remote", json_text(row->remote),
                                     "base_branch", json_text(row->base_branch), "error_message",
                                     json_text(failure), "sandbox", sandbox_state(workspace),
                                     "working", turns->len > 0, "waiting", list_waiting(turns)));
    json_object_update_new(summary, json_pack("{so? sI}", "queue", room_standing(engine, row->id),
                                              "last_event", (json_int_t)last_event));
    json_array_append_new(json_object_get(summary, "waiting"), repair_question(check));
    json_object_update_new(summary, describe_work(engine, row));
    g_autofree char *push_branch = outlet_branch(row);
    json_object_set_new(summary, "push_branch", json_text(push_branch));
    json_object_set_new(summary, "uploaded", json_boolean(row->upload));
    if (row->upload)
        json_object_set_new(summary, "folder", json_text(row->upload));
    json_array_append_new(json_object_get(summary, "waiting"), budget_request(engine, row));
    json_object_set_new(summary, "check_result", json_text(json_get_string(check, "result")));
    if (call->given)
        summary_adapt(summary, call, row);
    return summary;
}

json_t *summarize_workspace(const Call *call, const WorkspaceRow *row)
{
    gint64 last_event = events_last(call->engine->store, row->id);
    g_autoptr(json_t) check = NULL;
    evidence_find(call->engine, row, &check, NULL);
    return summarize(call, row, check, last_event);
}

static json_t *describe_session(Workspace *workspace, const SessionRow *row)
{
    g_autoptr(GPtrArray) turns = turns_list(workspace, row->id);
    const Turn *first = turns->len ? turns->pdata[0] : NULL;
    bool is_running = first && (!first->was_queued || flag_is_raised(first->begun));
    return json_pack("{ss so ss ss? ss sI sb si sb}", "session_id", row->id, "title",
                     json_text(row->title), "harness", row->harness, "model", row->model,
                     "last_active", row->last_active, "turns", (json_int_t)row->turn_count,
                     "running", is_running, "queued", (int)turns->len - is_running, "terminal",
                     first && first->console);
}

static json_t *describe_sessions(Workspace *workspace, GError **error)
{
    g_autoptr(GPtrArray) rows = store_sessions(workspace->engine->store, workspace->id, error);
    json_t *sessions = rows ? json_array() : NULL;
    for (guint i = 0; rows && i < rows->len; i++)
        json_array_append_new(sessions, describe_session(workspace, rows->pdata[i]));
    return sessions;
}

static json_t *describe_turns(Store *store, const char *id, GError **error)
{
    g_autoptr(GPtrArray) rows = store_turns(store, id, error);
    json_t *turns = rows ? json_array() : NULL;
    for (guint i = rows ? rows->len - MIN(rows->len, TURNS_SHOWN) : 0; rows && i < rows->len; i++) {
        const TurnRow *row = rows->pdata[i];
        json_array_append_new(turns,
                              json_pack("{sI ss ss? sb}", "turn_number", (json_int_t)row->number,
                                        "session_id", row->session_id, "draft_tree",
                                        row->draft_tree, "undone", row->is_undone));
    }
    return turns;
}

static json_t *describe_usage(Workspace *workspace, const WorkspaceRow *row, GError **error)
{
    Usage usage;
    if (!store_total_usage(workspace->engine->store, row->id, NULL, &usage, error))
        return NULL;
    json_t *described = usage_describe(&usage);
    json_object_set_new(described, "active_ms", json_integer(state_active_ms(workspace, row)));
    return described;
}

static json_t *or_empty(json_t *list)
{
    return list ? json_incref(list) : json_array();
}

/* With no machine, it goes by what the next one would be allowed. */
static void describe_isolation(json_t *status, const WorkspaceRow *row, const Machine *machine,
                               const Settings *settings)
{
    const char *egress = provider_is_remote(row->provider) ? settings->remote.egress : NULL;
    bool is_open = g_strcmp0(machine ? machine->isolation : egress, ISOLATION_UNENFORCED) == 0;
    const char *isolation = !machine ? NULL : is_open ? ISOLATION_IN_PLACE : machine->isolation;
    json_object_set_new(status, "isolation", json_text(isolation));
    json_object_set_new(json_object_get(status, "network"), "egress",
                        json_string(is_open ? ISOLATION_UNENFORCED : "enforced"));
}

/* A running sandbox keeps the limits that it started with. */
static void describe_bounds(json_t *status, const Call *call, const WorkspaceRow *row,
                            Workspace *workspace)
{
    g_autoptr(json_t) choices = choices_of(row);
    const Provider *provider = provider_find(row->provider, NULL);
    const char *image = json_get_string(choices, "image");
    Limits limits = choices_limits(choices, call->caller->settings);
    json_object_set_new(status, "require_check",
                        json_boolean(json_get_flag(choices, "require_check")));
    json_object_update_new(
        status, json_pack("{sO? sO? sb sb sf so}", "budget_usd", json_object_get(choices, "budget"),
                          "own_login", json_object_get(choices, "own_login"), "per_message",
                          json_get_flag(choices, "per_message"), "push_on_exit",
                          json_get_flag(choices, "push_on_exit"), "idle_seconds",
                          (double)choices_idle_ms(choices, call->caller->settings) / 1000, "setup",
                          or_empty(json_object_get(choices, "setup"))));
    LOCKED(&call->engine->lock);
    const Machine *machine = workspace->box ? sandbox_machine(workspace->box->sandbox) : NULL;
    json_object_update_new(
        status,
        json_pack("{ss so so? so so sO?}", "image", image ? image : HOST_IMAGE, "network",
                  network_describe(choices, call->caller->settings), "limits",
                  provider ? limits_describe(workspace->box ? &workspace->box->limits : &limits,
                                             provider, machine)
                           : NULL,
                  "mounts", or_empty(json_object_get(choices, "mount")), "includes",
                  or_empty(json_object_get(choices, "include")), "policy",
                  json_object_get(choices, "policy")));
    describe_isolation(status, row, machine, call->caller->settings);
}

json_t *describe_workspace(const Call *call, const char *id, GError **error)
{
    Store *store = call->engine->store;
    gint64 last_event = events_last(store, id);
    g_autoptr(WorkspaceRow) row = store_workspace(store, id, error);
    g_autoptr(json_t) check = NULL;
    if (!row || !evidence_find(call->engine, row, &check, error))
        return NULL;
    /* Not cancellable: what is being reported has happened, even if the caller has just signalled.
     */
    g_autoptr(json_t) status = summarize(call, row, check, last_event);
    g_autoptr(Workspace) workspace = workspace_get(call->engine, id);
    if (json_object_set_new(
            status, "draft",
            origin_is_fetched(row)
                ? draft_describe(call->engine, row, &wait_forever, error)
                : json_pack("{sn sn sb s[]}", "tree", "base_tree", "applied", false, "files")) ||
        json_object_set_new(status, "conflicts", sync_conflicts(call->engine, row, error)) ||
        json_object_set_new(status, "sessions", describe_sessions(workspace, error)) ||
        json_object_set_new(status, "environment", approval_describe(call->engine, row, error)) ||
        json_object_set_new(status, "turns", describe_turns(store, id, error)) ||
        json_object_set_new(status, "usage", describe_usage(workspace, row, error)))
        return NULL;
    json_object_set(status, "total_cost_usd",
                    json_object_get(json_object_get(status, "usage"), "cost_usd"));
    json_object_set_new(status, "unkept_turn", json_boolean(marks_are_abandoned(workspace)));
    g_autoptr(Shell) shell = shell_find(call->engine, id, call->caller->person_id);
    json_object_set_new(status, "has_shell", json_boolean(shell != NULL));

    json_object_set(status, "check", check ? check : json_null());
    json_object_set_new(status, "env", choices_variable_names(row));
    describe_bounds(status, call, row, workspace);
    access_veil(call->caller, status);
    return g_steal_pointer(&status);
}

json_t *with_status(const Call *call, const char *key, json_t *value, GError **error)
{
    g_autoptr(json_t) owned = value;
    json_t *status = owned ? describe_workspace(call, call->row->id, error) : NULL;
    return status ? json_pack("{so sO}", "workspace", status, key, owned) : NULL;
}
