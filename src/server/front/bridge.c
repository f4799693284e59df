#include "server/front/bridge.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>

#include "base/message.h"
#include "http/websocket.h"
#include "server/framed.h"
#include "server/front/answer.h"
#include "wire/scope.h"

/* Of each output, in a plain answer. */
#define OUTPUT_MAX ((size_t)8 << 20)
#define PENDING_MAX (256 << 10)
#define LAST_OUTPUT_MS 1000
#define LAST_READS_MAX 64
#define STREAMS 3

typedef struct {
    Visit *visit;
    const Call *call;
    int far, near; /* The handler's end of the door, and ours. */
    WebSocket *socket;
    /* Bytes of output. A browser reads its socket whatever its backlog, so it must name a limit. */
    json_int_t sent, until;

    int input, outputs[STREAMS];
    GByteArray *pending; /* For the input. */
    bool has_streams, input_has_ended;

    GString *collected[STREAMS];
    bool was_truncated;
    json_t *result;
    GError *error;
} Bridge;

static void bridge_clear(Bridge *bridge)
{
    close_fd(&bridge->far);
    g_byte_array_unref(bridge->pending);
    for (size_t i = 0; i < STREAMS; i++)
        g_string_free(bridge->collected[i], TRUE);
    json_decref(bridge->result);
    g_clear_error(&bridge->error);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Bridge, bridge_clear)

static void run_handler(void *data)
{
    const Bridge *bridge = data;
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) result = operation_run(bridge->visit->operation, bridge->call, &error);
    framed_reply(bridge->call->engine, bridge->far, result, error);
}

static void tell(Bridge *bridge, const char *name, const json_t *value)
{
    g_autoptr(json_t) message = json_pack("{sO}", name, value);
    g_autofree char *line = json_to_line(message);
    websocket_send(bridge->socket, true, line, strlen(line));
}

static void heed(Bridge *bridge, const json_t *message)
{
    if (json_is_integer(json_object_get(message, "until"))) {
        bridge->until = json_get_integer(message, "until");
        return;
    }
    const json_t *size = json_object_get(message, "resize");
    json_int_t number = size ? SIGWINCH : json_get_integer(message, "signal");
    json_int_t rows = json_get_integer(size, "rows"), columns = json_get_integer(size, "columns");
    if (number <= 0 || number >= NSIG ||
        (size && (MIN(rows, columns) < 1 || MAX(rows, columns) > 0xffff))) {
        if (!bridge->error)
            fail(&bridge->error, ERROR_INVALID,
                 "a text message has a \"signal\", an \"until\", or a \"resize\" with rows and "
                 "columns");
        return;
    }
    auto_frame Frame frame = {.type = CALL_SIGNAL};
    put_u32(&frame.payload, (uint32_t)number);
    if (size)
        put_u32(&frame.payload, (uint32_t)(rows << 16 | columns));
    if (!frame_send(bridge->near, &frame, &(Wait){0, -1}) && errno == ETIMEDOUT && !bridge->error)
        fail(&bridge->error, ERROR_TOO_MANY, "signals came faster than they were taken");
}

static void on_message(void *data, bool is_text, const void *bytes, size_t size)
{
    Bridge *bridge = data;
    g_autoptr(json_t) message = is_text ? json_loadb(bytes, size, 0, NULL) : NULL;
    if (is_text)
        heed(bridge, message);
    else if (!bridge->input_has_ended && size)
        g_byte_array_append(bridge->pending, bytes, (guint)size);
    else
        bridge->input_has_ended = true;
}

static bool write_content(Bridge *bridge, const char *bytes, size_t size)
{
    HttpRequest *request = bridge->visit->request;
    if (!request->status) {
        g_autoptr(Headers) headers = answer_headers(bridge->visit->operation->content_type);
        http_begin(request, 200, headers);
    }
    return http_write(request, bytes, size);
}

