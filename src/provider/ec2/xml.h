/* AWS's XML, as JSON. */
#pragma once

#include "base/json.h"

/* What the root holds. An element of <item>s is an array, one of other elements an object, and any
 * other a string. NULL unless the text is well-formed and has no DTD, so no entities. */
json_t *xml_to_json(const char *text, size_t size);
