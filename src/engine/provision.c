#include "engine/provision.h"

#include <fcntl.h>

#include "engine/amend.h"
#include "engine/choices.h"
#include "engine/outlet.h"
#include "engine/retry.h"
#include "engine/spending.h"
#include "engine/states.h"
#include "store/projects.h"
#include "wire/scope.h"

struct Provision {
    Workspace *workspace;
    Caller *caller;  /* A copy, whose waits end with `cancel`. */
    int abort, done; /* Flags. */
    int cancel;      /* It is aborted, or the engine is stopping. */
};

/* The engine's lock must be held. */
static guint count_for(Engine *engine, const char *person_id)
{
    guint count = 0;
    GHashTableIter each;
    g_hash_table_iter_init(&each, engine->workspaces);
    for (void *value; g_hash_table_iter_next(&each, NULL, &value);) {
        const Provision *provision = ((Workspace *)value)->provision;
        count += provision && g_str_equal(provision->caller->person_id, person_id);
    }
    return count;
}

static bool check_claim(const Workspace *workspace, const Caller *caller, GError **error)
{
    if (flag_is_raised(workspace->engine->stop))
        return fail(error, ERROR_UNAVAILABLE, "the engine is stopping. Try again");
    if (workspace->provision)
        return fail(error, ERROR_CONFLICT, "this workspace is starting already");
    return count_for(workspace->engine, caller->person_id) < PROVISIONS_MAX ||
           fail(error, ERROR_TOO_MANY, "you have %d workspaces starting. Wait for some of them",
                PROVISIONS_MAX);
}

Provision *provision_claim(Workspace *workspace, const Caller *caller, GError **error)
{
    /* From here on a refusal can only be the workspace's error_message. */
    if (!spending_admit_start(workspace->engine, caller, error))
        return NULL;
    LOCKED(&workspace->engine->lock);
    if (!check_claim(workspace, caller, error))
        return NULL;
    Provision *provision = workspace->provision = g_new(Provision, 1);
    *provision = (Provision){workspace_ref(workspace), .abort = flag_new(), .done = flag_new()};
    provision->cancel = flag_either(provision->abort, workspace->engine->stop);
    provision->caller = caller_copy(caller, provision->cancel);
    return provision;
}

void provision_free(Provision *provision)
{
    if (!provision)
        return;
    Workspace *workspace = provision->workspace;
    pthread_mutex_lock(&workspace->engine->lock);
    workspace->provision = NULL;
    pthread_mutex_unlock(&workspace->engine->lock);
    flag_raise(provision->done);
    close(provision->cancel);
    close(provision->abort);
    close(provision->done);
    caller_free_copy(provision->caller);
    workspace_unref(workspace);
    g_free(provision);
}

bool provision_is_under_way(Workspace *workspace)
{
    LOCKED(&workspace->engine->lock);
    return workspace->provision != NULL;
}

bool provision_await(Workspace *workspace, const Wait *wait, GError **error)
{
    pthread_mutex_lock(&workspace->engine->lock);
    auto_close int done =
        workspace->provision ? fcntl(workspace->provision->done, F_DUPFD_CLOEXEC, 0) : -1;
    pthread_mutex_unlock(&workspace->engine->lock);
    return done < 0 || io_wait(done, POLLIN, wait) || fail(error, ERROR_CANCELLED, "interrupted");
}

void provision_end(Workspace *workspace)
{
    pthread_mutex_lock(&workspace->engine->lock);
    if (workspace->provision)
        flag_raise(workspace->provision->abort);
    pthread_mutex_unlock(&workspace->engine->lock);
    provision_await(workspace, &wait_forever, NULL);
}

static Origin *fetch(Workspace *workspace, const Caller *caller, const WorkspaceRow *row,
                     GError **error)
{
    g_autoptr(json_t) choices = choices_of(row);
    json_t *params = json_object_get(choices, CHOICE_REQUEST);
    g_autofree char *token = outlet_recall_token(workspace, caller, row);
    json_object_set_new(params, "git_token", json_text(token));
    json_object_set_new(params, "branch", json_text(row->push_branch));
    g_auto(OriginOptions) options = {.folder = g_strdup(row->remote),
                                     .base = json_to_bytes(json_object_get(params, "base")),
                                     .provider = g_strdup(row->provider),
                                     .params = params,
                                     .deferred_id = row->id};
    g_autoptr(Origin) origin = origin_prepare(workspace->engine, caller, &options, NULL, error);
    if (origin && origin->row->pushed_commit && json_get_flag(choices, CHOICE_NEW_BRANCH)) {
        fail(error, ERROR_CONFLICT,
             "%s has a branch called %s already. Name that as the branch to work on, or make the "
             "workspace under another name",
             row->remote, row->push_branch);
        return NULL;
    }
    return g_steal_pointer(&origin);
}

