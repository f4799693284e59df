/* The command line's way in: any operation, in the frames of the socket, over a WebSocket. */
#pragma once

#include "server/front/visit.h"

bool calls_serve(Visit *visit, GError **error);
