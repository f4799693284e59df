/* An environment's setup, run once for each key in a build sandbox. The sandbox gets nothing that
 * is not in the key: no other file, no mount, no included file and no model. */
#pragma once

#include "engine/box.h"

typedef struct {
    Engine *engine;
    const Caller *caller;
    const WorkspaceRow *row; /* It is for this draft. */
    const Repo *repo;
    const json_t *environment;
    bool is_cold;  /* Whatever was built before is passed over. */
    json_t *steps; /* Gets the result of each command that ran for it. May be NULL. */
} Preparation;

/* `*ret` is NULL if the environment has no setup. */
bool prepare_layer(const Preparation *preparation, Layer **ret, GError **error);

/* Whether it came from the same commands, though perhaps from other files. */
bool prepare_made(const Layer *layer, const json_t *environment);
