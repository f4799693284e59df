/* The web app: one page at all of its addresses, and the files that it loads. */
#pragma once

#include "server/front/visit.h"

bool app_is_built(void);

bool app_serve_page(Visit *visit, GError **error);
bool app_serve_file(Visit *visit, GError **error);
