/* The operations table as an OpenAPI 3.1 document. */
#pragma once

#include "base/json.h"

json_t *openapi_describe(const char *url);
