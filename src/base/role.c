#include "base/role.h"

static const char *const names[] = {"viewer", "member", "admin", "owner", "operator"};

const char *role_name(Role role)
{
    return names[role];
}

bool role_parse(const char *name, Role *ret, GError **error)
{
    for (Role role = ROLE_VIEWER; role <= ROLE_OWNER; role++)
        if (g_strcmp0(name, names[role]) == 0) {
            *ret = role;
            return true;
        }
    return fail(error, ERROR_INVALID, "\"role\" must be viewer, member, admin or owner");
}
