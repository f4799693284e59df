#include <fcntl.h>
#include <unistd.h>

#include "cli/exec.h"
#include "cli/input.h"
#include "cli/invocation.h"
#include "cli/options.h"
#include "cli/requests.h"
#include "cli/summary.h"
#include "cli/verdict.h"
#include "cli/watch.h"
#include "client/tty.h"

/* The engine has the real limit. This only keeps an endless stdin from filling memory. */
#define STDIN_MAX ((size_t)16 << 20)

#define STOPPED "Stopped. The work so far is kept."

/* Leaves the other screen, and turns off the mouse, focus and paste reports and the extended keys.
 * The first code makes that harmless to a terminal that was not on the other screen. */
#define TERMINAL_AS_AT_FIRST                                                                       \
    "\033[?1049h\033[<u\033[?1049l\033[<u\033[>4;0m\033[?1000;1002;1003;1004;1006;2004;2026l"      \
    "\033[?25h\033[0m"

/* The message has used stdin up, and the agent may still have something to ask. */
static void return_to_keyboard(void)
{
    int keyboard = isatty(STDOUT_FILENO) ? open("/dev/tty", O_RDONLY | O_CLOEXEC) : -1;
    if (keyboard < 0)
        return;
    dup2(keyboard, STDIN_FILENO);
    close(keyboard);
}

static GString *read_message(void)
{
    GString *text = input_read_all(stdin, STDIN_MAX);
    /* Half a character at the cut would hide that the trouble is its size. */
    const char *last = g_utf8_find_prev_char(text->str, text->str + text->len);
    if (text->len > STDIN_MAX && last)
        g_string_truncate(text, (gsize)(last - text->str));
    return_to_keyboard();
    return text;
}

static bool set_prompt(Invocation *invocation, GError **error)
{
    const char *given = invocation->arguments->pdata[0];
    g_autoptr(GString) text = g_str_equal(given, "-") ? read_message() : g_string_new(given);
    if (!g_utf8_validate_len(text->str, text->len, NULL))
        return fail(error, ERROR_INVALID, "the message is not UTF-8 text");
    return invocation_set_text(invocation, "prompt", text->str, error);
}

static bool check_options(const json_t *params, GError **error)
{
    bool goes_on = json_object_get(params, "workspace");
    if (!goes_on && (json_object_get(params, "new_session") || json_object_get(params, "session")))
        return fail(error, ERROR_INVALID, "--%s needs -w, to say in which workspace",
                    json_object_get(params, "session") ? "session" : "new-session");
    const Option *const lists[] = {lasting_options, origin_options, bounds_options};
    for (size_t i = 0; goes_on && i < G_N_ELEMENTS(lists); i++) {
        for (const Option *option = lists[i]; option->name; option++) {
            g_autofree char *param = option_param(option);
            if (json_object_get(params, param))
                return fail(error, ERROR_INVALID,
                            "--%s is for a new workspace, so it cannot go with -w%s", option->name,
                            g_str_equal(param, "allow") ? ". Use `paddock allow`" : "");
        }
    }
    return true;
}

static bool awaits_check(const json_t *status)
{
    return json_is_object(json_object_get(json_object_get(status, "environment"), "approved")) &&
           !json_has_string(status, "check_result", "passed");
}

static void print_next_steps(const json_t *status, bool was_terminal)
{
    const char *name = field(status, "workspace_name");
    print_line(stdout, BOLD, "Next:");
    const json_t *environment = json_object_get(status, "environment");
    const char *proposed = json_get_string(json_object_get(environment, "proposed"), "id");
    bool is_held = awaits_check(status);
    if (proposed)
        print_line(stdout, PLAIN, "  paddock env approve %s --id %.12s", name, proposed);
    if (json_has_string(status, "draft_state", "pending")) {
        print_line(stdout, PLAIN, "  paddock diff %s", name);
        if (is_held)
            print_line(stdout, PLAIN, "  paddock %s %s",
                       json_has_string(status, "check_result", "failed") ? "receipt" : "verify",
                       name);
        if (!is_held && json_get_string(status, "folder"))
            print_line(stdout, PLAIN, "  paddock apply %s", name);
        if (!is_held && json_get_string(status, "remote"))
            print_line(stdout, PLAIN, "  paddock push %s", name);
    }
    print_line(stdout, PLAIN,
               was_terminal ? "  paddock attach -w %s" : "  paddock agent -w %s \"MESSAGE\"", name);
    print_line(stdout, PLAIN, "  paddock %s %s",
               json_get_flag(status, "unkept_turn") ? "keep" : "rm", name);
}

static void print_result(const json_t *result)
{
    const json_t *status = json_object_get(result, "workspace");
    putchar('\n');
    if (json_get_flag(result, "stopped"))
        puts(STOPPED);
    print_draft(status);
    print_left_out(stdout, json_object_get(result, "kept"));
    print_check(json_object_get(status, "check"));
    /* Or the agent's own account would be the last word. */
    if (awaits_check(status) && !json_get_string(status, "check_result") &&
        json_has_string(status, "draft_state", "pending"))
        puts("Check: none yet, so nothing is proved.");
    /* The interactive shell has commands of its own for these. */
    if (!g_getenv(IN_SHELL_VARIABLE))
        print_next_steps(status, json_object_get(result, "detached"));
}

