#include "engine/caller.h"

#include "base/event.h"
#include "harness/harness.h"

Caller *caller_copy(const Caller *caller, int cancel_fd)
{
    Caller *copy = g_new(Caller, 1);
    *copy = (Caller){
        .team_id = g_strdup(caller->team_id),
        .person_id = g_strdup(caller->person_id),
        .role = caller->role,
        .is_local = caller->is_local,
        .folder = g_strdup(caller->folder),
        .variables = g_strdupv(caller->variables),
        .operators = g_strdupv(caller->operators),
        .umask = caller->umask,
        .settings = settings_ref(caller->settings),
        .wait = {NO_DEADLINE, cancel_fd},
    };
    memcpy(copy->loans, caller->loans, sizeof copy->loans);
    return copy;
}

void caller_clear(Caller *caller)
{
    g_free(caller->team_id);
    g_free(caller->person_id);
    g_free(caller->token_id);
    g_free(caller->folder);
    g_strfreev(caller->variables);
    g_strfreev(caller->operators);
    settings_unref(caller->settings);
}

void caller_free_copy(Caller *copy)
{
    if (copy)
        caller_clear(copy);
    g_free(copy);
}

bool caller_tell(const Caller *caller, const char *session_id, const char *kind, json_t *details)
{
    g_autoptr(json_t) event =
        event_new(EVENT_STATUS, session_id, event_status_message(kind, details));
    return caller->send_event(caller, event);
}

const char *caller_harness(const Caller *caller)
{
    return harness_usual(caller->settings, caller_search_path(caller));
}
