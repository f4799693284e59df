/* Which provider a new workspace is on, and what that allows. */
#pragma once

#include "engine/engine.h"
#include "store/workspaces.h"

/* As it is stored. `given` may be NULL. */
char *placement_name(const Caller *caller, const char *given);
/* Whether the caller may choose that provider. It is the operator who pays for machines. */
bool placement_is_offered(const Caller *caller, const char *name);
bool placement_check(const Caller *caller, const char *name, GError **error);
/* For a remote provider: refuses what only this machine can do, and notes the image in `choices`.
 * `image` may be NULL. */
bool placement_settle(const Caller *caller, const char *name, const char *image, json_t *choices,
                      GError **error);

ProviderAccess placement_access(const Engine *engine, const Caller *caller);

static inline bool placement_has_host_tools(const WorkspaceRow *row)
{
    return !row->image_id && !provider_is_remote(row->provider);
}
