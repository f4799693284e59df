#include "cli/watch.h"

#include <signal.h>
#include <sys/epoll.h>
#include <termios.h>
#include <unistd.h>

#include "base/event.h"
#include "base/string_sets.h"
#include "cli/input.h"
#include "cli/offer.h"
#include "cli/preview.h"
#include "cli/requests.h"
#include "cli/signals.h"
#include "cli/summary.h"
#include "cli/transcript.h"
#include "cli/verdict.h"
#include "client/call.h"

typedef struct {
    const Invocation *invocation;
    Transcript transcript;
    int signals;
    int poller;      /* Of `signals`, and of the keyboard while something is asked. */
    int signal;      /* The one that asked for the stop, or 0. */
    char *workspace; /* Its id, once the turn has begun. */
    json_t *asked;   /* The messages of the requests that are open, oldest first. */
    size_t answered; /* Of the oldest's questions. */
    bool needs_person;
    ClientCall *call;
} Watching;

bool can_ask(const Invocation *invocation)
{
    return !invocation->wants_json && tcgetpgrp(STDIN_FILENO) == getpgrp() && isatty(STDOUT_FILENO);
}

static void ask_next(Watching *watching)
{
    const json_t *request = json_object_get(json_array_get(watching->asked, 0), "metadata");
    struct epoll_event keyboard = {EPOLLIN, {.fd = STDIN_FILENO}};
    epoll_ctl(watching->poller, request ? EPOLL_CTL_ADD : EPOLL_CTL_DEL, STDIN_FILENO, &keyboard);
    if (!request)
        return;
    /* What was typed before the question was shown is no answer to it. */
    tcflush(STDIN_FILENO, TCIFLUSH);
    transcript_finish(&watching->transcript);
    print_request(request, watching->answered);
    print_styled(stdout, BOLD, "%s",
                 json_object_get(request, "questions") ? "Your answer: "
                                                       : "Allow? [yes, no, or no and why] ");
    fflush(stdout);
}

/* By us, by `paddock answer`, or because the turn has ended. */
static void on_resolved(Watching *watching, const char *request_id)
{
    for (size_t i = 0; i < json_array_size(watching->asked); i++) {
        if (!json_has_string(json_object_get(json_array_get(watching->asked, i), "metadata"),
                             "request_id", request_id))
            continue;
        json_array_remove(watching->asked, i);
        if (i == 0) {
            watching->answered = 0;
            ask_next(watching);
        }
        return;
    }
}

static bool take_offer(Watching *watching, const json_t *offer)
{
    watching->transcript.has_shown_proposal = true;
    if (!offer_environment(watching->invocation->client, offer))
        watching->signal = SIGINT;
    client_call_signal(watching->call, watching->signal ? watching->signal : SIGCONT);
    return true;
}

static bool on_event(void *data, const json_t *event, GError **error)
{
    Watching *watching = data;
    EventType type = event_type(event);
    const json_t *metadata = json_object_get(event_message(event), "metadata");
    if (json_has_string(metadata, "kind", "environment.offered"))
        return take_offer(watching, metadata);
    if (!watching->invocation->wants_json)
        transcript_print(&watching->transcript, event);
    else if (!watching->invocation->hides_events)
        print_json(event);
    if (json_has_string(metadata, "kind", "preview.ready"))
        preview_offer_link(watching->invocation, metadata);
    if (type == EVENT_USER_PROMPT)
        string_replace(&watching->workspace, field(metadata, "workspace_id"));
    if (type == EVENT_PERMISSION_RESOLVED)
        on_resolved(watching, field(metadata, "request_id"));
    if ((type != EVENT_PERMISSION_REQUESTED && type != EVENT_INPUT_REQUESTED) || watching->signal)
        return true;
    json_array_append(watching->asked, event_message(event));
    watching->needs_person = !can_ask(watching->invocation);
    if (!watching->needs_person && json_array_size(watching->asked) == 1)
        ask_next(watching);
    return !watching->needs_person || fail(error, ERROR_CANCELLED, "nobody is here to ask");
}

static int watch(void *data, ClientCall *call)
{
    Watching *watching = data;
    watching->call = call;
    /* With SIGPIPE, the reader has gone, and nobody would see what is being spent. */
    watching->signals = signals_watch((const int[]){SIGINT, SIGTERM, SIGHUP, SIGPIPE, 0});
    epoll_ctl(watching->poller, EPOLL_CTL_ADD, watching->signals,
              &(struct epoll_event){EPOLLIN, {.fd = watching->signals}});
    return watching->poller;
}

static bool on_keyboard(Watching *watching, GError **error)
{
    char line[TYPED_LINE_MAX + 1] = {0};
    watching->needs_person = read(STDIN_FILENO, line, TYPED_LINE_MAX) <= 0;
    if (watching->needs_person)
        return fail(error, ERROR_CANCELLED, "nobody is here to ask");
    const json_t *asked = json_array_get(watching->asked, 0);
    const char *request_id = field(json_object_get(asked, "metadata"), "request_id");
    g_autoptr(json_t) params =
        json_pack("{ss ss ss so}", "workspace", watching->workspace, "session",
                  field(asked, "session_id"), "request", request_id, "text", json_text(line));
    g_autoptr(GError) refusal = NULL;
    g_autoptr(json_t) result =
        client_call(watching->invocation->client, "turn.answer", params, NULL, &refusal);
    watching->answered += result != NULL;
    if (error_is(refusal, ERROR_INVALID) ||
        json_get_integer(json_object_get(result, "answer"), "remaining"))
        ask_next(watching);
    else
        on_resolved(watching, request_id);
    return true;
}

