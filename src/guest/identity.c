#include "guest/identity.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static bool is_guarded(void)
{
    return getuid() != geteuid();
}

bool identity_owns_all(void)
{
    return getpid() == 1 || is_guarded();
}

void identity_end_all(void)
{
    if (identity_owns_all())
        kill(-1, SIGKILL);
}

void identity_drop_guard(void)
{
    if (is_guarded() && setresuid(geteuid(), geteuid(), geteuid()) < 0)
        abort();
}
