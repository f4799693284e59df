/* Offers a project's first environment on the terminal, for one keypress. */
#pragma once

#include "client/call.h"

/* `offer` is the metadata of the engine's "environment.offered". Returns false for Ctrl-C. */
bool offer_environment(const Client *client, const json_t *offer);
