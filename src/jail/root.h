/* The sandbox's file system. All of it is mounted before any code of the sandbox's runs, and no
 * mount point lies in a folder that an earlier run could write. */
#pragma once

#include "wire/bytes.h"

typedef struct Root Root;

/* Takes the rest of a JAIL_BUILD request, and opens everything that it names on the host. */
Root *root_open_sources(Reader *request);

/* Afterwards none of the host's mounts is reachable. */
void root_build_and_enter(Root *root);
