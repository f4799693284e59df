/* What model calls and credits come to, for Prometheus. */
#pragma once

#include "account/bank.h"

void spent_print(GString *out, Bank *bank);
