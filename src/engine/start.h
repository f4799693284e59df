/* How a workspace's working sandbox comes up: its prepared environment, its files, its setup and
 * its services. The workspace's lock must be held. */
#pragma once

#include "engine/workspace.h"

/* In place of any that it has. */
bool start_sandbox_of(Workspace *workspace, const Caller *caller, GError **error);

/* Whether an approval since its sandbox started has changed what that should have. */
bool start_is_outdated(Workspace *workspace);

/* Any other start, which others can wait for or end in the same way. */
typedef bool Starter(Workspace *workspace, const Caller *caller, GError **error);
bool start_in_the_open(Workspace *workspace, const Caller *caller, Starter *how, GError **error);
