/* Root file systems that sandboxes can start from. An image never changes: one that is made again
 * under its name is another, and workspaces go on with the one that they began with. */
#pragma once

#include "base/json.h"
#include "engine/engine.h"

#define IMAGE_ROOT "root"
#define STANDARD_IMAGE "standard"
/* Members of a description: somebody other than the operator made it; and, if any of its files are
 * such a person's, the only mirrors that may be private. */
#define IMAGE_BY_TEAM "by_team"
#define IMAGE_VOUCHED "vouched"

typedef struct {
    char *id, *root;
    json_t *description; /* {size, variables: [NAME=VALUE], mirrors: what probes_ask() gave} */
    int in_use;          /* A lock on its folder. */
} Image;

/* It is not removed until it is freed. */
Image *image_open(Engine *engine, const char *id, GError **error);
/* The team's own, or else one that the operator lends to all: the standard image, and the one that
 * the settings name. */
Image *image_open_named(Engine *engine, const Caller *caller, const char *name, GError **error);
/* For a sandbox that names none. It may be HOST_IMAGE. */
const char *image_usual_name(Engine *engine, const Caller *caller);
void image_free(Image *image);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Image, image_free)

/* The origins that its own package managers name, and that its sandboxes can therefore reach. */
json_t *image_mirrors(const json_t *description);
/* That the caller may make an image under it. */
bool image_check_name(Engine *engine, const Caller *caller, const char *name, GError **error);
/* Takes over `folder`, which has IMAGE_ROOT in it. Returns it as images_list() would. */
json_t *image_publish(Engine *engine, const Caller *caller, const char *name, const char *folder,
                      json_t *description, GError **error);
/* [{name, image_id, created_at, size, mirrors, workspaces}] */
json_t *images_list(Engine *engine, const Caller *caller, GError **error);
bool image_remove(Engine *engine, const Caller *caller, const char *name, GError **error);
/* Removes those that have lost their name and that nothing uses. */
void images_sweep(Engine *engine);
