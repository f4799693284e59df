#include <unistd.h>

#include "api/handlers.h"
#include "engine/disk.h"
#include "engine/doctor.h"
#include "engine/idle.h"
#include "engine/strays.h"

json_t *handle_doctor(const Call *call, GError **error)
{
    return json_pack("{so}", "checks", doctor_examine(call->engine, call->caller));
}

static void add_harness(json_t *list, const char *name, const Caller *caller)
{
    const Harness *harness = harness_find(name, caller->settings, NULL);
    json_array_append_new(
        list,
        json_pack("{ss so sb}", "name", name, "cli_command",
                  json_text(harness ? harness->program : NULL), "installed",
                  harness && harness_check_installed(harness, caller_search_path(caller), NULL)));
}

json_t *handle_harnesses(const Call *call, GError **error)
{
    json_t *list = json_array(), *described = call->caller->settings->harnesses;
    for (const Harness *const *harness = harnesses; *harness; harness++)
        add_harness(list, (*harness)->name, call->caller);
    for (void *each = json_object_iter(described); each;
         each = json_object_iter_next(described, each))
        add_harness(list, json_object_iter_key(each), call->caller);
    return list;
}

json_t *handle_gc(const Call *call, GError **error)
{
    g_autoptr(json_t) freed = disk_collect(call->engine, &call->caller->wait, error);
    return freed && strays_clear(call->engine, call->caller, error) ? g_steal_pointer(&freed)
                                                                    : NULL;
}

json_t *handle_engine_status(const Call *call, GError **error)
{
    Engine *engine = call->engine;
    guint sandboxes = idle_count_sandboxes(engine);
    LOCKED(&engine->lock);
    return json_pack("{sb si ss so si ss? sb}", "running", true, "pid", getpid(), "version",
                     PADDOCK_VERSION, "state_folder", json_text(engine->state), "sandboxes",
                     (int)sandboxes, "url", engine->url, "web_app", engine->has_web_app);
}

json_t *handle_engine_stop(const Call *call, GError **error)
{
    flag_raise(call->engine->stop);
    return json_pack("{si}", "pid", getpid());
}

json_t *handle_serve(const Call *call, GError **error)
{
    strays_tend(call->engine, call->caller);
    return call->engine->serve(call->engine, call->caller, call->params, error);
}
