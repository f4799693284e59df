/* Ending sessions, and with the last of each workspace that too. */
#include "client/library/exchange.h"
#include "client/library/options.h"

/* If it is the last, no later session may join its workspace. Returns whether that is to end. */
static bool take_leave(paddock_session *session)
{
    paddock_client *client = session->client;
    Space *space = session->space;
    LOCKED(&client->lock);
    bool is_last = space->sessions == (session->has_ended ? 0 : 1);
    if (is_last && client->shared == space)
        client->shared = NULL;
    if (is_last && space->id && !space->is_gone && !space_has_twin(space, space->id))
        return true;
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

static GString *describe_kept(const paddock_job *job)
{
    bool is_temporary = json_has_string(job->client->options, PADDOCK_ENGINE, "temporary");
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s keeps a draft that was neither pushed nor applied%s.\n",
                    job->session->space->name,
                    is_temporary ? ", but only until this temporary engine ends" : "");
    return text;
}

/* After any other failure the session goes on, so that the cause can be mended. */
static json_t *end_session(paddock_job *job, GError **error)
{
    if (!take_leave(job->session))
        return json_object();
    g_autoptr(GError) cause = NULL;
    json_t *value = exchange_about(job, job->operation, job->params, &cause);
    g_autoptr(GError) absence = NULL;
    /* A push can lack something too, so only a look at the workspace tells that it has gone. */
    if (error_is(cause, ERROR_NOT_FOUND))
        json_decref(exchange_about(job, "workspace.get", NULL, &absence));
    if (!value && !error_is(absence, ERROR_NOT_FOUND)) {
        fail_with(error, &cause);
        return NULL;
    }
    bool is_kept = json_object_get(value, "workspace") != NULL;
    if (is_kept)
        job->result->text = describe_kept(job);
    note_ended(job->session, !is_kept);
    return value ? value : json_object();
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
        g_propagate_error(error, g_error_copy(first->error));
        fail_prefix(error, "%u of %u sessions did not end", failures, job->children->len);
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
