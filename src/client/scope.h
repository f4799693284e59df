/* With cgroup v2, a login's own cgroup cannot be subdivided. systemd will delegate a new one to the
 * engine, beneath which it can then limit its sandboxes. */
#pragma once

#include <stdbool.h>

/* Changes a command line and its variables so that it runs in such a scope. Returns false where
 * there can be none. */
bool scope_wrap(char ***argv, char ***environment);

/* A user's scopes are stopped once none of their logins has a process left. This leaves one in
 * ours until the engine of that folder ends, so that the engine lasts wherever tmux would. */
void scope_hold_login(int state);