/* What has been chosen for it meanwhile stands. */
static bool settle(Workspace *workspace, WorkspaceRow *fetched, GError **error)
{
    LOCKED(&workspace->lock);
    g_autoptr(WorkspaceRow) row = store_workspace(workspace->engine->store, workspace->id, error);
    if (!row)
        return false;
    g_autoptr(json_t) choices = choices_of(row), learned = choices_of(fetched);
    json_object_update_missing(choices, learned);
    json_object_del(choices, CHOICE_REQUEST);
    g_free(fetched->choices);
    fetched->choices = json_to_line(choices);
    if (!row->pool_key)
        string_replace(&fetched->pool_key, NULL);
    return store_set_origin(workspace->engine->store, fetched, error);
}

static bool see_fetched(Workspace *workspace, const Caller *caller, GError **error)
{
    g_autoptr(WorkspaceRow) row = store_workspace(workspace->engine->store, workspace->id, error);
    if (!row || origin_is_fetched(row))
        return row != NULL;
    g_autoptr(Origin) origin = fetch(workspace, caller, row, error);
    if (!origin || !origin_pin(origin, &caller->wait, error))
        return false;
    origin->was_used = settle(workspace, origin->row, error);
    if (origin->was_used && json_array_size(origin->left_out))
        workspace_log(workspace, "capture", json_pack("{sO}", "left_out", origin->left_out));
    return origin->was_used;
}

/* One that had been up before, and that was only being woken, stays as it is. */
static void give_up(Workspace *workspace, const GError *cause)
{
    LOCKED(&workspace->lock);
    g_autoptr(WorkspaceRow) row = store_workspace(workspace->engine->store, workspace->id, NULL);
    if (!row || !g_str_equal(row->state, STATE_STARTING))
        return;
    if (workspace_is_doomed(workspace))
        state_move(workspace, STATE_DEAD, NULL, NULL);
    else
        state_move(workspace, STATE_ERROR,
                   error_is(cause, ERROR_CANCELLED) && flag_is_raised(workspace->engine->stop)
                       ? START_WAS_CUT
                       : cause->message,
                   NULL);
}

static void run(void *data)
{
    g_autoptr(Provision) provision = data;
    Workspace *workspace = provision->workspace;
    g_autoptr(GError) cause = NULL;
    g_autoptr(Lease) lease = see_fetched(workspace, provision->caller, &cause)
                                 ? workspace_lease(workspace, provision->caller, NULL, &cause)
                                 : NULL;
    if (!lease)
        give_up(workspace, cause);
}

void provision_launch(Provision *provision)
{
    workers_start(&provision->workspace->engine->turns, run, provision);
}

/* With no files yet, it is the fetch that makes an environment of them. */
static bool replace_unfetched_setup(Workspace *workspace, const WorkspaceRow *row, json_t *setup,
                                    GError **error)
{
    g_autoptr(json_t) choices = choices_of(row);
    json_t *request = json_object_get(choices, CHOICE_REQUEST);
    json_object_set(request, "setup", setup);
    return workspace_amend(workspace, CHOICE_REQUEST, request, error) &&
           workspace_amend(workspace, "setup", setup, error);
}

Provision *provision_again(Workspace *workspace, const Caller *caller, json_t *setup,
                           const char *token, GError **error)
{
    g_autoptr(WorkspaceRow) row = store_workspace(workspace->engine->store, workspace->id, error);
    if (!row)
        return NULL;
    bool has_failed = g_str_equal(row->state, STATE_ERROR), is_fetched = origin_is_fetched(row);
    /* Whose credentials fill a mirror decides who may share it. */
    if (has_failed && !is_fetched && !g_str_equal(caller->person_id, row->person_id)) {
        fail(error, ERROR_FORBIDDEN,
             "%s was never fetched, and only whoever made it can retry that. Make another",
             row->name);
        return NULL;
    }
    /* The last one tells of its failure a moment before it is over. */
    if (has_failed && !provision_await(workspace, &caller->wait, error))
        return NULL;
    g_autoptr(Provision) provision = provision_claim(workspace, caller, error);
    if (!provision ||
        (setup && has_failed && !is_fetched &&
         !replace_unfetched_setup(workspace, row, setup, error)) ||
        !workspace_begin_retry(workspace, caller, is_fetched ? setup : NULL, error))
        return NULL;
    if (token && g_str_equal(caller->person_id, row->person_id))
        outlet_remember_token(workspace, token);
    return g_steal_pointer(&provision);
}

void provision_discard_fetch(Engine *engine, const WorkspaceRow *row)
{
    for (const char *const *format = STRV("sha1", "sha256"); *format; format++) {
        g_autoptr(Repo) repo =
            repo_open(engine->repos, row->project_id, *format, NULL, engine->scratch, NULL);
        if (repo)
            origin_discard_unused(engine, repo, row->project_id);
    }
}
