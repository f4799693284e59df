/* A view is what a sandbox is to see of the host: mount steps by target, in no order yet. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "wire/jail_protocol.h"

typedef GHashTable View;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(View, g_hash_table_unref)

View *view_new(void);

/* Replaces any step that has the same target. */
void view_add(View *view, MountKind kind, const char *source, const char *target);

/* Whether the host's `path` shows, going by the nearest step at or above it. */
bool view_shows(View *view, const char *path);

/* Whether any step is at `path` or under it. */
bool view_reaches_into(View *view, const char *path);

void step_encode(Buffer *out, MountKind kind, const char *source, const char *target);
/* Writes the steps parents first, less those that a step above makes needless. */
void view_encode(View *view, Buffer *out);

/* The host's system folders, and an /etc that holds nothing private. */
void view_add_system(View *view);

/* The same in three steps, for another machine: what to look for there, each path that was found
 * with any link's text, and what Paddock adds. */
char **view_system_patterns(void);
void view_add_found(View *view, MountKind kind, const char *path, const char *link);
void view_add_own_system(View *view);
