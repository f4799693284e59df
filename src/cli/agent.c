#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "cli/options.h"
#include "cli/signals.h"
#include "cli/summary.h"
#include "cli/transcript.h"
#include "cli/watch.h"
#include "client/call.h"

/* The engine has the real limit. This only keeps an endless stdin from filling memory. */
#define STDIN_MAX ((size_t)16 << 20)

#define STOPPED "Stopped. The work so far is kept."

typedef struct {
    bool wants_json;
    Transcript transcript;
    int signal; /* That asked for the stop. */
} Watching;

static bool on_event(void *data, const json_t *event, GError **error)
{
    Watching *watching = data;
    if (watching->wants_json)
        print_json(event);
    else
        transcript_print(&watching->transcript, event);
    return true;
}

static int watch_signals(void *data)
{
    /* With SIGPIPE, the reader has gone, and nobody would see what is being spent. */
    return signals_watch((const int[]){SIGINT, SIGTERM, SIGHUP, SIGPIPE, 0});
}

/* A second one ends us at once. The engine still finishes keeping the work. */
static bool on_signal(void *data, ClientCall *call, int fd, GError **error)
{
    Watching *watching = data;
    watching->signal = signals_take(fd);
    client_call_signal(call, watching->signal);
    signals_release();
    return true;
}

static bool set_prompt(Invocation *invocation, GError **error)
{
    const char *given = invocation->arguments->pdata[0];
    g_autoptr(GString) text = g_string_new(g_str_equal(given, "-") ? "" : given);
    char chunk[4096];
    for (size_t got; g_str_equal(given, "-") && text->len < STDIN_MAX &&
                     (got = fread(chunk, 1, sizeof chunk, stdin));)
        g_string_append_len(text, chunk, (gssize)got);
    if (!g_utf8_validate_len(text->str, text->len, NULL))
        return fail(error, ERROR_INVALID, "the message is not UTF-8 text");
    return invocation_set_text(invocation, "prompt", text->str, error);
}

static bool check_options(const json_t *params, GError **error)
{
    bool goes_on = json_object_get(params, "workspace");
    if (!goes_on && json_object_get(params, "new_session"))
        return fail(error, ERROR_INVALID, "--new-session needs -w, to say in which workspace");
    const Option *const lists[] = {(const Option[]){{"name"}, {0}}, origin_options, bounds_options};
    for (size_t i = 0; goes_on && i < G_N_ELEMENTS(lists); i++) {
        for (const Option *option = lists[i]; option->name; option++) {
            g_autofree char *param = g_strdelimit(g_strdup(option->name), "-", '_');
            if (json_object_get(params, param))
                return fail(error, ERROR_INVALID,
                            "--%s is for a new workspace, so it cannot go with -w%s", option->name,
                            g_str_equal(param, "allow") ? ". Use `paddock allow`" : "");
        }
    }
    return true;
}

static void print_next_steps(const json_t *status)
{
    const char *name = field(status, "workspace_name");
    print_styled(stdout, BOLD, "Next:");
    putchar('\n');
    if (json_has_string(status, "draft_state", "pending")) {
        printf("  paddock diff %s\n", name);
        if (json_get_string(status, "folder"))
            printf("  paddock apply %s\n", name);
    }
    printf("  paddock agent -w %s \"MESSAGE\"\n", name);
    printf("  paddock %s %s\n", json_get_flag(status, "unkept_turn") ? "keep" : "rm", name);
}

static void print_result(const json_t *result)
{
    const json_t *status = json_object_get(result, "workspace");
    putchar('\n');
    if (json_get_flag(result, "stopped"))
        puts(STOPPED);
    print_draft(status);
    print_left_out(stdout, json_object_get(result, "kept"));
    print_next_steps(status);
}

json_t *watch_turn(Invocation *invocation, const char *operation, int *ret_status, GError **error)
{
    Watching watching = {.wants_json = invocation->wants_json};
    CallHooks hooks = {.on_event = on_event,
                       .watch = watch_signals,
                       .on_readable = on_signal,
                       .on_slow = print_preparing,
                       .data = &watching};
    json_t *result = client_call(invocation->client, operation, invocation->params, &hooks, error);
    transcript_finish(&watching.transcript);
    if (json_get_string(result, "error"))
        fail(error, ERROR_FAILED, "%s", field(result, "error"));
    if (watching.signal && error_is(*error, ERROR_CANCELLED))
        g_clear_error(error);
    *ret_status = result && !json_get_flag(result, "stopped") ? EXIT_SUCCESS
                  : watching.signal                           ? EXIT_SIGNALLED + watching.signal
                                                              : EXIT_FAILURE;
    return result;
}

int run_agent(Invocation *invocation, GError **error)
{
    if (!check_options(invocation->params, error) || !set_prompt(invocation, error))
        return EXIT_FAILURE;
    const char *operation =
        json_object_get(invocation->params, "workspace") ? "turn.start" : "task";
    int status;
    g_autoptr(json_t) result = watch_turn(invocation, operation, &status, error);
    if (result && !invocation->wants_json)
        print_result(result);
    return status;
}

static void print_stop(const json_t *result)
{
    const json_t *status = json_object_get(result, "workspace");
    if (json_get_integer(result, "stopped")) {
        puts(STOPPED);
        print_draft(status);
    } else {
        printf("No agent is at work in %s.\n", field(status, "workspace_name"));
    }
}

int run_stop(Invocation *invocation, GError **error)
{
    return invocation_report(invocation, "turn.cancel", print_stop, error);
}
