/* The mount steps that a sandbox has beside its view of the host's tools. */
#pragma once

#include "provider/native/cgroup.h"

#define GUEST_PROGRAM "paddock-guest"

/* `tools` is that view, encoded, and is NULL with an image. */
void steps_encode(Buffer *out, const MachineSpec *spec, const Buffer *tools);
void steps_encode_cgroup(Buffer *out, const Cgroup *cgroup);
/* Only those for the files that Paddock makes. In place, the machine's accounts stay. */
void steps_encode_files(Buffer *out, const MachineSpec *spec, bool is_in_place);
/* The JailFlags that the settings ask for. */
uint32_t steps_usual_flags(const Settings *settings);
