#include "api/handlers.h"
#include "engine/room_report.h"

json_t *handle_queue(const Call *call, GError **error)
{
    return room_describe_team(call->engine, call->caller->team_id);
}
