#include "engine/throwaway.h"

#include "engine/setup.h"
#include "engine/spare.h"

static void clear_away(void *data)
{
    g_autofree Throwaway *throwaway = data;
    Box *box = throwaway->box;
    if (box)
        spare_make(box->engine, sandbox_machine(box->sandbox), throwaway->spare_ms);
    box_unref(box);
    scratch_free(throwaway->scratch);
    if (throwaway->origin && throwaway->origin->repo)
        checkout_sweep(throwaway->origin->repo);
    origin_free(throwaway->origin);
}

void throwaway_stop(Throwaway *throwaway)
{
    g_clear_pointer(&throwaway->box, box_unref);
}

void throwaway_end(Throwaway *throwaway)
{
    if (!throwaway->box) {
        clear_away(throwaway);
        return;
    }
    sandbox_kill(throwaway->box->sandbox);
    workers_start(&throwaway->box->engine->removals, clear_away, throwaway);
}

Throwaway *throwaway_start(Engine *engine, const Caller *caller, const OriginOptions *options,
                           GError **error)
{
    g_autoptr(Throwaway) throwaway = g_new0(Throwaway, 1);
    throwaway->scratch = scratch_new(engine->scratch, error);
    if (!throwaway->scratch)
        return NULL;
    Origin *origin = throwaway->origin =
        origin_prepare(engine, caller, options, throwaway->scratch->path, error);
    g_autofree char *folder = g_build_filename(throwaway->scratch->path, "sandbox", NULL);
    throwaway->box =
        origin ? box_start(engine, caller,
                           &(BoxSpec){origin->row, origin->repo, folder, options->builder}, error)
               : NULL;
    if (!throwaway->box ||
        (!options->builder &&
         !setup_run(throwaway->box, json_object_get(throwaway->box->choices, "setup"), NULL, caller,
                    NULL, error)))
        return NULL;
    origin->was_used = true;
    return g_steal_pointer(&throwaway);
}
