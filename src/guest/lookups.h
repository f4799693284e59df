/* The sandbox's resolver. It asks the engine about each name, and nobody else. */
#pragma once

#include "guest/network.h"
#include "wire/link.h"

bool lookups_serve(Loop *loop, Link *link, NetworkMode mode);
