/* A front on loopback that has previews and nothing else, for an engine that is not being served.
 */
#pragma once

#include "engine/preview.h"

/* It is open until the preview ends. */
bool porch_open(Preview *preview, guint16 *ret_port, GError **error);
