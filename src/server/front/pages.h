/* What the server has beside the operations. */
#pragma once

#include "server/front/visit.h"

/* Ends in a NULL path. */
extern const Page pages[];

/* A small page of HTML. `body` is markup, and must have been escaped. `headers` may be NULL. */
void page_respond(Visit *visit, unsigned status, Headers *headers, const char *title,
                  const char *body);
