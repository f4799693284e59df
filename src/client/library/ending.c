/* Ending sessions, and with the last of each workspace that too. */
#include "client/library/exchange.h"
#include "client/library/options.h"

/* Returns whether its workspace is to end. No later session may join one that is. */
static bool take_leave(paddock_session *session, bool *ret_was_shared)
{
    paddock_client *client = session->client;
    Space *space = session->space;
    LOCKED(&client->lock);
    /* One that has ended may end again to discard its draft, unless another works there now. */
    bool is_last = session->has_ended ? !space->sessions && !space_find(client, space->id)
                                      : space->sessions == 1;
    *ret_was_shared = client->shared == space;
    if (is_last && *ret_was_shared)
        client->shared = NULL;
    if (is_last && space->was_used && !space->is_gone)
        return true;
    if (is_last)
        space_unseat(space);
    session_retire(session);
    return false;
}

static void note_ended(paddock_session *session, bool is_gone)
{
    LOCKED(&session->client->lock);
    session->space->is_gone = is_gone;
    space_unseat(session->space);
    session_retire(session);
}

static void share_again(const paddock_session *session)
{
    paddock_client *client = session->client;
    LOCKED(&client->lock);
    if (!client->shared)
        client->shared = session->space;
}

static char *name_workspace(const paddock_job *job)
{
    bool is_temporary = json_has_string(job->client->options, PADDOCK_ENGINE, "temporary");
    return g_strconcat(job->session->space->name,
                       is_temporary ? " (which lasts only until this temporary engine ends)" : "",
                       NULL);
}

/* One that has gone already counts as removed. */
static json_t *remove_workspace(paddock_job *job, GError **error)
{
    g_autoptr(GError) cause = NULL, absence = NULL;
    json_t *value = exchange_about(job, job->operation, job->params, &cause);
    /* A push can lack something too, so only a look at the workspace tells that it has gone. */
    if (error_is(cause, ERROR_NOT_FOUND))
        json_decref(exchange_about(job, "workspace.get", NULL, &absence));
    if (error_is(absence, ERROR_NOT_FOUND))
        return json_object();
    if (!value)
        fail_with(error, &cause);
    return value;
}

/* After a failure the session goes on, so that the cause can be mended. */
static json_t *end_session(paddock_job *job, GError **error)
{
    bool was_shared;
    if (!take_leave(job->session, &was_shared))
        return json_object();
    g_autofree char *name = name_workspace(job);
    json_t *value = remove_workspace(job, error);
    if (!value) {
        if (was_shared)
            share_again(job->session);
        fail_prefix(error, "%s", name);
        return NULL;
    }
    bool is_kept = json_object_get(value, "workspace") != NULL;
    if (is_kept)
        job->result->text = g_string_append(
            g_string_new(name), " keeps a draft that was neither pushed nor applied.\n");
    note_ended(job->session, !is_kept);
    return value;
}

static const JobKind ending = {"workspace.remove", end_session, NEEDS_QUIET};

static void cancel_among(const GQueue *jobs, const paddock_session *session)
{
    for (const GList *each = jobs->head; each; each = each->next) {
        paddock_job *job = each->data;
        if (job->session == session && job->kind != &ending)
            paddock_cancel(job);
    }
}

/* The client's lock must be held. */
static void enqueue_ending(paddock_job *job)
{
    if (job->session->jobs) {
        cancel_among(&job->client->queued, job->session);
        cancel_among(&job->client->running, job->session);
    }
    job_enqueue(job);
}

/* Returns whether the job may be queued. */
static bool read_options(paddock_job *job, const paddock_option *list)
{
    g_autoptr(json_t) options = options_read(list, AT_END, &job->error);
    json_object_update_new(job->params, options_params(options, FOR_JOB));
    json_object_set_new(job->params, "spare_draft", json_true());
    return options && client_check_own(job->client, &job->error);
}

paddock_job *paddock_end(paddock_session *session, const paddock_option *options)
{
    paddock_job *job = job_new(session->client, session, &ending, NULL);
    if (read_options(job, options)) {
        LOCKED(&job->client->lock);
        enqueue_ending(job);
    }
    return job;
}

static json_t *gather(paddock_job *job, GError **error)
{
    g_autoptr(json_t) values = json_array();
    g_autoptr(GString) kept = g_string_new(NULL);
    const paddock_job *first = NULL;
    guint failures = 0;
    for (guint i = 0; i < job->children->len; i++) {
        const paddock_job *child = job->children->pdata[i];
        failures += child->error != NULL;
        first = first || !child->error ? first : child;
        json_array_append(values, child->result->value);
        g_string_append(kept, child->result->text ? child->result->text->str : "");
    }
    if (first) {
        /* Those that have ended will not say again what they kept. */
        g_set_error(error, first->error->domain, first->error->code,
                    "%u of %u sessions did not end: %s%s%s", failures, job->children->len,
                    first->error->message, kept->len ? "\n" : "", g_strchomp(kept->str));
        return NULL;
    }
    job->result->text = kept->len ? g_steal_pointer(&kept) : NULL;
    return g_steal_pointer(&values);
}

paddock_job *paddock_end_all(paddock_client *client, const paddock_option *options)
{
    static const JobKind kind = {NULL, gather};
    paddock_job *job = job_new(client, NULL, &kind, NULL);
    if (!read_options(job, options))
        return job;
    job->children = g_ptr_array_new_with_free_func((GDestroyNotify)paddock_job_free);
    LOCKED(&client->lock);
    for (const GList *each = client->sessions.head; each; each = each->next) {
        paddock_job *child = job_new(client, each->data, &ending, json_incref(job->params));
        g_ptr_array_add(job->children, child);
        enqueue_ending(child);
    }
    job_enqueue(job);
    return job;
}
