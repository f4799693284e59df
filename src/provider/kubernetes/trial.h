/* Every cluster accepts a NetworkPolicy, and only some enforce one. So a pod must be seen to reach
 * a witness of Paddock's own, and to stop reaching it once it is labelled as closed. */
#pragma once

#include "provider/kubernetes/cluster.h"

/* Whether this place has passed since the engine started. */
bool trial_is_passed(const Cluster *cluster);

/* Closes a pod that was born for a trial. It holds one unless the outcome is known. */
bool trial_close(Cluster *cluster, const Record *record, const Order *order, const Wait *wait,
                 GError **error);
