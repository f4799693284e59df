/* Copies files and folders between this machine and a workspace's sandbox, as `cp -r` would. What
 * comes out is written only under the name that was asked for, and never through a link. */
#pragma once

#include "client/connection.h"

/* A NULL `workspace` is the current folder's. A relative `inside` counts from where commands start.
 */
bool client_copy_in(const Client *client, const char *source, const char *workspace,
                    const char *inside, GError **error);
bool client_copy_out(const Client *client, const char *workspace, const char *inside,
                     const char *target, GError **error);
