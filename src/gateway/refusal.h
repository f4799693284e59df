/* The gateway's own errors, in the shape that the vendor's clients expect on that path. */
#pragma once

#include "http/server.h"

/* Clients do not try again after one that `is_final`. */
void refusal_send(HttpRequest *request, unsigned status, const char *message, bool is_final);
