/* Previews, which are told from the server's own requests by their Host alone. No route of
 * Paddock's can be reached on such a host, and no token counts there. */
#pragma once

#include "server/front/visit.h"

/* Returns false if the request is not for a preview. Otherwise it has been answered, or the visit
 * has a proxy and a page that runs it. */
bool previews_admit(Visit *visit);
bool previews_take_piece(Visit *visit, const void *piece, size_t size);

/* The page on the server's own origin to which a link leads. */
bool previews_open_link(Visit *visit, GError **error);
