#include "guest/identity.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
    uid_t real, effective, saved;
} Uids;

static Uids own_uids(void)
{
    Uids uids;
    getresuid(&uids.real, &uids.effective, &uids.saved);
    return uids;
}

static void become(uid_t real, uid_t saved)
{
    Uids uids = own_uids();
    if (uids.saved != uids.effective && setresuid(real, uids.effective, saved) < 0)
        abort();
}

bool identity_owns_all(void)
{
    Uids uids = own_uids();
    return getpid() == 1 || uids.saved != uids.effective;
}

void identity_end_all(void)
{
    if (identity_owns_all())
        kill(-1, SIGKILL);
}

void identity_drop_guard(void)
{
    become(geteuid(), geteuid());
}

void identity_set_guard(bool is_up)
{
    Uids uids = own_uids();
    become(is_up ? uids.saved : uids.effective, uids.saved);
}
