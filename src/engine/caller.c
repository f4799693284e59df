#include "engine/caller.h"

Caller *caller_copy(const Caller *caller, int cancel_fd)
{
    Caller *copy = g_new(Caller, 1);
    *copy = (Caller){
        .team_id = g_strdup(caller->team_id),
        .person_id = g_strdup(caller->person_id),
        .role = caller->role,
        .folder = g_strdup(caller->folder),
        .variables = g_strdupv(caller->variables),
        .umask = caller->umask,
        .settings = settings_ref(caller->settings),
        .wait = {NO_DEADLINE, cancel_fd},
    };
    return copy;
}

void caller_free_copy(Caller *copy)
{
    if (!copy)
        return;
    g_free((char *)copy->team_id);
    g_free((char *)copy->person_id);
    g_free(copy->folder);
    g_strfreev(copy->variables);
    settings_unref(copy->settings);
    g_free(copy);
}
