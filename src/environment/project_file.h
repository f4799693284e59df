/* Reads a .paddock.ini. docs/environments.md has its format. */
#pragma once

#include "environment/environment.h"

/* The members that a file in `folder` gives, for environment_new(). It may give no check. */
json_t *project_file_read(const GString *text, const char *folder, GError **error);
