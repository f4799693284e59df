/* The changed files that decide what the checks do. A pass proves less if the draft has rewritten
 * its own test, and whoever reads the record should see that it has. */
#pragma once

#include "base/json.h"
#include "repo/git.h"
#include "store/workspaces.h"

#define DECISIVE_NAMED_MAX 200

/* {decisive_files: [{path, status, why}], decisive_count}. What was there before comes first. */
json_t *decisive_find(const Git *git, const WorkspaceRow *row, const json_t *environment,
                      GError **error);
