#include "api/handlers.h"

json_t *handle_push(const Call *call, GError **error)
{
    g_abort();
}
json_t *handle_sync(const Call *call, GError **error)
{
    g_abort();
}
