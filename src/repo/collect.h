/* Giving a project's disk back. */
#pragma once

#include "repo/repo.h"

/* Removes the checkouts that no sandbox uses. If nobody else has the project open it also prunes
 * what neither a pin nor the set `commits_in_use` needs, and they then wait until `repo` is freed.
 * Nothing else may be done with `repo` afterwards. */
bool repo_collect(Repo *repo, GHashTable *commits_in_use, const Wait *wait, GError **error);
