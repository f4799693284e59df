#include "server/mcp/request.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/timerfd.h>

#include "base/event.h"
#include "base/threads.h"
#include "client/call.h"
#include "wire/io.h"
#include "wire/scope.h"

#define REMARKS_MAX 10
/* How long the engine has to wind a cancelled call up, before we hang up on it. */
#define WIND_UP_SECONDS 5

typedef struct {
    Request *request;
    int watched; /* The call's cancellation, and after that the end of our patience. */
    bool is_cancelled;

    Workers reading;
    int stream, abandoned; /* The second is a flag. */
    bool has_stream, is_command, is_too_long;
} Exchange;

/* Closing the stream early fails the operation. */
static void read_stream(void *data)
{
    Exchange *exchange = data;
    Request *request = exchange->request;
    auto_close int stream = exchange->stream;
    Wait wait = {NO_DEADLINE, exchange->abandoned};
    char chunk[64 << 10];
    for (ssize_t got;
         !exchange->is_too_long && (got = io_read(stream, chunk, sizeof chunk, &wait)) > 0;) {
        if (exchange->is_command)
            excerpt_add(&request->output, chunk, (size_t)got);
        else
            g_string_append_len(request->content, chunk, got);
        exchange->is_too_long = request->content->len > REQUEST_CONTENT_MAX;
    }
}

/* Content is one stream. A command has its input, which is left to be closed, and its output. */
static bool on_streams(void *data, ClientCall *call, int *fds, size_t count, GError **error)
{
    Exchange *exchange = data;
    if (!count || exchange->has_stream)
        return fail(error, ERROR_FAILED, "the engine opened a stream that was not asked for");
    exchange->has_stream = true;
    exchange->is_command = count > 1;
    exchange->stream = steal_fd(&fds[count - 1]);
    workers_start(&exchange->reading, read_stream, exchange);
    return true;
}

static bool on_event(void *data, const json_t *event, GError **error)
{
    const Request *request = ((Exchange *)data)->request;
    const char *text = json_get_string(json_object_get(event_message(event), "metadata"), "text");
    if (!text)
        return true;
    mcp_note_progress(request->call, text);
    if (json_array_size(request->remarks) < REMARKS_MAX && !json_list_has(request->remarks, text))
        json_array_append_new(request->remarks, json_string(text));
    return true;
}

static int watch(void *data, ClientCall *call)
{
    return ((Exchange *)data)->watched;
}

static int wind_up_timer(void)
{
    int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    timerfd_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = WIND_UP_SECONDS}, NULL);
    return timer;
}

/* Hanging up at once would leave a check running, and a new workspace unrecorded. */
static bool on_cancel(void *data, ClientCall *call, int watched, GError **error)
{
    Exchange *exchange = data;
    if (exchange->is_cancelled)
        return fail(error, ERROR_CANCELLED, "interrupted");
    exchange->is_cancelled = true;
    client_call_signal(call, SIGKILL);
    auto_close int timer = wind_up_timer();
    dup3(timer, watched, O_CLOEXEC);
    return true;
}

bool request_send(Request *request, GError **error)
{
    if (flag_is_raised(request->call->cancel))
        return fail(error, ERROR_CANCELLED, "interrupted");
    auto_close int watched = flag_either(request->call->cancel, -1), abandoned = flag_new();
    Exchange exchange = {request, watched, .abandoned = abandoned};
    CallHooks hooks = {.on_event = on_event,
                       .on_streams = on_streams,
                       .watch = watch,
                       .on_readable = on_cancel,
                       .data = &exchange};
    g_autoptr(GError) cause = NULL;
    request->remarks = json_array();
    request->content = g_string_new(NULL);
    request->result =
        client_call(request->client, request->operation, request->params, &hooks, &cause);
    if (!request->result || exchange.is_cancelled)
        flag_raise(abandoned);
    workers_wait(&exchange.reading);
    if (exchange.is_too_long)
        return fail(error, ERROR_TOO_LARGE,
                    "it is larger than %zu MiB. Look at a part of it with run_command",
                    REQUEST_CONTENT_MAX >> 20);
    /* Its stream may have been cut short. */
    if (exchange.is_cancelled && exchange.has_stream)
        return fail(error, ERROR_CANCELLED, "interrupted");
    return request->result || fail_with(error, &cause);
}

void request_send_parting(const Client *client, const char *operation, const json_t *params)
{
    auto_close int timer = wind_up_timer();
    Exchange exchange = {.watched = timer, .is_cancelled = true};
    CallHooks hooks = {ONLY_IF_RUNNING, .watch = watch, .on_readable = on_cancel,
                       .data = &exchange};
    json_decref(client_call(client, operation, params, &hooks, NULL));
}

void request_clear(Request *request)
{
    json_decref(request->params);
    json_decref(request->result);
    json_decref(request->remarks);
    if (request->content)
        g_string_free(request->content, TRUE);
}
