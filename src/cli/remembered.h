/* Options that config.ini remembers, which count as typed. They are the command line's alone, so a
 * server gets them as it gets any flag. */
#pragma once

#include "cli/command.h"

/* NULL if there is no such option, or if it could not hold for every new workspace. */
const Option *remembered_option(const char *name);

/* The section for the project that the current folder is in. */
char *remembered_project_section(GError **error);

/* {NAME: [VALUE, ...]}, as it holds in `folder`, which may be NULL for no project. */
json_t *remembered_load(const char *settings_file, const char *folder, GError **error);

/* Adds them to what was typed, and spells out those that it added in `used`. */
bool remembered_apply(Invocation *invocation, GString *used, GError **error);
