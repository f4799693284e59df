/* What only the operator may choose. Each of these passes for them, and is otherwise
 * ERROR_FORBIDDEN before anything of the host's has been looked at. */
#pragma once

#include "engine/caller.h"

/* `what` follows "only the server's operator can". */
bool reserved_check(const Caller *caller, const char *what, GError **error);

/* The parameters for a new sandbox. */
bool reserved_check_params(const Caller *caller, const json_t *params, GError **error);
bool reserved_check_limits(const Caller *caller, const Limits *limits, GError **error);

/* Hosts to be allowed. None may cover one that the settings mark as internal, and do not allow. */
bool reserved_check_hosts(const Caller *caller, const json_t *hosts, GError **error);
