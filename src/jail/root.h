/* The sandbox's file system. All of it is mounted before any code of the sandbox's runs. */
#pragma once

#include "jail/plan.h"

/* Folders on the host. Those that the plan has no use for are -1. */
typedef struct {
    int files, work, lower, lowest, tmp;
    int image, image_prepared, image_changes, image_work;
} Sources;

/* Opens everything that the plan names on the host. */
Sources root_open_sources(Plan *plan);
void root_build(Plan *plan, const Sources *sources);
/* Afterwards none of the host's mounts is reachable. */
void root_enter(void);
