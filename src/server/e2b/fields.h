/* Reading what an SDK sends. A field that is left out is the same as null. */
#pragma once

#include "api/params.h"
#include "server/e2b/inquiry.h"

/* Checks the types of those in the list, which ends in a NULL name. Others may be there too. */
bool fields_check(const json_t *object, const Param *fields, GError **error);

/* Sets `env` in `params` from an object of strings, which is called `field`. */
bool fields_put_variables(json_t *params, json_t *variables, const char *field, GError **error);

/* As an absolute path. The home folder is where others count from, and what `~` and "" stand for.
 */
json_t *fields_path(const json_t *given);

/* Whether it asks for nothing: null, false, or empty. */
bool fields_is_blank(const json_t *value);
