/* A sandbox with no workspace: nothing of it is logged or kept. */
#pragma once

#include "engine/box.h"
#include "engine/origin.h"

typedef struct {
    Origin *origin;
    Box *box;
    Scratch *scratch;
    gint64 spare_ms; /* How long to keep another like it ready, once it has ended. */
} Throwaway;

Throwaway *throwaway_start(Engine *engine, const Caller *caller, const OriginOptions *options,
                           GError **error);

/* Returns once nothing in it is running. Its files stay until it is ended. */
void throwaway_stop(Throwaway *throwaway);
/* Kills it now, and clears it away in the background: that takes longer than most commands. */
void throwaway_end(Throwaway *throwaway);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Throwaway, throwaway_end)
