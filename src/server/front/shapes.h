/* The main results, as JSON Schema. */
#pragma once

#include "base/json.h"

/* By name, for the document's components. */
json_t *shapes_describe(void);

/* From a type, which is JSON's own or a shape's name. With "[]" after it, it is a list of those,
 * and with "?" it may be null. Between "|" are the only strings that it can be. */
json_t *shape_schema(const char *type);
