/* The keeper of an engine that belongs to one program. Being another process, it can clear up after
 * that program however it ends, and after the engine too. client/keeper.h is the program's side. */
#pragma once

#include <stdbool.h>

/* Serves KEEPER_FD until the owner has hung up or died, or `signals` is readable. */
void keeping_serve(const char *folder, const char *settings_file, bool is_temporary, int signals);
