/* Mounts and mount points. Targets count from the working folder, which is the root to be. An
 * earlier run may have written any part of it, so no link is followed there. Nothing else runs in
 * the sandbox yet, so a path that has been checked stays as it is. */
#pragma once

#include <sys/mount.h>
#include <sys/types.h>

#include "jail/plan.h"

#define READ_ONLY (MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)
#define WRITABLE (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)

int open_folder(int parent, const char *path);
/* A detached copy of what is at `path`, or -1. */
int mount_copy(int folder, const char *path, uint64_t attributes);
/* The same for a person's --mount. */
int mount_share(const Step *step);
/* For the host's root: what the mount's owner has there becomes the sandbox's. */
void mount_lend(int mount, const Plan *plan);
void mount_restrict(int mount, uint64_t attributes, const char *name);

/* Makes a folder, an empty file or a link to `link`, and the folders above it. */
void point_make(const char *target, mode_t type, const char *link, JailStage stage);
void mount_attach(int mount, const char *target, JailStage stage);
/* Inside a person's own folder, where nothing may be made or moved. */
void mount_attach_as_is(int mount, const char *target);
void mount_new(const char *type, const char *target, unsigned long flags, const char *options,
               JailStage stage);
