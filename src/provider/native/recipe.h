/* All that decides what a native sandbox is like, but for its own folder and cgroups. */
#pragma once

#include "provider/native/cgroup.h"
#include "provider/native/folder.h"
#include "provider/native/tools.h"

typedef struct {
    Owner owner;
    Layout layout;
    Limits limits;
    bool passes_fds;
    /* JAIL_BUILD, before and after the part that names those. */
    Buffer head, tail;
    /* It rests on nothing that is costly to make again, or that a person would mind our holding. */
    bool may_be_spare;
} Recipe;

/* `tools` is NULL with an image. */
Recipe *recipe_new(const MachineSpec *spec, const Tools *tools, Layout layout);
Recipe *recipe_ref(Recipe *recipe);
void recipe_unref(Recipe *recipe);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recipe, recipe_unref)

bool recipe_equal(const Recipe *a, const Recipe *b);
void recipe_encode(const Recipe *recipe, const char *folder, const Cgroup *cgroup, Buffer *out);

/* What a recipe's paths stood for on the host at some moment. A mount holds on to a file, and not
 * to its name. */
typedef struct {
    Buffer files;
    int mounts; /* The host's table of them, or -1 once that is known to have changed. */
} Footing;

Footing footing_take(const Recipe *recipe);
bool footing_holds(Footing *footing, const Recipe *recipe);
void footing_clear(Footing *footing);