/* `message` begins with a byte to spare. */
static void deliver(Bridge *bridge, size_t index, char *message, size_t size)
{
    GString *collected = bridge->collected[index];
    message[0] = (char)index;
    if (bridge->socket) {
        websocket_send(bridge->socket, false, message, size + 1);
        bridge->sent += (json_int_t)size;
    } else if (bridge->visit->operation->answer == ANSWER_CONTENT) {
        if (!write_content(bridge, message + 1, size) && !bridge->error)
            fail(&bridge->error, ERROR_CANCELLED, "the caller has gone");
    } else {
        bridge->was_truncated |= collected->len + size > OUTPUT_MAX;
        g_string_append_len(collected, message + 1, (gssize)MIN(size, OUTPUT_MAX - collected->len));
    }
}

static void read_output(Bridge *bridge, size_t index)
{
    char message[1 + (32 << 10)];
    ssize_t got = read(bridge->outputs[index], message + 1, sizeof message - 1);
    if (got > 0)
        deliver(bridge, index, message, (size_t)got);
    else if (got == 0 || errno != EAGAIN)
        close_fd(&bridge->outputs[index]);
}

/* A socket's other half is still being read. */
static void end_input(Bridge *bridge)
{
    shutdown(bridge->input, SHUT_WR);
    close_fd(&bridge->input);
}

static void write_input(Bridge *bridge)
{
    GByteArray *pending = bridge->pending;
    ssize_t put =
        bridge->input >= 0 && pending->len ? write(bridge->input, pending->data, pending->len) : 0;
    if (put > 0)
        g_byte_array_remove_range(pending, 0, (guint)put);
    if (bridge->input >= 0 &&
        (put < 0 ? errno != EAGAIN : bridge->input_has_ended && !pending->len))
        end_input(bridge);
    if (bridge->has_streams && bridge->input < 0)
        g_byte_array_set_size(pending, 0);
}

/* Their writers have finished, so no more is left than a pipe holds. */
static void drain(Bridge *bridge, size_t index)
{
    for (int reads = 0;
         reads < LAST_READS_MAX && bridge->outputs[index] >= 0 &&
         io_wait(bridge->outputs[index], POLLIN, &(Wait){now_ms() + LAST_OUTPUT_MS, -1});
         reads++)
        read_output(bridge, index);
}

static void close_streams(Bridge *bridge, bool drains)
{
    close_fd(&bridge->input);
    for (size_t i = 0; i < STREAMS; i++) {
        if (drains)
            drain(bridge, i);
        close_fd(&bridge->outputs[i]);
    }
}

static void take_streams(Bridge *bridge, Frame *frame)
{
    close_streams(bridge, true);
    bridge->has_streams = true;
    for (size_t i = 0; i < MIN(frame->stream_count, STREAMS); i++) {
        Stream *stream = &frame->streams[i];
        io_set_nonblocking(stream->fd);
        if (stream->kind & STREAM_WRITE && bridge->input < 0)
            bridge->input = fcntl(stream->fd, F_DUPFD_CLOEXEC, 0);
        if (stream->kind & STREAM_READ)
            bridge->outputs[i] = steal_fd(&stream->fd);
    }
}

static void take_frame(Bridge *bridge)
{
    auto_frame Frame frame = {0};
    if (!frame_receive_with_streams(bridge->near, CALL_PAYLOAD_MAX, &wait_forever, &frame)) {
        fail_errno(&bridge->error, "cannot follow the call");
        return;
    }
    g_autoptr(json_t) value = message_parse(&frame);
    if (frame.type == CALL_STREAMS)
        take_streams(bridge, &frame);
    else if (frame.type == CALL_EVENT && bridge->socket)
        tell(bridge, "event", value);
    else if (frame.type != CALL_EVENT)
        close_streams(bridge, true);
    if (frame.type == CALL_RESULT && !bridge->error)
        bridge->result = g_steal_pointer(&value);
    else if (frame.type == CALL_ERROR && !bridge->error)
        message_fail(value, &bridge->error);
}

