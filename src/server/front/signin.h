/* One-time links. Opening one only shows a button, since chat programs and mail scanners open
 * whatever they are sent. */
#pragma once

#include "server/front/visit.h"

bool signin_offer(Visit *visit, GError **error);

/* A browser gets a cookie, and a client that accepts JSON gets a token. */
bool signin_redeem(Visit *visit, GError **error);
