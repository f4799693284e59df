/* What a project's own files say that its environment should be. */
#pragma once

#include "environment/environment.h"

#define PROJECT_FILE ".paddock.ini"

/* A project's tracked files. Paths count from its top. */
typedef struct {
    GHashTable *paths;  /* A table by path. */
    const char *folder; /* Where the person stands: "" or a folder in it. */
    /* At most 1 MiB of a file that is in `paths`. NULL if it cannot be read, or is a link. */
    GString *(*read)(void *data, const char *path);
    /* Whether a sandbox will have that program on its PATH. */
    bool (*has_program)(void *data, const char *name);
    void *data;
} ProjectFiles;

/* From the nearest PROJECT_FILE at or above the folder, or else from the manifests. It is
 * ERROR_NOT_FOUND if they suggest no check. A mistake in that file names its path and line. */
json_t *environment_propose(const ProjectFiles *files, GError **error);

/* As environment_new(), for commands that somebody has chosen. `folder` defaults to that of
 * `files`. If no inputs are given, and each setup command is one whose inputs are known for these
 * files, they are filled in. */
json_t *environment_complete(const json_t *given, const char *source, const ProjectFiles *files,
                             GError **error);
