/* What a call has done to its workspace that must outlast the engine, and that people are told. */
#pragma once

#include "gateway/gate.h"

typedef struct {
    Purse before, after;
} PurseChange;

/* Stores and logs it, if the allowances have grown or the budget has become too small. */
void notices_give(const Gate *gate, const PurseChange *change);
