/* Starting `paddockd`, which outlives the call that has started it. */
#pragma once

#include "client/connection.h"

/* As the engine, with `log` for its output, and returns once it listens. `state` is its folder.
 * With `in_scope`, it gets a scope of systemd's where there can be one (client/scope.h). */
bool client_spawn_engine(const Client *client, int state, int log, bool in_scope, GError **error);

/* Starts `paddockd` with those arguments and `errors` as its stderr, and returns the socket that it
 * has as descriptor 3. It detaches itself, and `*ret_group` is for client_reap(). */
int client_spawn(const Client *client, const char *const *arguments, int errors, pid_t *ret_group,
                 GError **error);
/* A container's first process inherits orphans. There, this waits for what such a start has left to
 * end. Anywhere else, and for a group of 0, it returns at once. */
void client_reap(pid_t group);
