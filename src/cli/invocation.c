#include "cli/invocation.h"

#include "cli/summary.h"
#include "client/call.h"

bool invocation_set_text(Invocation *invocation, const char *param, const char *text,
                         GError **error)
{
    return json_object_set_new(invocation->params, param, json_string(text)) == 0 ||
           fail(error, ERROR_INVALID, "the %s is not valid UTF-8", param);
}

bool invocation_take_workspace(Invocation *invocation, GError **error)
{
    return !invocation->arguments->len ||
           invocation_set_text(invocation, "workspace",
                               g_ptr_array_remove_index(invocation->arguments, 0), error);
}

void invocation_take_program(Invocation *invocation)
{
    if (*invocation->program)
        json_object_set_new(invocation->params, "argv",
                            json_bytes_list((const char *const *)invocation->program));
}

void invocation_print(const Invocation *invocation, const json_t *result, ResultPrinter *print)
{
    if (result)
        (invocation->wants_json ? print_json : print)(result);
}

int invocation_report(Invocation *invocation, const char *operation, ResultPrinter *print,
                      GError **error)
{
    if (!invocation_take_workspace(invocation, error))
        return EXIT_FAILURE;
    g_autoptr(json_t) result = client_call(invocation->client, operation, invocation->params,
                                           &(CallHooks){.on_event = print_if_delayed}, error);
    invocation_print(invocation, result, print);
    return result ? EXIT_SUCCESS : EXIT_FAILURE;
}
