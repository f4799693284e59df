/* Projects, and where each workspace stands against its project's remote. */
#pragma once

#include "store/workspaces.h"

/* The id of the team's project for that folder, which is made if need be. */
char *store_project(Store *store, const char *team_id, const char *folder, GError **error);

/* Also true if that cannot be told. */
bool store_project_is_used(Store *store, const char *project_id);
