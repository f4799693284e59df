#include "client/library/exchange.h"

#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "base/event.h"
#include "base/string_sets.h"
#include "client/spawn.h"
#include "wire/io.h"
#include "wire/scope.h"

typedef struct {
    paddock_job *job;
    int watched;    /* An epoll descriptor: of the job's `stopping`, and of these. */
    int outputs[2]; /* For the result's text and its errors. */
    bool has_signalled, has_overflowed;
} Exchange;

static void exchange_clear(Exchange *exchange)
{
    close_fd(&exchange->watched);
    close_fd(&exchange->outputs[0]);
    close_fd(&exchange->outputs[1]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Exchange, exchange_clear)

static bool watch(const Exchange *exchange, int fd)
{
    return epoll_ctl(exchange->watched, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN}) == 0;
}

/* Closing would not take it off the list, while a forked child of ours has it too. */
static void close_output(const Exchange *exchange, int *fd)
{
    epoll_ctl(exchange->watched, EPOLL_CTL_DEL, *fd, NULL);
    close_fd(fd);
}

bool exchange_check_unstopped(const paddock_job *job, GError **error)
{
    LOCKED(&job->client->lock);
    if (job->stop == STOP_TIMED_OUT)
        return fail(error, ERROR_TIMED_OUT,
                    "the message was stopped after %g seconds, the option \"timeout\". Its work so "
                    "far is kept",
                    json_number_value(json_object_get(job->session->options, PADDOCK_TIMEOUT)));
    return job->stop == STOP_NONE || fail(error, ERROR_CANCELLED, "this was cancelled");
}

static void collect(Exchange *exchange, GString *into, const char *bytes, size_t size)
{
    const paddock_result *result = exchange->job->result;
    exchange->has_overflowed |=
        paddock_result_size(result) + paddock_result_stderr_size(result) + size > OUTPUT_MAX;
    if (!exchange->has_overflowed)
        g_string_append_len(into, bytes, (gssize)size);
}

/* An agent's remarks between its tool calls would otherwise run into each other. */
static char *words_of(paddock_job *job, const json_t *event)
{
    const json_t *message = event_message(event);
    const char *delta = json_get_string(message, "delta"),
               *item = json_get_string(message, "item_id");
    if (event_type(event) != EVENT_ITEM_DELTA ||
        !json_has_string(message, "item_kind", "message") || !delta)
        return g_strdup("");
    bool is_another = job->item && g_strcmp0(job->item, item) != 0;
    string_replace(&job->item, item);
    return g_strconcat(is_another ? "\n\n" : "", delta, NULL);
}

/* By its first event and not by its result, which a cut connection would lose. */
static void note_conversation(const paddock_job *job, const json_t *event)
{
    const char *id =
        json_get_string(json_object_get(event_message(event), "metadata"), "conversation_id");
    if (!id || !job->session || event_type(event) != EVENT_USER_PROMPT)
        return;
    LOCKED(&job->client->lock);
    if (!job->session->conversation)
        job->session->conversation = g_strdup(id);
}

static bool on_event(void *data, const json_t *event, GError **error)
{
    Exchange *exchange = data;
    paddock_job *job = exchange->job;
    g_autofree char *words = words_of(job, event);
    if (*words && !job->result->text)
        job->result->text = g_string_new(NULL);
    if (*words)
        collect(exchange, job->result->text, words, strlen(words));
    note_conversation(job, event);
    job_emit(job, event, words);
    return true;
}

/* A command's first stream is its input, which is closed by being left here. */
static bool on_streams(void *data, ClientCall *call, int *fds, size_t count, GError **error)
{
    Exchange *exchange = data;
    const paddock_result *result = exchange->job->result;
    size_t first = result->errors ? 1 : 0, outputs = first + 1;
    if (count != first + outputs || !result->text || exchange->outputs[0] >= 0)
        return fail(error, ERROR_FAILED, "the engine has sent other streams than were expected");
    for (size_t i = 0; i < outputs; i++) {
        int fd = exchange->outputs[i] = steal_fd(&fds[first + i]);
        if (!io_set_nonblocking(fd) || !watch(exchange, fd))
            return fail_errno(error, "cannot read the output");
    }
    return true;
}

