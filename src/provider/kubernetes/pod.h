/* A pod's life, by its name. */
#pragma once

#include "provider/kubernetes/cluster.h"

/* Only `wait`'s deadline can end it. */
bool pod_create(const Cluster *cluster, const json_t *spec, const Wait *wait, GError **error);
/* ERROR_NOT_FOUND if there is none. */
json_t *pod_get(const Cluster *cluster, const char *name, const Wait *wait, GError **error);
/* Returns it once it runs. What holds it up is told, and is the error if that lasts. */
json_t *pod_await(const Cluster *cluster, const char *name, const Progress *progress,
                  const Wait *wait, GError **error);
bool pod_label(const Cluster *cluster, const char *name, const char *key, const char *value,
               const Wait *wait, GError **error);
Duct *pod_run(const Cluster *cluster, const char *name, const char *script, const Wait *wait,
              GError **error);
bool pod_delete(const Cluster *cluster, const char *name, const Wait *wait, GError **error);

/* Why it will never run again, or NULL. */
char *pod_ending(const json_t *pod);
