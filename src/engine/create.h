/* Making a workspace. */
#pragma once

#include "engine/provision.h"

typedef struct {
    json_t *left_out;     /* As Capture has it. */
    bool was_pooled;      /* It was there already. */
    Provision *provision; /* From workspace_begin(). It is launched when this is cleared. */
} Creation;

static inline void creation_clear(Creation *creation)
{
    json_decref(creation->left_out);
    if (creation->provision)
        provision_launch(creation->provision);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Creation, creation_clear)

/* Returns it with its sandbox running. A failure leaves nothing behind, unless it was the setup
 * that failed: that workspace stays, to be retried, but not with the parameter `or_nothing`. */
Workspace *workspace_create(Engine *engine, const Caller *caller, const OriginOptions *options,
                            Creation *ret, GError **error);

/* Returns it stored, in STATE_STARTING unless it was pooled. Whatever can be refused without the
 * network has been. `extras` are further choices, as they are stored. */
Workspace *workspace_begin(Engine *engine, const Caller *caller, const OriginOptions *options,
                           const json_t *extras, Creation *ret, GError **error);
