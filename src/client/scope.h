/* With cgroup v2, a login's own cgroup cannot be subdivided. systemd will delegate a new one to the
 * engine, beneath which it can then limit its sandboxes. */
#pragma once

/* Changes a command line and its variables so that it runs in such a scope, where there can be one.
 */
void scope_wrap(char ***argv, char ***environment);
