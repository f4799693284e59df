/* A JAIL_BUILD request, taken apart. Its strings point into the request. */
#pragma once

#include "wire/jail_protocol.h"

typedef struct {
    uint32_t kind;
    const char *source;
    const char *target; /* Less its first slash. */
    int mount;          /* A detached copy of the source, or what hides a folder. */
} Step;

typedef struct {
    uint32_t uid, gid, flags;
    uint64_t shared_memory;
    const char **cgroups;
    const char *folder, *lower, *lowest, *image, *project;
    Step *steps, *steps_end;
} Plan;

void plan_read(Plan *plan, const Frame *request);

static inline bool step_is_share(const Step *step)
{
    return step->kind == MOUNT_SHARE || step->kind == MOUNT_SHARE_WRITABLE;
}
