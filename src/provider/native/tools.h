/* Makes the programs on a caller's PATH work inside, wherever they are installed, while showing
 * as little else as will do. docs/sandbox.md gives the rules. */
#pragma once

#include "provider/provider.h"

typedef struct {
    Buffer steps; /* The whole view, system included, encoded for JAIL_BUILD. */
    char **variables;
    GHashTable *home_files;
    GHashTable *consulted;
} Tools;

/* Reading every folder on PATH takes longer than starting a sandbox, so the answer is kept until
 * one of them changes. */
Tools *tools_get(const MachineSpec *spec);

void tools_unref(Tools *tools);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tools, tools_unref)
