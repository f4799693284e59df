/* A stream of Chat Completions says what it used only if it is asked to, and its reasoning cannot
 * be seen at all. So the gateway asks, and takes that last chunk out again: it has no choices,
 * which a client that did not ask for it would trip over. */
#pragma once

#include "base/json.h"
#include "http/server.h"

/* All zeros unless it has asked. */
typedef struct {
    GString *unsent;
    size_t ready; /* So many of those bytes are whole lines that may pass. */
} Figures;

/* Only of OpenAI's own models, since other servers may refuse the option. */
bool figures_are_lacking(const json_t *call);
void figures_request(Figures *figures, GByteArray *body);
/* Reads as `read` does, but without that chunk. */
ssize_t figures_read(Figures *figures, HttpBodyReader *read, void *data, char *buffer, size_t size);
void figures_clear(Figures *figures);
