#include "engine/push.h"

json_t *draft_push(Workspace *workspace, const Caller *caller, const PushRequest *request,
                   GError **error)
{
    g_abort();
}
