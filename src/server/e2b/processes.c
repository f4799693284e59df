#include "server/e2b/processes.h"

#include <signal.h>

#include "http/envelope.h"
#include "server/e2b/fields.h"

#define WINDOW_SIDE_MAX 0xffff

static json_t *as_message(const char *name, json_t *value)
{
    return json_pack("{s{so}}", "event", name, value);
}

static json_t *translate(const json_t *event)
{
    if (json_has_string(event, "kind", "process.joined"))
        return as_message("start", json_pack("{sO}", "pid", json_object_get(event, "pid")));
    if (!json_has_string(event, "kind", "process.output"))
        return NULL;
    const char *stream = json_get_string(event, "stream");
    return as_message("data", json_pack("{sO}", g_str_equal(stream, "terminal") ? "pty" : stream,
                                        json_object_get(event, "data_b64")));
}

/* In the words of Go, which envd is written in. */
static json_t *describe_end(const json_t *result)
{
    json_int_t status = json_get_integer(result, "exit_status");
    json_int_t number = json_get_integer(result, "signal");
    g_autoptr(json_t) words =
        number ? json_sprintf("signal: %s", number == SIGKILL ? "killed" : "terminated")
               : json_sprintf("exit status %lld", status);
    return json_pack("{sI sb sO sO*}", "exitCode", number ? -1 : status, "exited", !number,
                     "status", words, "error", status ? words : NULL);
}

/* Takes `params`. */
static json_t *follow(Inquiry *inquiry, const char *operation, json_t *params, gint64 deadline,
                      GError **error)
{
    inquiry_keep_alive(inquiry, as_message("keepalive", json_object()));
    g_autoptr(json_t) result = inquiry_stream(
        inquiry, operation, inquiry_about_sandbox(inquiry, params), translate, deadline, error);
    if (!result || (json_get_flag(result, "timed_out") &&
                    !fail(error, ERROR_TIMED_OUT, "the command ran out of time, and was killed")))
        return NULL;
    inquiry_send(inquiry, as_message("end", describe_end(result)));
    return json_object();
}

static bool put_window(json_t *params, const json_t *terminal, GError **error)
{
    const json_t *size = json_object_get(terminal, "size");
    json_int_t rows = json_get_integer(size, "rows"), columns = json_get_integer(size, "cols");
    if (!fields_check(size, PARAMS({"rows", PARAM_COUNT}, {"cols", PARAM_COUNT}), error))
        return false;
    if (MAX(rows, columns) > WINDOW_SIDE_MAX)
        return fail(error, ERROR_INVALID, "a terminal can have %d rows and columns",
                    WINDOW_SIDE_MAX);
    return json_object_set_new(params, "window", json_integer(rows << 16 | columns)) == 0;
}

json_t *processes_start(Inquiry *inquiry, GError **error)
{
    const json_t *body = inquiry->body, *process = json_object_get(body, "process");
    const json_t *terminal = json_object_get(body, "pty");
    if (!fields_check(body,
                      PARAMS({"process", PARAM_OBJECT, true}, {"pty", PARAM_OBJECT},
                             {"tag", PARAM_TEXT}, {"stdin", PARAM_FLAG}),
                      error) ||
        !fields_check(process,
                      PARAMS({"cmd", PARAM_TEXT, true}, {"args", PARAM_LIST},
                             {"envs", PARAM_OBJECT}, {"cwd", PARAM_TEXT}),
                      error))
        return NULL;
    gint64 timeout_ms = inquiry_timeout_ms(inquiry);
    g_autoptr(json_t) params = json_pack(
        "{s[O] so sb sb sO* so* ss*}", "argv", json_object_get(process, "cmd"), "cwd",
        fields_path(json_object_get(process, "cwd")), "follow", true, "stdin",
        !json_is_false(json_object_get(body, "stdin")), "tag", json_object_get(body, "tag"),
        "timeout", timeout_ms ? json_real((double)timeout_ms / 1000) : NULL, "terminal",
        json_is_object(terminal) ? "xterm-256color" : NULL);
    json_array_extend(json_object_get(params, "argv"), json_object_get(process, "args"));
    return fields_put_variables(params, json_object_get(process, "envs"), "envs", error) &&
                   put_window(params, terminal, error)
               ? follow(inquiry, "process.start", json_incref(params), NO_DEADLINE, error)
               : NULL;
}

/* The parameters that name the process which `message` selects. */
static json_t *select_process(const json_t *message, GError **error)
{
    const json_t *selector = json_object_get(message, "process");
    const json_t *pid = json_object_get(selector, "pid");
    const char *tag = json_get_string(selector, "tag");
    if (!json_is_integer(pid) && !tag) {
        fail(error, ERROR_INVALID, "\"process\" must have a pid or a tag");
        return NULL;
    }
    return json_pack("{so}", "process",
                     tag ? json_string(tag) : json_sprintf("%lld", json_integer_value(pid)));
}

json_t *processes_connect(Inquiry *inquiry, GError **error)
{
    json_t *params = select_process(inquiry->body, error);
    gint64 timeout_ms = inquiry_timeout_ms(inquiry);
    return params ? follow(inquiry, "process.follow", params,
                           timeout_ms ? now_ms() + timeout_ms : NO_DEADLINE, error)
                  : NULL;
}

