#include "cli/options.h"

int run_push(Invocation *invocation, GError **error)
{
    g_abort();
}
int run_sync(Invocation *invocation, GError **error)
{
    g_abort();
}
