#include "cli/preview.h"

#include <signal.h>
#include <unistd.h>

#include "base/string_sets.h"
#include "cli/invocation.h"
#include "cli/signals.h"
#include "cli/terminal.h"
#include "cli/watch.h"
#include "client/call.h"
#include "client/forward.h"

static void print_terms(FILE *out, const json_t *preview)
{
    print_line(out, DIM,
               "The link works once. The preview ends at %.5s UTC, or with `paddock "
               "preview %s --stop`.",
               time_of_day(field(preview, "expires_at")), field(preview, "workspace_name"));
}

void preview_offer_link(const Invocation *invocation, const json_t *ready)
{
    if (invocation->wants_json || invocation->command->run == run_preview)
        return;
    g_autoptr(json_t) params = json_pack("{ss}", "workspace", field(ready, "workspace_id"));
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) own = client_call(invocation->client, "preview.link", params, NULL, &error);
    if (own && json_has_string(own, "preview_id", field(ready, "preview_id"))) {
        print_line(stdout, BOLD, "Open preview: %s", field(own, "link"));
        print_terms(stdout, own);
    } else if (error_is(error, ERROR_CONFLICT)) {
        print_line(stdout, YELLOW, "No link: %s.", error->message);
    }
    fflush(stdout);
}

static void print_link(const json_t *preview)
{
    if (!json_get_string(preview, "link")) {
        print_line(stderr, YELLOW, "The app is running, but %s.", field(preview, "link_error"));
        return;
    }
    print_line(stdout, PLAIN, "%s", field(preview, "link"));
    fflush(stdout);
    print_terms(stderr, preview);
}

