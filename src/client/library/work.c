/* The jobs of a session, and a client's requests. */
#include <signal.h>

#include "client/library/exchange.h"
#include "client/library/options.h"
#include "wire/io.h"

/* In base64, it is within what a server takes as one request. */
#define WRITE_MAX ((size_t)10 << 20)

#define IN_SANDBOX (NEEDS_WORKSPACE | NEEDS_SANDBOX)

static json_t *call_plainly(paddock_job *job, GError **error)
{
    return exchange_about(job, job->operation, job->params, error);
}

static json_t *fetch_stream(paddock_job *job, GError **error)
{
    job->result->text = g_string_new(NULL);
    return call_plainly(job, error);
}

/* These operations name the new tree alone. What they did stands, even if that is all we learn. */
static json_t *call_and_describe(paddock_job *job, GError **error)
{
    json_t *value = call_plainly(job, error);
    if (json_is_object(json_object_get(value, "kept")))
        job->result->status = exchange_about(job, "workspace.get", NULL, NULL);
    return value;
}

static json_t *run_command(paddock_job *job, GError **error)
{
    job->result->text = g_string_new(NULL);
    job->result->errors = g_string_new(NULL);
    g_autoptr(json_t) value = call_and_describe(job, error);
    bool was_killed = json_get_integer(value, "exit_status") == 128 + SIGKILL;
    if (json_has_string(value, "limit", "output"))
        fail(error, ERROR_TOO_LARGE, "the command has printed more than `output` under [limits]");
    else if (!was_killed || exchange_check_unstopped(job, error))
        return g_steal_pointer(&value);
    return NULL;
}

/* To the engine, a turn that failed or was stopped is still a result. */
static json_t *take_turn(paddock_job *job, GError **error)
{
    g_autoptr(json_t) value = call_plainly(job, error);
    const char *failure = json_get_string(value, "error");
    if (!failure && !json_get_flag(value, "stopped"))
        return g_steal_pointer(&value);
    if (!exchange_check_unstopped(job, error))
        return NULL;
    if (failure)
        fail(error, ERROR_FAILED, "%s", failure);
    else
        fail(error, ERROR_CANCELLED, "somebody else has stopped this. Its work so far is kept");
    return NULL;
}

static void begin_message(paddock_job *job)
{
    const paddock_session *session = job->session;
    double seconds = json_number_value(json_object_get(session->options, PADDOCK_TIMEOUT));
    LOCKED(&job->client->lock);
    if (session->conversation)
        json_object_set_new(job->params, "session", json_string(session->conversation));
    else if (!json_object_get(session->options, PADDOCK_WORKSPACE))
        json_object_set_new(job->params, "new_session", json_true());
    if (seconds > 0 && job->stop == STOP_NONE) {
        job->deadline = now_ms() + (gint64)(seconds * 1000);
        flag_raise(job->client->changed);
    }
}

static json_t *send_message(paddock_job *job, GError **error)
{
    job->result->text = g_string_new(NULL);
    begin_message(job);
    return take_turn(job, error);
}

/* Takes `params`, which are NULL if `*cause` is set. */
static paddock_job *submit(paddock_session *session, const JobKind *kind, json_t *params,
                           GError **cause)
{
    paddock_job *job = job_new(session->client, session, kind, params);
    job->error = cause ? g_steal_pointer(cause) : NULL;
    return job_start(job);
}

static bool check_given(const void *argument, const char *what, GError **error)
{
    return argument || fail(error, ERROR_INVALID, "%s is NULL", what);
}

static json_t *read_params(const paddock_option *list, Place place, GError **error)
{
    g_autoptr(json_t) options = options_read(list, place, error);
    return options ? options_params(options, FOR_JOB) : NULL;
}

paddock_job *paddock_start(paddock_session *session)
{
    static const JobKind kind = {"workspace.resume", call_plainly, IN_SANDBOX, .only_opens = true};
    return submit(session, &kind, NULL, NULL);
}

paddock_job *paddock_send(paddock_session *session, const char *message)
{
    static const JobKind kind = {"turn.start", send_message, IN_SANDBOX | NEEDS_TURN};
    GError *cause = NULL;
    json_t *params = options_params(session->options, FOR_AGENT);
    if (check_given(message, "the message", &cause) &&
        json_object_set_new(params, "prompt", json_string(message)))
        fail(&cause, ERROR_INVALID, "the message is not UTF-8");
    return submit(session, &kind, params, &cause);
}

paddock_job *paddock_run(paddock_session *session, const char *command,
                         const paddock_option *options)
{
    static const JobKind kind = {"exec", run_command, IN_SANDBOX};
    GError *cause = NULL;
    json_t *params = read_params(options, AT_RUN, &cause);
    if (params && check_given(command, "the command", &cause)) {
        json_object_update_missing_new(params, options_params(session->options, FOR_JOB));
        json_object_set_new(params, "argv", json_pack("[sso]", "sh", "-c", json_bytes(command)));
    }
    return submit(session, &kind, params, &cause);
}

paddock_job *paddock_read(paddock_session *session, const char *path)
{
    static const JobKind kind = {"file.read", fetch_stream, IN_SANDBOX};
    GError *cause = NULL;
    json_t *params =
        check_given(path, "the path", &cause) ? json_pack("{so}", "path", json_bytes(path)) : NULL;
    return submit(session, &kind, params, &cause);
}

paddock_job *paddock_write(paddock_session *session, const char *path, const void *bytes,
                           size_t size, const paddock_option *options)
{
    static const JobKind kind = {"file.write", call_and_describe, IN_SANDBOX};
    GError *cause = NULL;
    json_t *params = read_params(options, AT_WRITE, &cause);
    if (params && check_given(path, "the path", &cause) &&
        (!size || check_given(bytes, "the content", &cause)) &&
        (size <= WRITE_MAX ||
         fail(&cause, ERROR_TOO_LARGE,
              "a file of more than %zu MiB cannot be written. Use `paddock cp`",
              WRITE_MAX >> 20))) {
        g_autofree char *encoded = g_base64_encode(bytes, size);
        json_object_update_new(
            params, json_pack("{so ss}", "path", json_bytes(path), "content_b64", encoded));
    }
    return submit(session, &kind, params, &cause);
}

paddock_job *paddock_diff(paddock_session *session)
{
    static const JobKind kind = {"draft.diff", fetch_stream, NEEDS_WORKSPACE};
    return submit(session, &kind, NULL, NULL);
}

paddock_job *paddock_verify(paddock_session *session)
{
    static const JobKind kind = {"check.run", take_turn, NEEDS_WORKSPACE | NEEDS_TURN};
    return submit(session, &kind, NULL, NULL);
}

paddock_job *paddock_push(paddock_session *session, const paddock_option *options)
{
    static const JobKind kind = {"draft.push", call_plainly, NEEDS_WORKSPACE | NEEDS_TURN};
    GError *cause = NULL;
    return submit(session, &kind, read_params(options, AT_PUSH, &cause), &cause);
}

static json_t *make_request(paddock_job *job, GError **error)
{
    return exchange(job, job->operation, job->params, error);
}

paddock_job *paddock_request(paddock_client *client, const char *operation, const char *params)
{
    static const JobKind kind = {NULL, make_request};
    GError *cause = NULL;
    paddock_job *job = job_new(client, NULL, &kind, params_parse(params, &cause));
    job->operation = g_strdup(operation);
    job->error = cause;
    return job_start(job);
}
