#include "cli/actions.h"

#include "client/call.h"

static const Action *choose(const Invocation *invocation, const Action *actions, GError **error)
{
    const GPtrArray *words = invocation->arguments;
    const char *word = words->len ? words->pdata[0] : "";
    g_autoptr(GString) names = g_string_new(NULL);
    for (const Action *action = actions; action->name; action++) {
        if (g_str_equal(action->name, word))
            return action;
        if (*action->name)
            g_string_append_printf(names, "%s%s",
                                   !names->len      ? ""
                                   : action[1].name ? ", "
                                                    : " or ",
                                   action->name);
    }
    fail(error, ERROR_INVALID, "%s takes %s, not \"%s\"", invocation->command->name, names->str,
         word);
    return NULL;
}

static bool take_arguments(Invocation *invocation, const Action *action, GError **error)
{
    const GPtrArray *words = invocation->arguments;
    guint count = MAX(words->len, 1) - 1;
    if (count < action->least || count > G_N_ELEMENTS(action->arguments) ||
        (count && !action->arguments[count - 1]))
        return fail(error, ERROR_INVALID, "usage: paddock %s %s", invocation->command->name,
                    action->usage);
    for (guint i = 0; i < count; i++)
        if (!invocation_set_text(invocation, action->arguments[i], words->pdata[i + 1], error))
            return false;
    return true;
}

int actions_run(Invocation *invocation, const Action *actions, GError **error)
{
    const Action *action = choose(invocation, actions, error);
    if (!action || !take_arguments(invocation, action, error))
        return EXIT_FAILURE;
    g_autoptr(json_t) result =
        client_call(invocation->client, action->operation, invocation->params, NULL, error);
    invocation_print(invocation, result, action->print);
    return result ? EXIT_SUCCESS : EXIT_FAILURE;
}
