/* What a sandbox is given for the sake of the agents that may run in it. */
#pragma once

#include "engine/caller.h"
#include "engine/outfit.h"
#include "engine/workspace.h"
#include "harness/harness.h"
#include "sandbox/sandbox.h"

/* The files that hold each of the caller's agents to `management`. An image has no agent of its
 * own, so it is lent their programs too. */
void agents_outfit(Outfit *outfit, const Caller *caller, const Management *management,
                   bool has_image, bool takes_turns);

/* Copies the operator's own instructions, skills and commands for that agent into the home folder,
 * unless the team can use the workspace.
 * Returns what was left out, as [{path, reason}]. */
json_t *agents_furnish(const Lease *lease, const Harness *harness, const Caller *caller,
                       GError **error);

/* Before `program` is run in a remote sandbox: if it is an agent's, and the image lacks it, the
 * caller's is copied in. */
bool agents_send_program(Box *box, const char *program, const Caller *caller, GError **error);
