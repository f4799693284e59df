/* The default hosts, in the named groups of data/presets.list. */
#pragma once

#include "policy/hosts.h"

/* From the `presets` setting to the names that it means. */
char **presets_choose(const char *setting, GError **error);
void presets_add_hosts(const char *const *names, HostRules *rules);
