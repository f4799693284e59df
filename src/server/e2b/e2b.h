/* E2B's two protocols on the server's port: the control API, and that of envd, which at E2B runs in
 * each sandbox. All here translates, and the operations decide. docs/e2b-api.md has what is served.
 */
#pragma once

#include "server/front/visit.h"

/* Returns false if the request is not E2B's. Otherwise it has been answered, or the visit has an
 * inquiry and a page that runs it. */
bool e2b_admit(Visit *visit);
bool e2b_take_piece(Visit *visit, const void *piece, size_t size);
void e2b_finish(Visit *visit);
