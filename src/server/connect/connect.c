#include "server/connect/connect.h"

#include "api/operations.h"
#include "server/connect/applying.h"
#include "server/connect/known.h"
#include "server/connect/uploading.h"
#include "server/framed.h"
#include "wire/call_protocol.h"

#define REQUEST_TIMEOUT_MS 10000

/* A newer server may have operations that we know nothing of. */
static bool takes_folder(const Operation *operation)
{
    g_autoptr(GPtrArray) params = operation ? operation_params(operation) : NULL;
    return params_find(params, "upload") != NULL;
}

static bool lacks_workspace(const Operation *operation, const json_t *params)
{
    return operation && operation_takes_workspace(operation) &&
           !json_get_string(params, "workspace");
}

/* It has passed the last frame on if it returns NULL with no error. */
static json_t *perform(const Line *line, const char *operation, json_t *params, GError **error)
{
    if (g_str_equal(operation, CONNECT_REDEEM))
        return line_redeem(line, json_get_string(params, "code"), error);
    /* The server hears of no folder but those that it has been sent. */
    const Operation *row = operation_find(operation, NULL);
    g_autofree char *folder = lacks_workspace(row, params) ? known_folder(line) : NULL;
    if (g_str_equal(operation, "draft.apply"))
        return applying_apply(line, params, folder, error);
    if ((!takes_folder(row) || uploading_replace_origin(line, params, error)) &&
        (!g_str_equal(operation, "workspace.sync") ||
         uploading_send_tip(line, params, folder, error)))
        line_pass(line, operation, params, folder, error);
    return NULL;
}

void connect_serve(const char *url, int door)
{
    g_autoptr(GError) error = NULL;
    g_auto(Caller) caller = {0};
    Wait wait = wait_for(REQUEST_TIMEOUT_MS, -1);
    g_autoptr(json_t) request = framed_receive(door, &wait, &error), result = NULL;
    const json_t *about = json_object_get(request, "caller");
    json_t *params = json_object_get(request, "params");
    g_autofree char *state = json_to_bytes(json_object_get(about, "state"));
    const char *operation = json_get_string(request, "operation");
    framed_attach(&caller, door);
    if (request && (!operation || !state || !json_is_object(params)))
        fail(&error, ERROR_INVALID, "a call needs an operation, and a JSON object of parameters");
    else if (request && framed_read_whereabouts(&caller, about, &error))
        result = perform(&(Line){&caller, url, json_get_string(about, "token"), state}, operation,
                         params, &error);
    framed_reply(NULL, door, result, error);
}
