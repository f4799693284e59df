/* The mount steps that a sandbox has beside its view of the host's tools. */
#pragma once

#include "provider/native/cgroup.h"

/* `tools` is that view, encoded, and is NULL with an image. */
void steps_encode(Buffer *out, const MachineSpec *spec, const Buffer *tools, const char *guest,
                  const Cgroup *cgroup);
