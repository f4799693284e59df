/* From a request to a row of a table, and to that row's parameters. */
#pragma once

#include "server/front/visit.h"

#define NESTING_MAX 32

/* Returns the segments that stand for each {name}, still escaped, or NULL if it does not fit. */
json_t *route_match(const char *pattern, const char *path);

/* Sets the visit's operation or its page. */
bool route_find(Visit *visit, GError **error);
/* The methods that the path has, for an Allow header. */
char *route_methods(const char *target);

/* The query, then the body over that, then the path over both. They are not checked yet. */
json_t *route_params(const Visit *visit, GError **error);

/* The query alone, with the types of `params`, which may be NULL. */
json_t *route_query(const char *target, const GPtrArray *params, GError **error);
/* The members of a body in JSON, which may be empty. */
bool route_add_body(json_t *values, const GByteArray *body, GError **error);
