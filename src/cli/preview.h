/* What other commands show of a preview. */
#pragma once

#include "cli/command.h"

/* Given the details of a "preview.ready" in a turn. The log has no link, so this asks for one. */
void preview_offer_link(const Invocation *invocation, const json_t *ready);
