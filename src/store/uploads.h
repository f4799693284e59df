/* Projects whose folder is on somebody's own machine. */
#pragma once

#include "store/store.h"

/* The id of that person's project for that folder, which is added if need be. */
char *store_uploaded_project(Store *store, const char *team_id, const char *person_id,
                             const char *folder, GError **error);
