/* The builtin agent's Read, Edit and Write. A link is followed inside the sandbox, so its target
 * is what changes, and what is kept. */
#pragma once

#include "engine/builtin_tools.h"

char *builtin_read(const Toolbox *toolbox, const json_t *input, GError **error);
char *builtin_edit(const Toolbox *toolbox, const json_t *input, GError **error);
char *builtin_write(const Toolbox *toolbox, const json_t *input, GError **error);
