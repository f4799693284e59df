/* The NetworkPolicies that Paddock's pods depend on. packaging/kubernetes has the same two. */
#pragma once

#include "provider/kubernetes/cluster.h"

/* Creates those that are missing. ERROR_FORBIDDEN if one has been changed, or if any other policy
 * lets out a pod that is closed and otherwise has these labels. */
bool network_policies_ensure(const Cluster *cluster, const json_t *labels, const Wait *wait,
                             GError **error);

/* A term that it does not know counts as met. */
bool selector_matches(const json_t *selector, const json_t *labels);