static void read_outputs(Exchange *exchange)
{
    paddock_result *result = exchange->job->result;
    char chunk[64 << 10];
    for (size_t i = 0; i < COUNT(exchange->outputs); i++) {
        int *fd = &exchange->outputs[i];
        ssize_t got = *fd < 0 ? 0 : read(*fd, chunk, sizeof chunk);
        if (got > 0)
            collect(exchange, i ? result->errors : result->text, chunk, (size_t)got);
        else if (*fd >= 0 && (got == 0 || errno != EAGAIN))
            close_output(exchange, fd);
    }
}

/* Returns false once the engine has had its time to answer. */
static bool heed_stop(Exchange *exchange, bool *ret_is_stopping)
{
    paddock_job *job = exchange->job;
    LOCKED(&job->client->lock);
    flag_lower(job->stopping);
    *ret_is_stopping = job->stop != STOP_NONE || exchange->has_overflowed;
    return !job->gives_up;
}

static int on_reached(void *data, ClientCall *call)
{
    return ((Exchange *)data)->watched;
}

static bool on_readable(void *data, ClientCall *call, int fd, GError **error)
{
    Exchange *exchange = data;
    bool is_stopping;
    read_outputs(exchange);
    if (!heed_stop(exchange, &is_stopping))
        return fail(error, ERROR_CANCELLED, "the engine has not answered");
    if (is_stopping && !exchange->has_signalled)
        client_call_signal(call, SIGKILL);
    exchange->has_signalled = is_stopping;
    return true;
}

/* The result can overtake what is still in the pipes. */
static bool drain(Exchange *exchange, GError **error)
{
    for (bool is_stopping; exchange->outputs[0] >= 0 || exchange->outputs[1] >= 0;) {
        io_wait(exchange->watched, POLLIN, &wait_forever);
        read_outputs(exchange);
        if (!heed_stop(exchange, &is_stopping))
            return fail(error, ERROR_CANCELLED, "the output has not ended");
    }
    return true;
}

/* Running out of descriptors is the job's failure, and must not be the program's. */
static bool prepare(Exchange *exchange, GError **error)
{
    paddock_job *job = exchange->job;
    LOCKED(&job->client->lock);
    if (job->stopping < 0)
        job->stopping = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    exchange->watched = job->stopping < 0 ? -1 : epoll_create1(EPOLL_CLOEXEC);
    return (exchange->watched >= 0 && watch(exchange, job->stopping)) ||
           fail_errno(error, "cannot start a job");
}

static json_t *converse(paddock_job *job, const char *operation, const json_t *params, pid_t *group,
                        GError **error)
{
    g_auto(Exchange) exchange = {job, -1, {-1, -1}};
    if (!prepare(&exchange, error) || !exchange_check_unstopped(job, error))
        return NULL;
    CallHooks hooks = {.on_event = on_event,
                       .on_streams = job->session ? on_streams : NULL,
                       .watch = on_reached,
                       .on_readable = on_readable,
                       .data = &exchange,
                       .ret_group = group};
    g_autoptr(GError) cause = NULL;
    g_autoptr(json_t) value = client_call(job->client->engine, operation, params, &hooks, &cause);
    bool is_whole = value && drain(&exchange, &cause);
    if (exchange.has_overflowed)
        fail(error, ERROR_TOO_LARGE,
             "a result holds %zu MiB at most. Use `paddock cp` or `paddock exec` for more",
             OUTPUT_MAX >> 20);
    else if (is_whole)
        return g_steal_pointer(&value);
    else if (exchange_check_unstopped(job, error))
        fail_with(error, &cause);
    return NULL;
}

json_t *exchange(paddock_job *job, const char *operation, const json_t *params, GError **error)
{
    g_autoptr(json_t) whole =
        params_with_keys(params, job->session ? job->session->keys : job->client->keys);
    pid_t group = 0;
    json_t *value = converse(job, operation, whole, &group, error);
    client_reap(group);
    return value;
}

json_t *exchange_about(paddock_job *job, const char *operation, const json_t *params,
                       GError **error)
{
    g_autoptr(json_t) named = json_pack("{ss}", "workspace", job->session->space->id);
    json_object_update(named, (json_t *)params);
    return exchange(job, operation, named, error);
}

json_t *exchange_find_workspace(paddock_job *job, GError **error)
{
    const Space *space = job->session->space;
    g_autoptr(json_t) status =
        exchange(job, space->settled ? "workspace.create" : "workspace.get", space->params, error);
    if (!status ||
        (json_get_string(status, "workspace_id") && json_get_string(status, "workspace_name")))
        return g_steal_pointer(&status);
    fail(error, ERROR_FAILED, "the engine has described no workspace");
    return NULL;
}
