/* What a sandbox is given before it starts, as the parts of the engine add to it. */
#pragma once

#include "base/variables.h"

typedef struct {
    char **variables;
    GHashTable *files;    /* Absolute path to text. They are read-only inside. */
    GHashTable *programs; /* Name to a path on the host. */
} Outfit;

static inline Outfit outfit_new(void)
{
    return (Outfit){NULL, string_map_new(), string_map_new()};
}

static inline void outfit_clear(Outfit *outfit)
{
    g_strfreev(outfit->variables);
    g_hash_table_unref(outfit->files);
    g_hash_table_unref(outfit->programs);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Outfit, outfit_clear)

static inline void outfit_add_file(Outfit *outfit, const char *path, const char *text)
{
    g_hash_table_replace(outfit->files, g_strdup(path), g_strdup(text));
}
