/* What a person may do in their team. Each role includes those before it. */
#pragma once

#include "base/error.h"

typedef enum {
    ROLE_VIEWER,
    ROLE_MEMBER,
    ROLE_ADMIN,
    ROLE_OWNER,
    /* The user whom the engine runs as. They own the first team, and nobody can be made one. */
    ROLE_OPERATOR,
} Role;

const char *role_name(Role role);
/* Any but the operator's. */
bool role_parse(const char *name, Role *ret, GError **error);
