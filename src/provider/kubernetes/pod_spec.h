/* What Paddock asks of a pod. */
#pragma once

#include "provider/kubernetes/cluster.h"

#define POD_CONTAINER "sandbox"

/* Its value says which NetworkPolicy has the pod. */
#define LABEL_NETWORK "paddock.network"
#define NETWORK_CLOSED "closed"
#define NETWORK_TRIAL "trial"

/* From "KEY=VALUE, ...", or NULL. Unless it says otherwise, a node must be able to run our guest.
 */
json_t *node_selector_parse(const char *text, GError **error);

/* `record_name` is that of the record that answers for the pod. */
json_t *pod_labels(const Cluster *cluster, const char *record_name, const char *network);
json_t *pod_spec(const Cluster *cluster, const char *name, const json_t *labels,
                 const Order *order);
