/* The functions of paddock.h. Its opaque types are ours under other names. */
#include <dlfcn.h>
#include <paddock.h>

#include "base/files.h"
#include "client/call.h"

typedef struct {
    paddock_event_handler *handler;
    void *data;
} Listener;

static bool pass_event(void *data, const json_t *event, GError **error)
{
    const Listener *listener = data;
    g_autofree char *text = json_to_line(event);
    return listener->handler(text, listener->data) == 0 ||
           fail(error, ERROR_CANCELLED, "the event handler ended the call");
}

const char *paddock_version(void)
{
    return PADDOCK_VERSION;
}

paddock_client *paddock_client_new(const char *state_folder)
{
    /* From where this library is, so that an installation can be moved. */
    Dl_info self = {.dli_fname = ""};
    dladdr((void *)pass_event, &self);
    g_autofree char *library = path_real(self.dli_fname);
    g_autofree char *folder = g_path_get_dirname(library ? library : "");
    g_autofree char *programs = g_canonicalize_filename(PROGRAMS_FROM_LIBRARY, folder);
    return (paddock_client *)client_new(state_folder, programs);
}

void paddock_client_free(paddock_client *client)
{
    client_free((Client *)client);
}

char *paddock_call(paddock_client *client, const char *operation, const char *params,
                   paddock_event_handler *on_event, void *data, paddock_error **error)
{
    GError *cause = NULL;
    json_error_t mistake;
    g_autoptr(json_t) parsed = json_loads(params ? params : "{}", 0, &mistake);
    CallHooks hooks = {.on_event = on_event ? pass_event : NULL,
                       .data = &(Listener){on_event, data}};
    g_autoptr(json_t) result =
        parsed ? client_call((Client *)client, operation, parsed, &hooks, &cause) : NULL;
    if (result)
        return json_to_line(result);
    if (!parsed)
        fail(&cause, ERROR_INVALID, "the parameters are not JSON: %s", mistake.text);
    if (error)
        *error = (paddock_error *)g_steal_pointer(&cause);
    g_clear_error(&cause);
    return NULL;
}

const char *paddock_error_code(const paddock_error *error)
{
    return error_code_name((const GError *)error);
}

const char *paddock_error_message(const paddock_error *error)
{
    return ((const GError *)error)->message;
}

void paddock_error_free(paddock_error *error)
{
    if (error)
        g_error_free((GError *)error);
}
