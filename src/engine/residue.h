/* Makes what a setup has left fit to lie under any tree that has the same key. */
#pragma once

#include "base/error.h"
#include "repo/trees.h"

/* Takes out of `files`, which no sandbox uses any more, the project's .git, its `given` files, and
 * all that is no file, link or folder.
 *
 * With `is_partial` the setup saw only some of the tree. The rest may then be older than what the
 * setup built, and make or cargo would take that for up to date. So all of it is made older. */
bool residue_settle(const char *files, Listing *given, bool is_partial, GError **error);
