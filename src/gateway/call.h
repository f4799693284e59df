/* A model call that the engine itself makes. It is held to the budget and metered like any other.
 */
#pragma once

#include "gateway/gate.h"

/* One question with no tools, and the text of its answer. `model` may be NULL for the default of
 * whichever vendor the grant has a key for. It is never tried twice. */
char *model_ask(Grant *grant, const Settings *settings, const char *model, const char *instructions,
                const char *question, const Wait *wait, GError **error);
