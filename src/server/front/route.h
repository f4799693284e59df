/* From a request to a row of a table, and to that row's parameters. */
#pragma once

#include "server/front/visit.h"

#define NESTING_MAX 32

/* Sets the visit's operation or its page. */
bool route_find(Visit *visit, GError **error);
/* The methods that the path has, for an Allow header. */
char *route_methods(const char *target);

/* The query, then the body over that, then the path over both. They are not checked yet. */
json_t *route_params(const Visit *visit, GError **error);

/* The query alone, with the types of `params`, which may be NULL. */
json_t *route_query(const char *target, const GPtrArray *params, GError **error);