static json_t *describe_process(const json_t *process)
{
    json_t *arguments = json_array(), *variables = json_object();
    g_auto(GStrv) argv = json_to_bytes_list(json_object_get(process, "argv"));
    g_auto(GStrv) entries = json_to_bytes_list(json_object_get(process, "env"));
    for (char **each = argv + 1; *each; each++)
        json_array_append_new(arguments, json_text(*each));
    for (char **each = entries; each && *each; each++)
        json_object_setn_new(variables, *each, strcspn(*each, "="),
                             json_text(strchr(*each, '=') + 1));
    return json_pack("{sO ss* s{so so so sO}}", "pid", json_object_get(process, "pid"), "tag",
                     json_get_string(process, "tag"), "config", "cmd", json_text(argv[0]), "args",
                     arguments, "envs", variables, "cwd", json_object_get(process, "cwd"));
}

json_t *processes_list(Inquiry *inquiry, GError **error)
{
    g_autoptr(json_t) running = inquiry_ask(inquiry, "process.list", json_object(), error);
    json_t *list = running ? json_array() : NULL;
    for (size_t i = 0; i < json_array_size(running); i++)
        json_array_append_new(list, describe_process(json_array_get(running, i)));
    return list ? json_pack("{so}", "processes", list) : NULL;
}

/* To the process that `selection` selects. Takes `more`. */
static json_t *steer(Inquiry *inquiry, const char *operation, const json_t *selection, json_t *more,
                     GError **error)
{
    json_t *params = select_process(selection, error);
    json_object_update_new(params, more);
    return params ? inquiry_ask(inquiry, operation, params, error) : NULL;
}

json_t *processes_update(Inquiry *inquiry, GError **error)
{
    const json_t *terminal = json_object_get(inquiry->body, "pty");
    g_autoptr(json_t) size = json_object();
    if (!terminal)
        return json_object();
    return put_window(size, terminal, error)
               ? steer(inquiry, "process.resize", inquiry->body, json_incref(size), error)
               : NULL;
}

static json_t *type_input(Inquiry *inquiry, const json_t *selection, const json_t *message,
                          GError **error)
{
    const json_t *input = json_object_get(message, "input");
    json_t *bytes = json_object_get(input, json_object_get(input, "pty") ? "pty" : "stdin");
    return steer(inquiry, "process.input", selection, json_pack("{sO*}", "data_b64", bytes), error);
}

json_t *processes_send_input(Inquiry *inquiry, GError **error)
{
    return type_input(inquiry, inquiry->body, inquiry->body, error);
}

json_t *processes_close_input(Inquiry *inquiry, GError **error)
{
    return steer(inquiry, "process.input", inquiry->body, json_pack("{sb}", "close", true), error);
}

json_t *processes_send_signal(Inquiry *inquiry, GError **error)
{
    const json_t *body = inquiry->body;
    json_int_t number = json_has_string(body, "signal", "SIGNAL_SIGKILL") ? SIGKILL
                        : json_has_string(body, "signal", "SIGNAL_SIGTERM")
                            ? SIGTERM
                            : json_get_integer(body, "signal");
    return steer(inquiry, "process.signal", body, json_pack("{sI}", "signal", number), error);
}

typedef struct {
    Buffer held;   /* Less than one message. */
    json_t *start; /* The latest message that selects a process. */
} Typing;

static void typing_free(void *data)
{
    g_autofree Typing *typing = data;
    buffer_clear(&typing->held);
    json_decref(typing->start);
}

/* The first is tried with no input, so that a wrong process is told of at once. */
static bool heed(Inquiry *inquiry, Typing *typing, const json_t *message, GError **error)
{
    json_t *start = json_object_get(message, "start");
    const json_t *data = json_object_get(message, "data");
    if (start) {
        json_decref(typing->start);
        typing->start = json_incref(start);
    }
    g_autoptr(json_t) typed =
        start || data ? type_input(inquiry, typing->start, data, error) : json_object();
    return typed != NULL;
}

bool processes_take_input(Inquiry *inquiry, const void *piece, size_t size, GError **error)
{
    if (!inquiry->state) {
        inquiry->state = g_new0(Typing, 1);
        inquiry->free_state = typing_free;
    }
    Typing *typing = inquiry->state;
    put_bytes(&typing->held, piece, size);
    Reader in = reader_of(&typing->held);
    for (guint8 flags;;) {
        g_autoptr(json_t) message = NULL;
        if (!envelope_take(&in, BULK_MAX, &flags, &message, error) ||
            (message && !heed(inquiry, typing, message, error)))
            return false;
        if (!message)
            break;
    }
    if (in.left < typing->held.size)
        buffer_consume(&typing->held, typing->held.size - in.left);
    return true;
}

json_t *processes_end_input(Inquiry *inquiry, GError **error)
{
    const Typing *typing = inquiry->state;
    if (typing && typing->held.size) {
        fail(error, ERROR_INVALID, "the body ends within a message");
        return NULL;
    }
    inquiry_send(inquiry, json_object());
    return json_object();
}
