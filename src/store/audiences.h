/* Whom a workspace that the operator made is for. It is settled once, by whoever needs it first. */
#pragma once

#include "store/store.h"

typedef enum { AUDIENCE_OPEN, AUDIENCE_OPERATOR, AUDIENCE_TEAM } Audience;

/* Durably makes it `wanted` if it is still open, and says what it is now. */
bool store_settle_audience(Store *store, const char *workspace_id, Audience wanted, Audience *ret,
                           GError **error);
