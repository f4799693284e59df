/* After a throw-away sandbox, another like it is made for the next to come, which then need not
 * wait for the kernel. Nothing has ever run in it, and it has no token, variables or way out. */
#pragma once

#include "engine/engine.h"
#include "provider/provider.h"

struct Spare {
    Machine *machine; /* Whoever takes it leaves NULL. */

    Engine *engine;
    char *folder;
    gint64 patience_ms;
    int let_go;    /* A flag. */
    bool is_ready; /* Under the engine's lock. */
};

/* In the background, unless there is one already. It is kept for that long. */
void spare_make(Engine *engine, const Machine *model, gint64 patience_ms);

/* NULL if none is ready. It is offered only once. */
Spare *spare_borrow(Engine *engine);
/* If its machine was not taken, that is cleared away in the background. */
void spare_let_go(Spare *spare);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Spare, spare_let_go)

/* Returns when there is none. */
void spare_dismiss(Engine *engine);
