/* Paddock's own sandbox: Linux namespaces over the host's tools, with no need of root. */
#pragma once

#include "provider/provider.h"

extern const Provider native_provider;
