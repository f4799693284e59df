/* A server's half of an upload, which trusts nothing that it is sent. In this order:
 *
 *   server  The commits that its mirror has, and those at which that history stops.
 *   client  For each history that it lacks, the project's and its submodules': {commit}, where that
 *           history stops, its tags, and a pack.
 *   client  {head, tree, names_more}, and the ids of all that is not committed.
 *   server  Those of them that it lacks.
 *   client  A pack of those, if there are any.
 *   server  With `names_more`, the LFS objects that it lacks.
 *   client  Each of those, or an empty file in its place. */
#pragma once

#include "repo/courier.h"
#include "repo/repo.h"

/* Returns {head, left_out}, where the head may be null. */
json_t *intake_receive(Courier *courier, const Repo *repo, GError **error);
