#include "engine/spare.h"

#include "base/files.h"
#include "base/ids.h"
#include "base/pulse.h"

/* Returns whether it was still on offer. */
static bool withdraw(Spare *spare)
{
    LOCKED(&spare->engine->lock);
    bool is_offered = spare->engine->spare == spare;
    if (is_offered)
        spare->engine->spare = NULL;
    return is_offered;
}

static void offer(Spare *spare)
{
    pthread_mutex_lock(&spare->engine->lock);
    spare->is_ready = true;
    pthread_mutex_unlock(&spare->engine->lock);
    Wait patience = wait_for(spare->patience_ms, -1);
    io_wait(spare->let_go, POLLIN, &patience);
}

static void keep(void *data)
{
    g_autofree Spare *spare = data;
    const Provider *provider = spare->machine->provider;
    pulse_set(0);
    if (provider->start_spare(spare->machine))
        offer(spare);
    if (!withdraw(spare))
        io_wait(spare->let_go, POLLIN, &wait_forever);
    if (spare->machine) {
        provider->destroy(spare->machine);
        folder_remove(spare->folder, NULL);
    }
    g_free(spare->folder);
    /* Whoever has raised the flag is then done with it. */
    LOCKED(&spare->engine->lock);
    close(spare->let_go);
}

void spare_make(Engine *engine, const Machine *model, gint64 patience_ms)
{
    g_autofree char *id = id_new();
    g_autofree char *folder = g_strconcat(engine->scratch, "/spare-", id, NULL);
    LOCKED(&engine->lock);
    bool is_wanted =
        patience_ms && model->provider->plan_spare && !engine->spare && !engine->spare_dismissals;
    Machine *machine = is_wanted ? model->provider->plan_spare(model, folder) : NULL;
    if (!machine)
        return;
    Spare spare = {machine, engine, g_steal_pointer(&folder), patience_ms, flag_new()};
    engine->spare = g_memdup2(&spare, sizeof spare);
    workers_start(&engine->spare_keepers, keep, engine->spare);
}

Spare *spare_borrow(Engine *engine)
{
    LOCKED(&engine->lock);
    return engine->spare && engine->spare->is_ready ? g_steal_pointer(&engine->spare) : NULL;
}

void spare_let_go(Spare *spare)
{
    LOCKED(&spare->engine->lock);
    flag_raise(spare->let_go);
}

void spare_dismiss(Engine *engine)
{
    pthread_mutex_lock(&engine->lock);
    engine->spare_dismissals++;
    if (engine->spare)
        flag_raise(engine->spare->let_go);
    engine->spare = NULL;
    pthread_mutex_unlock(&engine->lock);
    workers_wait(&engine->spare_keepers);
    LOCKED(&engine->lock);
    engine->spare_dismissals--;
}
