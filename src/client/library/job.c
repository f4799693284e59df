#include "client/library/job.h"

#include <errno.h>
#include <sys/eventfd.h>

#include "base/event.h"
#include "client/library/dispatch.h"
#include "wire/io.h"
#include "wire/scope.h"

struct paddock_event {
    char *type, *text, *json;
};

static paddock_event *event_from(const json_t *value, const char *text)
{
    const char *type = json_get_string(value, "type");
    paddock_event *event = g_new(paddock_event, 1);
    *event = (paddock_event){g_strdup(type ? type : ""), g_strdup(text), json_to_line(value)};
    return event;
}

/* Takes `details`. */
static paddock_event *event_of_status(const paddock_job *job, const char *kind, json_t *details)
{
    const char *id = job->session ? job->session->space->id : NULL;
    g_autoptr(json_t) value =
        event_new(EVENT_STATUS, id ? id : "", event_status_message(kind, details));
    return event_from(value, "");
}

static void event_free(void *data)
{
    g_autofree paddock_event *event = data;
    if (!event)
        return;
    g_free(event->type);
    g_free(event->text);
    g_free(event->json);
}

const char *paddock_event_type(const paddock_event *event)
{
    return event->type;
}

const char *paddock_event_text(const paddock_event *event)
{
    return event->text;
}

const char *paddock_event_json(const paddock_event *event)
{
    return event->json;
}

paddock_job *job_new(paddock_client *client, paddock_session *session, const JobKind *kind,
                     json_t *params)
{
    paddock_job *job = g_new(paddock_job, 1);
    *job = (paddock_job){kind,
                         client_ref(client),
                         session ? session_ref(session) : NULL,
                         g_strdup(kind->operation),
                         params ? params : json_object(),
                         .result = g_new0(paddock_result, 1),
                         .state = JOB_ENDED,
                         .link = {job},
                         .deadline = NO_DEADLINE,
                         .stopping = -1,
                         .changed = PTHREAD_COND_INITIALIZER,
                         .readable = -1};
    return job;
}

void job_enqueue(paddock_job *job)
{
    paddock_session *session = job->session;
    bool ends = job->kind->needs & NEEDS_QUIET;
    if (session && !ends && (session->endings || session->has_ended))
        fail(&job->error, ERROR_CONFLICT, "this session has been ended");
    else if (job->client->flaw)
        job->error = g_error_copy(job->client->flaw);
    else
        dispatch_add(job);
}

paddock_job *job_start(paddock_job *job)
{
    if (!job->error && client_check_own(job->client, &job->error)) {
        LOCKED(&job->client->lock);
        job_enqueue(job);
    }
    return job;
}

static bool has_news(const paddock_job *job)
{
    return job->events.length || job->state == JOB_ENDED;
}

static void announce(paddock_job *job)
{
    if (job->readable >= 0)
        (has_news(job) ? flag_raise : flag_lower)(job->readable);
    pthread_cond_broadcast(&job->changed);
}

static void put(paddock_job *job, paddock_event *event)
{
    job->unread += strlen(event->json);
    g_queue_push_tail(&job->events, event);
    announce(job);
}

static paddock_event *take(paddock_job *job)
{
    paddock_event *event = g_queue_pop_head(&job->events);
    job->unread -= event ? strlen(event->json) : 0;
    return event;
}

void job_tell(paddock_job *job, const char *kind, json_t *details)
{
    put(job, event_of_status(job, kind, details));
}

/* The program may be waiting for a queued job first, which in turn may be waiting for this one. */
static bool may_wait_for_reader(const paddock_job *job)
{
    return job->stop == STOP_NONE && !(job->session && job->client->queued.length);
}

void job_emit(paddock_job *job, const json_t *event, const char *text)
{
    paddock_event *copy = event_from(event, text);
    LOCKED(&job->client->lock);
    while (job->unread > UNREAD_MAX && may_wait_for_reader(job))
        pthread_cond_wait(&job->changed, &job->client->lock);
    for (; job->unread > UNREAD_MAX; job->dropped++)
        event_free(take(job));
    put(job, copy);
}

void job_end(paddock_job *job)
{
    job->state = JOB_ENDED;
    announce(job);
}

static paddock_event *confess_loss(paddock_job *job)
{
    json_int_t count = (json_int_t)job->dropped;
    job->dropped = 0;
    json_t *text = json_sprintf("%" JSON_INTEGER_FORMAT " events were not read in time. The "
                                "workspace's log has them.",
                                count);
    return event_of_status(job, "events.dropped",
                           json_pack("{sI so}", "count", count, "text", text));
}

const paddock_event *paddock_next(paddock_job *job)
{
    g_clear_pointer(&job->current, event_free);
    if (client_is_inherited(job->client))
        return NULL;
    LOCKED(&job->client->lock);
    while (!has_news(job))
        pthread_cond_wait(&job->changed, &job->client->lock);
    job->current = job->dropped ? confess_loss(job) : take(job);
    announce(job);
    return job->current;
}

static int open_readable(paddock_job *job)
{
    LOCKED(&job->client->lock);
    if (job->readable < 0)
        job->readable = eventfd(has_news(job), EFD_CLOEXEC | EFD_NONBLOCK);
    return job->readable;
}

int paddock_job_fd(const paddock_job *job)
{
    if (!client_is_inherited(job->client))
        return open_readable((paddock_job *)job);
    errno = EINVAL;
    return -1;
}

/* Only what a signal handler may do. Once it is marked, the job may end and be freed. */
void paddock_cancel(paddock_job *job)
{
    if (!job)
        return;
    int saved = errno, changed = job->client->changed;
    job->is_cancelled = true;
    flag_raise(changed);
    errno = saved;
}

/* It has ended, and its events have been taken. */
static void destroy(paddock_job *job)
{
    if (job->children)
        g_ptr_array_unref(job->children);
    paddock_result_free(job->result);
    g_clear_error(&job->error);
    json_decref(job->params);
    g_free(job->operation);
    g_free(job->item);
    close_fd(&job->readable);
    if (job->session) {
        LOCKED(&job->client->lock);
        session_unref(job->session);
    }
    paddock_client_free(job->client);
    g_free(job);
}

paddock_result *paddock_wait(paddock_job *job, paddock_error **error)
{
    GError *cause = NULL;
    if (!client_check_own(job->client, &cause))
        return hand_over(error, &cause);
    while (paddock_next(job))
        continue;
    paddock_result *result =
        job->error ? hand_over(error, &job->error) : g_steal_pointer(&job->result);
    destroy(job);
    return result;
}

void paddock_job_free(paddock_job *job)
{
    paddock_cancel(job);
    if (job)
        paddock_result_free(paddock_wait(job, NULL));
}
