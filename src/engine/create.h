/* Making a workspace. */
#pragma once

#include "engine/origin.h"
#include "engine/workspace.h"

typedef struct {
    json_t *left_out; /* As Capture has it. */
    bool was_pooled;  /* It was there already. */
} Creation;

static inline void creation_clear(Creation *creation)
{
    json_decref(creation->left_out);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Creation, creation_clear)

/* Returns it with its sandbox running. A failure leaves nothing behind, unless it was the setup
 * that failed: that workspace stays, to be retried. */
Workspace *workspace_create(Engine *engine, const Caller *caller, const OriginOptions *options,
                            Creation *ret, GError **error);
