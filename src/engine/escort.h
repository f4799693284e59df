/* The terms on which one call reaches git remotes. The operator goes to their own remotes as
 * themselves. Any other journey is confined: HTTP or HTTPS, to public and internal hosts, with a
 * token of the caller's and nothing of the machine's. */
#pragma once

#include "engine/engine.h"
#include "repo/remote.h"

typedef struct Escort Escort;

/* `is_by_team` says that the remote, and so its submodules, were not the operator's choice. */
Escort *escort_new(Engine *engine, const Caller *caller, bool is_by_team, GError **error);
void escort_free(Escort *escort);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Escort, escort_free)

/* Takes `url`. The rest are as in Access. It must not outlast the escort. */
Remote *escort_to(const Escort *escort, Url *url, const char *folder, const char *token,
                  GError **error);
