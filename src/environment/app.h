/* How a project's app is started, by what its files say. docs/previews.md has the table. */
#pragma once

#include "environment/proposal.h"

/* {command, reason, setup}, where `setup` lists the commands that install what it needs. All are
 * for `sh -ec`, in the folder of `files`. It is ERROR_NOT_FOUND if nothing suggests one. */
json_t *app_detect(const ProjectFiles *files, GError **error);
