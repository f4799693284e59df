/* Having the porter in a remote machine build the sandbox, in the best way that it can. */
#pragma once

#include "provider/remote/driver.h"

typedef struct {
    const MachineSpec *spec;
    Account *account;
    Record *record;
    const Order *order;
    Machine *machine; /* Its stream leads to the porter. The rest is filled in. */
    const Wait *wait;
} Handover;

/* Sets the record's isolation. A machine keeps to nesting, or to not doing so. */
bool porter_build(const Handover *handover, GError **error);
