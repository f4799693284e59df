/* Whether a call may be made, and its bill. Three things bound it: its token's allowance, its
 * workspace's budget and its team's credits. It reserves its worst case in all three at once,
 * before it is sent, so calls that run together cannot pass any of them. */
#pragma once

#include "gateway/estimate.h"
#include "gateway/gate.h"
#include "gateway/meter.h"

typedef enum { BOUND_TOKENS, BOUND_BUDGET, BOUND_CREDITS, BOUNDS } Bound;

typedef struct {
    Grant *grant;
    Hold *hold; /* NULL unless the call is under way. */
    Estimate estimate;
    gint64 cap; /* Of each answer. */
    gint64 amounts[BOUNDS];
} Reservation;

/* A call that does not fit waits for those under way, which seldom use all that they reserved. Once
 * it is alone its cap is lowered, in `body`, or else it fails with ERROR_OUT_OF_CREDITS. */
bool allowance_reserve(Grant *grant, const Estimate *estimate, GByteArray *body, const Wait *wait,
                       Reservation *ret, GError **error);

/* Finishes `meter`, and charges what it saw. If that was never started, the call cost nothing. It
 * does nothing the second time. */
void allowance_settle(Reservation *call, Meter *meter);
