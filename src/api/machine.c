#include <unistd.h>

#include "api/handlers.h"
#include "engine/disk.h"
#include "engine/doctor.h"
#include "engine/idle.h"

json_t *handle_doctor(const Call *call, GError **error)
{
    return json_pack("{so}", "checks", doctor_examine(call->engine, call->caller));
}

json_t *handle_gc(const Call *call, GError **error)
{
    return disk_collect(call->engine, &call->caller->wait, error);
}

json_t *handle_engine_status(const Call *call, GError **error)
{
    return json_pack("{sb si ss so si}", "running", true, "pid", getpid(), "version",
                     PADDOCK_VERSION, "state_folder", json_text(call->engine->state), "sandboxes",
                     (int)idle_count_sandboxes(call->engine));
}

json_t *handle_engine_stop(const Call *call, GError **error)
{
    flag_raise(call->engine->stop);
    return json_pack("{si}", "pid", getpid());
}
