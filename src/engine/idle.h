/* Ends the sandboxes that nobody has used for a while. Their files and sessions stay. */
#pragma once

#include "engine/engine.h"

typedef struct {
    guint sandboxes; /* Running, or being released. */
    gint64 next_due; /* When to look again. */
} IdleReport;

/* Starts the releases that are due, in the background. */
IdleReport idle_tend(Engine *engine);
void idle_release_all(Engine *engine);

guint idle_count_sandboxes(Engine *engine);
