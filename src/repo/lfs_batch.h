/* LFS's batch API, for a remote that is confined. Its server chooses the addresses of the objects,
 * and git-lfs would go round the proxy for any on loopback. */
#pragma once

#include "repo/remote.h"

/* Each of `objects` is {oid, size}. One that the server lacks is passed over, and fails the call at
 * its end. */
bool lfs_batch_download(const Remote *remote, const json_t *objects, const char *store,
                        const char *scratch, GError **error);
bool lfs_batch_upload(const Remote *remote, const json_t *objects, const char *store,
                      GError **error);
