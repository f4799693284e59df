/* What stands for the image where a sandbox has the host's tools. */
#pragma once

#include "engine/caller.h"

/* {NAME: {path, version}} for the usual runtimes, and for each program that `commands` name. The
 * version is a stamp that changes when the program is replaced, or its version manager chooses
 * another. Asking each program would take longer than the rest of a check's start. */
json_t *toolset_describe(const Caller *caller, const json_t *commands);

/* The caller's variables, with a PATH that lacks the virtual environments and node_modules in the
 * project's folder. Those would stand in for whatever a draft's own setup does not install. */
char **toolset_without_installs(const Caller *caller, const char *project);
