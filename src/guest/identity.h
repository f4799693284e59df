/* Who the guest is among the machine's processes. In a native sandbox it is pid 1. In place
 * (jail/settle.h), it has another real uid than the workload's, as a guard against signals. */
#pragma once

#include <stdbool.h>

/* Whether every process that it can signal is its own to stop or end. */
bool identity_owns_all(void);
void identity_end_all(void);

/* For a child that is to become the workload's. */
void identity_drop_guard(void);
