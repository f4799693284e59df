/* Freezes the sandboxes that nobody has used for a while, and later releases them. */
#pragma once

#include "engine/engine.h"

typedef struct {
    guint sandboxes; /* Running, frozen, or being released. */
    gint64 next_due; /* When to look again. */
    bool is_tending; /* Remote machines are being cleared away. */
} IdleReport;

/* Starts what is due, in the background. */
IdleReport idle_tend(Engine *engine);
void idle_release_all(Engine *engine);

guint idle_count_sandboxes(Engine *engine);