/* Only the agent knows whether it is signed in, and not every one says so clearly. */
static void suggest_signing_in(const json_t *status, GError **error)
{
    if (!*error || !json_get_string(status, "own_login"))
        return;
    g_autoptr(GError) cause = g_steal_pointer(error);
    fail(error, ERROR_FAILED, "%s%s If it is not signed in, do that in `paddock attach -w %s`",
         cause->message, g_str_has_suffix(cause->message, ".") ? "" : ".",
         field(status, "workspace_name"));
}

int run_agent(Invocation *invocation, GError **error)
{
    if (!check_options(invocation->params, error) || !set_prompt(invocation, error))
        return EXIT_FAILURE;
    const char *operation =
        json_object_get(invocation->params, "workspace") ? "turn.start" : "task";
    int status;
    json_object_set_new(invocation->params, "offer", json_boolean(can_ask(invocation)));
    g_autoptr(json_t) result = watch_proof(invocation, operation, &status, error);
    /* What /env and /test have to say was in the stream. */
    if (result && !invocation->wants_json && !json_is_object(json_object_get(result, "report")))
        print_result(result);
    explain_question(invocation, result);
    suggest_signing_in(json_object_get(result, "workspace"), error);
    return status;
}

/* Now that the terminal is ours again. */
static void follow_check(const Invocation *invocation, json_t *result, GError **error)
{
    Invocation following = *invocation;
    g_autoptr(json_t) params = following.params = json_pack(
        "{ss ss sO}", "workspace", field(json_object_get(result, "workspace"), "workspace_id"),
        "session", field(result, "session_id"), "after", json_object_get(result, "check_after"));
    int status;
    json_object_update_new(result, watch_turn(&following, "turn.follow", &status, error));
}

int run_attach(Invocation *invocation, GError **error)
{
    if (!check_options(invocation->params, error))
        return EXIT_FAILURE;
    if (!tty_is_ours())
        return fail(error, ERROR_INVALID,
                    "attach needs a terminal. `paddock agent` works without one");
    const char *operation =
        json_object_get(invocation->params, "workspace") ? "turn.attach" : "task.attach";
    int status;
    g_autoptr(json_t) result = join_program(invocation, operation, &status, error);
    /* It is the engine that knows the agent's modes, and it may have ended before undoing them. */
    if (!result && error_is(*error, ERROR_FAILED))
        fputs(TERMINAL_AS_AT_FIRST, stdout);
    const json_t *remarks = json_object_get(result, "remarks");
    for (size_t i = 0; i < json_array_size(remarks); i++)
        print_line(stdout, YELLOW, "%s", json_string_value(json_array_get(remarks, i)));
    if (json_object_get(result, "check_after"))
        follow_check(invocation, result, error);
    if (json_get_flag(result, "detached"))
        print_line(stdout, PLAIN, "The agent goes on. `paddock attach -w %s` brings it back.",
                   field(json_object_get(result, "workspace"), "workspace_name"));
    else if (result)
        print_result(result);
    if (json_get_string(result, "error") && !*error)
        fail(error, ERROR_FAILED, "%s", field(result, "error"));
    return status;
}

static void print_answer(const json_t *result)
{
    const json_t *status = json_object_get(result, "workspace"),
                 *answer = json_object_get(result, "answer");
    if (!json_get_integer(answer, "remaining"))
        print_line(stdout, PLAIN, "%s `paddock events %s --follow` shows what comes of it.",
                   json_has_string(answer, "behavior", "deny")           ? "Denied."
                   : json_array_size(json_object_get(answer, "answers")) ? "Answered."
                                                                         : "Allowed.",
                   field(status, "workspace_name"));
    print_waiting(status);
}

int run_answer(Invocation *invocation, GError **error)
{
    const char *text =
        g_ptr_array_remove_index(invocation->arguments, invocation->arguments->len - 1);
    if (!invocation_set_text(invocation, "text", text, error) ||
        !invocation_take_workspace(invocation, error))
        return EXIT_USAGE;
    invocation->hides_events = invocation->wants_json;
    int status;
    g_autoptr(json_t) result = watch_proof(invocation, "turn.answer", &status, error);
    bool was_repair = json_object_get(result, "session_id");
    invocation_print(invocation, result, was_repair ? print_result : print_answer);
    explain_question(invocation, result);
    return status;
}

static void print_undone(const json_t *result)
{
    printf("Took back turn %lld.\n",
           json_get_integer(json_object_get(result, "undone"), "turn_number"));
    print_draft(json_object_get(result, "workspace"));
}

int run_undo(Invocation *invocation, GError **error)
{
    return invocation_report(invocation, "turn.undo", print_undone, error);
}

static void print_stop(const json_t *result)
{
    const json_t *status = json_object_get(result, "workspace");
    if (json_get_integer(result, "stopped")) {
        puts(STOPPED);
        print_draft(status);
    } else {
        print_line(stdout, PLAIN, "No agent is at work in %s.", field(status, "workspace_name"));
    }
}

int run_stop(Invocation *invocation, GError **error)
{
    return invocation_report(invocation, "turn.cancel", print_stop, error);
}
