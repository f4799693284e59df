/* Asking again for the same branch of the same remote gives the same workspace. */
#pragma once

#include "engine/origin.h"

/* Held from looking for a workspace until it has been made, so that two who ask at once get one. */
typedef struct PoolClaim PoolClaim;

/* `*ret` is NULL for a request that cannot be pooled. */
bool pool_claim(const Caller *caller, const OriginOptions *options, PoolClaim **ret,
                GError **error);
void pool_release(PoolClaim *claim);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PoolClaim, pool_release)

/* `*ret` is the caller's own workspace for that, or NULL. It is ERROR_CONFLICT if the request names
 * something that the workspace does not have. */
bool pool_find(Engine *engine, const Caller *caller, const OriginOptions *options,
               const PoolClaim *claim, WorkspaceRow **ret, GError **error);