static void step(Bridge *bridge)
{
    WebSocket *socket = bridge->socket;
    bool can_send = !socket || !websocket_is_congested(socket);
    bool can_take = bridge->pending->len < PENDING_MAX;
    /* A higher limit may be stuck behind input that the program will take only once it is read. */
    bool can_show = can_send && (bridge->sent < bridge->until || !can_take);
    struct pollfd fds[3 + STREAMS] = {
        socket ? websocket_wants(socket, can_take)
               : (struct pollfd){bridge->visit->request->hangup_fd, POLLIN, 0},
        {can_send ? bridge->near : -1, POLLIN, 0},
        {bridge->pending->len ? bridge->input : -1, POLLOUT, 0},
    };
    for (size_t i = 0; i < STREAMS; i++)
        fds[3 + i] = (struct pollfd){can_show ? bridge->outputs[i] : -1, POLLIN, 0};
    io_poll(fds, COUNT(fds), &(Wait){now_ms() + WEBSOCKET_PING_MS, -1});

    /* Looked at afresh, so that what the handler said before it wrote is passed on first. */
    bool has_frame = can_send && flag_is_raised(bridge->near);
    for (size_t i = 0; !has_frame && i < STREAMS; i++)
        if (fds[3 + i].revents)
            read_output(bridge, i);
    if (has_frame)
        take_frame(bridge);
    bool has_gone = socket ? !websocket_step(socket, can_take) : fds[0].revents != 0;
    if (has_gone && !bridge->result && !bridge->error)
        fail(&bridge->error, ERROR_CANCELLED, "interrupted");
    write_input(bridge);
}

static void conclude(Bridge *bridge)
{
    Visit *visit = bridge->visit;
    json_t *result = bridge->result;
    g_autoptr(json_t) failure = result ? NULL : message_of_error(bridge->error);
    visit->code = result ? NULL : error_code_name(bridge->error);
    if (bridge->socket) {
        tell(bridge, result ? "result" : "error", result ? result : failure);
        websocket_free(bridge->socket);
    } else if (!result) {
        if (!visit->request->status)
            answer_failure(visit, bridge->call, bridge->error);
    } else if (visit->operation->answer == ANSWER_CONTENT) {
        write_content(bridge, "", 0);
        http_end(visit->request);
    } else {
        const GString *output = bridge->collected[1], *errors = bridge->collected[2];
        json_object_update_new(
            result, json_pack("{so so sb}", "stdout", json_text_sized(output->str, output->len),
                              "stderr", json_text_sized(errors->str, errors->len), "truncated",
                              bridge->was_truncated));
        answer_json(visit, 200, result);
    }
}

void bridge_call(Visit *visit, const Call *call, const json_t *input)
{
    g_auto(Bridge) bridge = {
        visit,
        call,
        -1,
        -1,
        .until = G_MAXINT64,
        .input = -1,
        .outputs = {-1, -1, -1},
        .pending = g_byte_array_new(),
        .collected = {g_string_new(NULL), g_string_new(NULL), g_string_new(NULL)},
    };
    bool is_socket = websocket_is_asked_for(visit->request);
    if (!is_socket && visit->operation->answer == ANSWER_SOCKET)
        fail(&bridge.error, ERROR_INVALID, "this route needs a WebSocket");
    else
        framed_open_door(&bridge.near, &bridge.far, &bridge.error);
    if (bridge.error) {
        answer_error(visit, bridge.error);
        return;
    }
    if (json_string_length(input))
        on_message(&bridge, false, json_string_value(input), json_string_length(input));
    bridge.input_has_ended = !is_socket;
    bridge.socket = is_socket ? websocket_accept(visit->request, on_message, &bridge) : NULL;

    Workers handler = {0};
    framed_attach(&visit->caller, bridge.far);
    workers_start(&handler, run_handler, &bridge);
    while (!bridge.result && !bridge.error)
        step(&bridge);
    /* The door first, or input that was cut would seem to have ended. */
    close_fd(&bridge.near);
    close_streams(&bridge, false);
    workers_wait(&handler);
    conclude(&bridge);
}