/* The story goes to stderr, so that a script gets the link alone. */
static json_t *start(Invocation *invocation, int *ret_status, GError **error)
{
    invocation_take_program(invocation);
    invocation->hides_events = invocation->wants_json;
    int saved = dup(STDOUT_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    json_t *result = watch_turn(invocation, "preview.start", ret_status, error);
    fflush(stdout);
    dup2(saved, STDOUT_FILENO);
    close(saved);
    return result;
}

static bool take_local_port(Invocation *invocation, guint16 *ret, GError **error)
{
    GPtrArray *arguments = invocation->arguments;
    const char *last = arguments->len ? arguments->pdata[arguments->len - 1] : "x";
    guint64 port;
    if (arguments->len < 2 && last[strspn(last, G_CSET_DIGITS)])
        return true;
    if (!g_ascii_string_to_unsigned(last, 10, 1, G_MAXUINT16, &port, NULL))
        return fail(error, ERROR_INVALID, "--forward takes a port up to %d, not \"%s\"",
                    G_MAXUINT16, last);
    g_ptr_array_remove_index(arguments, arguments->len - 1);
    *ret = (guint16)port;
    return true;
}

static json_t *find_or_start(Invocation *invocation, int *ret_status, GError **error)
{
    bool asks_anew = *invocation->program || json_object_get(invocation->params, "port") ||
                     json_object_get(invocation->params, "live");
    g_autoptr(json_t) running =
        asks_anew ? NULL
                  : client_call(invocation->client, "preview.get", invocation->params, NULL, NULL);
    return json_has_string(running, "state", "ready") ? g_steal_pointer(&running)
                                                      : start(invocation, ret_status, error);
}

/* The app's own port suits whatever it has written into its pages. */
static int listen_like(const json_t *preview, guint16 *ret_port, GError **error)
{
    *ret_port = (guint16)json_get_integer(preview, "port");
    int listener = forward_listen(ret_port, NULL);
    if (listener >= 0)
        return listener;
    *ret_port = 0;
    return forward_listen(ret_port, error);
}

static int serve_locally(const Invocation *invocation, json_t *preview, int listener, guint16 port,
                         GError **error)
{
    json_object_del(preview, "link");
    json_object_set_new(preview, "url", json_sprintf("http://localhost:%u/", port));
    if (invocation->wants_json)
        print_json(preview);
    else
        print_line(stdout, PLAIN, "%s", field(preview, "url"));
    fflush(stdout);
    print_line(stderr, PLAIN, "That leads to the preview of draft %.12s, until Ctrl-C.",
               field(preview, "tree"));
    signal(SIGPIPE, SIG_IGN);
    signals_release();
    g_autoptr(json_t) ending = forward_serve(invocation->client, listener, preview, error);
    if (ending) {
        print_text(stderr, field(ending, "text"));
        fputc('\n', stderr);
    }
    return EXIT_SUCCESS;
}

static int forward(Invocation *invocation, GError **error)
{
    guint16 port = 0;
    int listener = -1, status = EXIT_FAILURE;
    if (!take_local_port(invocation, &port, error) ||
        !invocation_take_workspace(invocation, error) ||
        (port && (listener = forward_listen(&port, error)) < 0))
        return status;
    g_autoptr(json_t) preview = find_or_start(invocation, &status, error);
    if (preview && !port)
        listener = listen_like(preview, &port, error);
    return preview && listener >= 0 ? serve_locally(invocation, preview, listener, port, error)
                                    : status;
}

static void print_stopped(const json_t *preview)
{
    print_line(stdout, PLAIN, "Stopped the preview of %s.", field(preview, "workspace_name"));
}

static void print_output(const json_t *preview)
{
    print_text(stdout, field(preview, "output"));
}

static void print_list(const json_t *previews)
{
    for (size_t i = 0; i < json_array_size(previews); i++) {
        const json_t *each = json_array_get(previews, i);
        print_line(stdout, PLAIN, "%-24s %-12s %-9s %s", field(each, "workspace_name"),
                   field(each, "user"), field(each, "state"), field(each, "command"));
    }
    if (!json_array_size(previews))
        puts("No preview is running.");
}

static const struct {
    const char *flag, *operation;
    ResultPrinter *print;
    const char *const *params;
} actions[] = {
    {"stop", "preview.stop", print_stopped, STRV("user")},
    {"link", "preview.link", print_link, STRV(NULL)},
    {"output", "preview.get", print_output, STRV(NULL)},
    {"list", "preview.list", print_list, STRV(NULL)},
};

static bool check_alone(const Invocation *invocation, size_t action, GError **error)
{
    const char *flag = actions[action].flag, *param;
    const json_t *value;
    json_object_foreach (invocation->params, param, value) {
        if (!g_strv_contains(actions[action].params, param))
            return fail(error, ERROR_INVALID, "--%s cannot go with --%s", param, flag);
    }
    if (g_str_equal(flag, "list") && invocation->arguments->len)
        return fail(error, ERROR_INVALID, "--list is for all workspaces, and takes none");
    return !*invocation->program || fail(error, ERROR_INVALID, "--%s takes no command", flag);
}

int run_preview(Invocation *invocation, GError **error)
{
    json_t *params = invocation->params;
    if (invocation->arguments->len > 1 && !json_object_get(params, "forward"))
        return fail(error, ERROR_INVALID,
                    "put -- before the command, as in `paddock preview -- npm start`");
    for (size_t i = 0; i < G_N_ELEMENTS(actions); i++)
        if (json_object_del(params, actions[i].flag) == 0)
            return check_alone(invocation, i, error)
                       ? invocation_report(invocation, actions[i].operation, actions[i].print,
                                           error)
                       : EXIT_USAGE;
    if (json_object_get(params, "user"))
        return fail(error, ERROR_INVALID, "--user goes with --stop");
    if (json_object_del(params, "forward") == 0)
        return forward(invocation, error);
    int status = EXIT_FAILURE;
    g_autoptr(json_t) result =
        invocation_take_workspace(invocation, error) ? start(invocation, &status, error) : NULL;
    invocation_print(invocation, result, print_link);
    return status;
}
