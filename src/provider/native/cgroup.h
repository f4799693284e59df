/* A sandbox's cgroups, of version 2 or 1. They are made beneath the engine's own and nowhere else,
 * so whatever limits the engine limits its sandboxes too. */
#pragma once

#include "provider/provider.h"

typedef enum { CONTROL_CPUS, CONTROL_MEMORY, CONTROL_PROCESSES, CONTROLS } Control;

typedef struct {
    char *folders[CONTROLS]; /* NULL where there is none. In version 2 they are all the same. */
} Cgroup;

/* Finds what this engine may use. In version 2 that moves the engine into a child of its own
 * cgroup, which works only while it has no child process. */
void cgroups_prepare(void);
/* Whether those pids may be moved too: each is this process, or runs the program `client`. */
bool cgroup_members_are_ours(char **members, const char *client);
/* 1 or 2, or 0 if this engine cannot use that controller. */
int cgroups_version(Control control);

bool cgroup_create(Cgroup *cgroup, const Limits *limits, GError **error);
/* The files to which a process writes 0 in order to join. */
char **cgroup_entrances(const Cgroup *cgroup);
/* Where runtimes look for their limits. NULL if that control is in another's folder. */
char *cgroup_place_inside(const Cgroup *cgroup, Control control);
guint64 cgroup_memory_kills(const Cgroup *cgroup);
/* Its processes must have ended. */
void cgroup_remove(Cgroup *cgroup);
