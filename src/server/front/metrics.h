/* /metrics, for Prometheus: the engine as it stands, and the counts that meters.h keeps. */
#pragma once

#include "server/front/visit.h"

bool metrics_serve(Visit *visit, GError **error);
