/* Tries what Paddock needs, on this machine and for this caller. */
#pragma once

#include "engine/caller.h"
#include "engine/engine.h"

/* [{name, status, detail}], where status is ok, warning or failed. */
json_t *doctor_examine(Engine *engine, const Caller *caller);
