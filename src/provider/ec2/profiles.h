/* ~/.aws/config and ~/.aws/credentials. */
#pragma once

#include "base/json.h"

/* {PROFILE: {KEY: VALUE}} of both, of which the second wins. A missing file has none. */
json_t *profiles_load(const char *const *variables, GError **error);

/* Adds those of one file. In the first, a section is [default] or [profile NAME]. */
bool profiles_parse(json_t *profiles, const char *text, size_t size, bool is_config,
                    GError **error);

/* The name that the variables choose, or NULL for the default. */
const char *profile_chosen(const char *const *variables);