static bool on_readable(void *data, ClientCall *call, int poller, GError **error)
{
    Watching *watching = data;
    struct epoll_event ready;
    if (epoll_wait(poller, &ready, 1, 0) < 1)
        return true;
    if (ready.data.fd == STDIN_FILENO)
        return on_keyboard(watching, error);
    watching->signal = signals_take(watching->signals);
    client_call_signal(call, watching->signal);
    /* A second one ends us at once. The engine still finishes keeping the work. */
    signals_release();
    return true;
}

static void explain_wait(const Watching *watching)
{
    g_autoptr(json_t) status =
        client_get_workspace(watching->invocation->client, watching->workspace, NULL);
    if (!watching->invocation->wants_json)
        print_waiting(status);
    fflush(stdout);
    print_line(stderr, PLAIN,
               "paddock: the agent is waiting for a person. Reply with `paddock answer %s TEXT`.",
               field(status, "workspace_name"));
}

json_t *watch_turn(Invocation *invocation, const char *operation, int *ret_status, GError **error)
{
    g_autoptr(json_t) asked = json_array();
    Watching watching = {invocation, .poller = epoll_create1(EPOLL_CLOEXEC), .signals = -1,
                         .asked = asked};
    CallHooks hooks = {.on_event = on_event,
                       .watch = watch,
                       .on_readable = on_readable,
                       .on_slow = print_preparing,
                       .data = &watching};
    json_t *result = client_call(invocation->client, operation, invocation->params, &hooks, error);
    transcript_finish(&watching.transcript);
    if (json_get_string(result, "error"))
        fail(error, ERROR_FAILED, "%s", field(result, "error"));
    if ((watching.signal || watching.needs_person) && error_is(*error, ERROR_CANCELLED))
        g_clear_error(error);
    if (watching.needs_person)
        explain_wait(&watching);
    g_free(watching.workspace);
    close(watching.poller);
    close(watching.signals);

    *ret_status = watching.needs_person ? EXIT_NEEDS_PERSON
                  : watching.signal     ? EXIT_SIGNALLED + watching.signal
                                        : EXIT_FAILURE;
    if (result && !json_get_flag(result, "stopped"))
        *ret_status = EXIT_SUCCESS;
    return result;
}

/* The question that the check has left for a person, or NULL. */
static const json_t *find_question(const json_t *result)
{
    const json_t *waiting = json_object_get(json_object_get(result, "workspace"), "waiting");
    const char *id = json_get_string(json_object_get(result, "check"), "check_id");
    for (size_t i = 0; id && i < json_array_size(waiting); i++)
        if (json_has_string(json_array_get(waiting, i), "request_id", id))
            return json_array_get(waiting, i);
    return NULL;
}

/* Returns the parameters of its answer, or NULL if none was given. */
static json_t *ask_about_repair(const json_t *result)
{
    const json_t *question = find_question(result);
    char line[TYPED_LINE_MAX + 1] = {0};
    signals_release();
    tcflush(STDIN_FILENO, TCIFLUSH);
    print_request(question, 0);
    print_styled(stdout, BOLD, "Your answer: ");
    fflush(stdout);
    if (read(STDIN_FILENO, line, TYPED_LINE_MAX) <= 0)
        return NULL;
    return json_pack("{ss ss so}", "workspace",
                     field(json_object_get(result, "workspace"), "workspace_id"), "request",
                     field(question, "request_id"), "text", json_text(line));
}

static void settle_questions(const Invocation *invocation, json_t **result, int *ret_status,
                             GError **error)
{
    while (!*error && find_question(*result) && can_ask(invocation)) {
        Invocation answering = *invocation;
        g_autoptr(json_t) params = answering.params = ask_about_repair(*result);
        if (!params)
            return;
        g_autoptr(json_t) next = watch_turn(&answering, "turn.answer", ret_status, error);
        if (!next && !error_is(*error, ERROR_INVALID)) {
            g_clear_pointer(result, json_decref);
            return;
        }
        if (!next)
            g_clear_error(error);
        json_object_update(*result, next);
    }
}

json_t *watch_proof(Invocation *invocation, const char *operation, int *ret_status, GError **error)
{
    json_t *result = watch_turn(invocation, operation, ret_status, error);
    settle_questions(invocation, &result, ret_status, error);
    const json_t *check = json_object_get(result, "check");
    if (!result || *ret_status > EXIT_FAILURE)
        return result;
    if (find_question(result))
        *ret_status = EXIT_NEEDS_PERSON;
    else if (json_is_object(check)) /* One that somebody else has stopped is inconclusive. */
        *ret_status = MAX(*ret_status, status_of_check(check));
    else if (json_is_false(json_object_get(json_object_get(result, "report"), "passed")))
        *ret_status = EXIT_FAILURE;
    return result;
}

void explain_question(const Invocation *invocation, const json_t *result)
{
    const json_t *question = find_question(result);
    if (!question)
        return;
    if (!invocation->wants_json)
        print_request(question, 0);
    fflush(stdout);
    print_line(stderr, PLAIN,
               "paddock: the repair is waiting for a person. Reply with `paddock answer %s TEXT`.",
               field(json_object_get(result, "workspace"), "workspace_name"));
}
