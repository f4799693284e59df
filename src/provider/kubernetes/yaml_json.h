/* YAML as kubectl reads it, which includes JSON. */
#pragma once

#include "base/json.h"

/* The first document, or null if there is none. A mistake names its line and quotes nothing, since
 * the text may hold secrets. */
json_t *yaml_to_json(const char *text, size_t size, GError **error);
