#include "base/string_sets.h"
#include "cli/invocation.h"
#include "cli/terminal.h"
#include "cli/verdict.h"
#include "cli/watch.h"
#include "client/call.h"

static void print_environment(const json_t *result)
{
    const char *name = field(result, "workspace_name"),
               *id = json_get_string(json_object_get(result, "proposed"), "id");
    print_text(stdout, field(result, "description"));
    if (id)
        print_line(stdout, PLAIN, "To approve exactly that: paddock env approve %s --id %.12s",
                   name, id);
    else if (!json_is_object(json_object_get(result, "approved")))
        print_line(stdout, PLAIN, "`paddock env propose %s` suggests one.", name);
}

static const struct {
    const char *name, *operation;
    const char *const *params;
} actions[] = {
    {"show", "environment.get", STRV(NULL)},
    {"propose", "environment.propose", STRV("agent")},
    {"approve", "environment.approve", STRV("id")},
    {"set", "environment.set", STRV("setup", "check", "input", "timeout", "host", "variable")},
};

static int have_agent_propose(Invocation *invocation, GError **error)
{
    int status = EXIT_FAILURE;
    g_autoptr(json_t) result = invocation_take_workspace(invocation, error)
                                   ? watch_turn(invocation, "environment.propose", &status, error)
                                   : NULL;
    invocation_print(invocation, result, print_environment);
    if (status == EXIT_SUCCESS && !*error && !json_is_object(json_object_get(result, "proposed")))
        fail(error, ERROR_FAILED, "the agent proposed nothing new");
    return status;
}

int run_env(Invocation *invocation, GError **error)
{
    const char *word = g_ptr_array_remove_index(invocation->arguments, 0), *param;
    size_t i = 0;
    while (i < G_N_ELEMENTS(actions) && !g_str_equal(actions[i].name, word))
        i++;
    if (i == G_N_ELEMENTS(actions))
        return fail(error, ERROR_INVALID, "env takes show, propose, set or approve, not \"%s\"",
                    word);
    const json_t *value;
    json_object_foreach (invocation->params, param, value) {
        if (!g_strv_contains(actions[i].params, param))
            return fail(error, ERROR_INVALID, "env %s has no option --%s", word, param);
    }
    if (g_str_equal(word, "set") && !json_object_get(invocation->params, "check"))
        return fail(error, ERROR_INVALID, "env set needs at least one --check COMMAND");
    return json_get_flag(invocation->params, "agent")
               ? have_agent_propose(invocation, error)
               : invocation_report(invocation, actions[i].operation, print_environment, error);
}

int run_verify(Invocation *invocation, GError **error)
{
    if (!invocation_take_workspace(invocation, error))
        return EXIT_FAILURE;
    invocation->hides_events = invocation->wants_json;
    int status;
    g_autoptr(json_t) result = watch_proof(invocation, "check.run", &status, error);
    const json_t *check = json_object_get(result, "check");
    if (json_is_object(check))
        invocation_print(invocation, check, print_check);
    explain_question(invocation, result);
    return status;
}

int run_receipt(Invocation *invocation, GError **error)
{
    g_autoptr(json_t) result =
        invocation_take_workspace(invocation, error)
            ? client_call(invocation->client, "check.get", invocation->params, NULL, error)
            : NULL;
    if (result && invocation->wants_json)
        print_json(json_object_get(result, "check"));
    else
        print_text(stdout, json_get_string(result, "markdown"));
    return EXIT_SUCCESS;
}
