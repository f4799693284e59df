/* The engine's hold on a running machine: its end of the tether, dialled again whenever that is
 * cut, and the renewal of its lease. Each has a thread, since a provider's calls block. */
#pragma once

#include "provider/remote/driver.h"

typedef struct Mooring Mooring;

/* Begins a new tether, which ends any sandbox that the machine had. `*ret_stream` leads to the
 * porter, and ends if the machine is lost. It borrows the first two. */
Mooring *mooring_new(Account *account, const Record *record, const RemoteSettings *settings,
                     int *ret_stream, const Wait *wait, GError **error);
void mooring_free(Mooring *mooring);

/* Lets go, for a pause. The stream then only stalls, until the second. */
void mooring_slip(Mooring *mooring);
bool mooring_take_up(Mooring *mooring, const Wait *wait, GError **error);
