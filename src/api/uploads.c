#include "api/handlers.h"
#include "engine/draft.h"
#include "engine/upload.h"

json_t *handle_upload_send(const Call *call, GError **error)
{
    g_autofree char *folder = call_bytes(call, "folder");
    return upload_receive(call->engine, call->caller, folder,
                          json_get_string(call->params, "format"),
                          json_get_string(call->params, "for_sync"), error);
}

json_t *handle_upload_files(const Call *call, GError **error)
{
    g_autofree char *folder = call_bytes(call, "folder");
    return upload_files(call->engine, call->caller, folder, json_object_get(call->params, "files"),
                        error);
}

json_t *handle_deliver(const Call *call, GError **error)
{
    g_autoptr(Workspace) workspace = call_workspace(call);
    return draft_deliver(workspace, call->caller, call_demand(call), error)
               ? describe_workspace(call, call->row->id, error)
               : NULL;
}
