/* A project's prepared environments on disk. Each is sealed once, and then only read. It lies below
 * the checkout in a sandbox, so that nothing in it can hide a tracked file. */
#pragma once

#include "engine/engine.h"
#include "repo/repo.h"

/* In a sandbox's folder: a link whose text is the name of the layer that its files rest on. */
#define LAYER_NOTE "prepared"

typedef struct {
    char *name;  /* KEY.TIME.OWNER */
    char *files; /* Laid out as wire/jail_protocol.h says. */
    int in_use;  /* A shared lock, which keeps layers_sweep() away. */
} Layer;

Layer *layer_ref(Layer *layer);
void layer_unref(Layer *layer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Layer, layer_unref)

/* The latest with that key, or NULL. */
Layer *layer_find(const Repo *repo, const char *key);
/* Takes over the folder `files`. `owner` is a workspace's id, or NULL if any may use it. */
Layer *layer_add(const Repo *repo, const char *key, const char *owner, const char *files,
                 GError **error);

/* That of a sandbox's folder, or NULL. */
Layer *layer_under(const Repo *repo, const char *folder);
bool layer_is_under(const Layer *layer, const char *folder);
bool layer_put_under(const Layer *layer, const char *folder, GError **error);

/* Removes those that no sandbox rests on, unless `spares_latest` and the next check may want them.
 */
void layers_sweep(Engine *engine, const Repo *repo, bool spares_latest);
