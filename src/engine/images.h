/* Root file systems that sandboxes can start from. An image never changes: one that is made again
 * under its name is another, and workspaces go on with the one that they began with. */
#pragma once

#include "base/json.h"
#include "engine/engine.h"

#define IMAGE_ROOT "root"

typedef struct {
    char *id, *root;
    json_t *description; /* {size, variables: [NAME=VALUE], mirrors: what probes_ask() gave} */
    int in_use;          /* A lock on its folder. */
} Image;

/* By its name or, if that is NULL, by its id. It is not removed until it is freed. */
Image *image_open(Engine *engine, const char *team_id, const char *name, const char *id,
                  GError **error);
void image_free(Image *image);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Image, image_free)

/* The origins that its own package managers name, and that its sandboxes can therefore reach. */
json_t *image_mirrors(const json_t *description);
bool image_check_name(const char *name, GError **error);
/* Takes over `folder`, which has IMAGE_ROOT in it. Returns it as images_list() would. */
json_t *image_publish(Engine *engine, const char *team_id, const char *name, const char *folder,
                      json_t *description, GError **error);
/* [{name, image_id, created_at, size, mirrors, workspaces}] */
json_t *images_list(Engine *engine, const char *team_id, GError **error);
bool image_remove(Engine *engine, const char *team_id, const char *name, GError **error);
/* Removes those that have lost their name and that nothing uses. */
void images_sweep(Engine *engine);
