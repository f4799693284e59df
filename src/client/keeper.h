/* An engine of a program's own. Another process, the keeper, starts it, and ends it when the
 * program lets go or dies. server/keeping.h is that side. */
#pragma once

#include "client/connection.h"

/* It starts nothing yet. */
Keeper *keeper_new(bool is_temporary);
/* Returns once the engine has ended, and any temporary state is gone. */
void keeper_free(Keeper *keeper);

/* Starts the keeper and its first engine, unless that has been done. */
bool keeper_engage(Keeper *keeper, const Client *client, GError **error);
/* After an engine has ended, for idleness or otherwise. */
bool keeper_start_engine(Keeper *keeper, const Client *client, GError **error);
