/* Projects, and where each workspace stands against its project's remote. */
#pragma once

#include "store/workspaces.h"

/* The id of the team's project for that folder, which is made if need be. */
char *store_project(Store *store, const char *team_id, const char *folder, GError **error);

/* The same for a remote, by a key that all its spellings share. */
char *store_remote_project(Store *store, const char *team_id, const char *remote_key,
                           GError **error);

/* Whether a workspace has files from its repositories. Also true if that cannot be told. */
bool store_project_is_used(Store *store, const char *project_id);

/* [{id}] of the team's workspaces whose project's folder is a prefix of `path`, oldest first. */
json_t *store_workspaces_around(Store *store, const char *team_id, const char *path,
                                GError **error);

/* `*ret_id` is that person's living workspace with that key, or NULL. */
bool store_find_pooled(Store *store, const char *team_id, const char *person_id,
                       const char *remote_key, const char *pool_key, char **ret_id, GError **error);

/* These are durable. The objects must be on disk already. */
bool store_set_pushed(Store *store, const char *id, const char *commit, const char *tree,
                      GError **error);
/* All that a sync changes, at once: the head, the three trees, the branch's tip, the conflicts. */
bool store_set_base(Store *store, const WorkspaceRow *row, GError **error);
/* All that fetching its remote has shown. */
bool store_set_origin(Store *store, const WorkspaceRow *row, GError **error);
