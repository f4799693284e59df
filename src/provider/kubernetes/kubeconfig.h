/* Which cluster is meant, and as whom: from the files that kubectl reads or, in a pod that has
 * none, from its service account. */
#pragma once

#include "base/json.h"

/* {"cluster": ..., "user": ..., "namespace": ..., "context": NAME}. The first two are as in a
 * kubeconfig, with absolute paths, members of the right types, and none that is empty. A service
 * account has no context. With `context` NULL, it takes the current one. */
json_t *kubeconfig_load(const char *const *variables, const char *context, GError **error);

/* What `section` gives as KEY-data, or else in the file that KEY names. `*ret` is NULL if it has
 * neither. */
bool kubeconfig_read_pem(const json_t *section, const char *key, char **ret, GError **error);
