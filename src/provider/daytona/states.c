#include "provider/daytona/states.h"

typedef struct {
    const char *name;
    Phase phase;
    const char *news; /* For one that takes long. */
} State;

/* Any other is taken to be on its way up. */
static const State states[] = {
    {"started", PHASE_STARTED},
    {"pending_build", PHASE_RISING, "Daytona is building the image"},
    {"building_snapshot", PHASE_RISING, "Daytona is building the image"},
    {"pulling_snapshot", PHASE_RISING, "Daytona is pulling the snapshot"},
    {"restoring", PHASE_RISING, "Daytona is restoring the sandbox from its archive"},
    {"stopping", PHASE_SINKING},
    {"pausing", PHASE_SINKING},
    {"archiving", PHASE_SINKING},
    {"stopped", PHASE_STOPPED},
    {"paused", PHASE_STOPPED},
    {"archived", PHASE_STOPPED},
    {"error", PHASE_BROKEN},
    {"build_failed", PHASE_BROKEN},
    {"destroying", PHASE_GONE},
    {"destroyed", PHASE_GONE},
    {NULL, PHASE_RISING},
};

static const State *state_of(const json_t *sandbox)
{
    const State *state = states;
    while (state->name && !json_has_string(sandbox, "state", state->name))
        state++;
    return state;
}

/* For a moment after a request, only the desired state shows it. */
Phase phase_of(const json_t *sandbox)
{
    Phase phase = state_of(sandbox)->phase;
    if (json_has_string(sandbox, "desiredState", "destroyed"))
        return PHASE_GONE;
    if (phase == PHASE_STARTED && json_has_string(sandbox, "desiredState", "stopped"))
        return PHASE_SINKING;
    if (phase == PHASE_STOPPED && json_has_string(sandbox, "desiredState", "started"))
        return PHASE_RISING;
    return phase;
}

bool phase_fail(const json_t *sandbox, GError **error)
{
    const char *reason = json_get_string(sandbox, "errorReason");
    g_autofree char *line = rest_quote(reason ? reason : "no reason");
    return fail(error, ERROR_FAILED, "the sandbox at Daytona has failed: %s. %s", line,
                json_get_flag(sandbox, "recoverable") ? "Recover it in Daytona's dashboard"
                                                      : "Check `image` under [daytona]");
}

static bool has_hope(const json_t *sandbox, GError **error)
{
    if (phase_of(sandbox) == PHASE_GONE)
        return fail(error, ERROR_NOT_FOUND, "Daytona has deleted the sandbox%s",
                    json_get_string(sandbox, "queueTimedOutAt") ? ", for want of room" : "");
    return phase_of(sandbox) != PHASE_BROKEN || phase_fail(sandbox, error);
}

bool phase_reach(const Hosted *hosted, const char *id, Phase goal, const Progress *progress,
                 const Wait *wait, GError **error)
{
    bool is_up = goal == PHASE_STARTED;
    const char *what = is_up ? "Daytona to start the sandbox" : "Daytona to stop the sandbox";
    g_autoptr(GError) refusal = NULL;
    const char *told = NULL;
    guint round = 0;
    do {
        g_autoptr(json_t) sandbox = hosted_ask(hosted, "GET", NULL, wait, error, "/sandbox/%s", id);
        if (!sandbox || !has_hope(sandbox, error))
            return false;
        if (phase_of(sandbox) == goal)
            return true;
        const char *news = state_of(sandbox)->news;
        if (news && g_strcmp0(news, told) != 0)
            progress_tell(progress, "%s", news);
        told = news;
        if (phase_of(sandbox) != (is_up ? PHASE_STOPPED : PHASE_STARTED))
            continue;
        /* A request that was repeated is refused too, so a refusal counts only if nothing moved. */
        if (refusal && !error_is(refusal, ERROR_CONFLICT))
            return fail_with(error, &refusal);
        g_clear_error(&refusal);
        json_decref(hosted_ask(hosted, "POST", NULL, wait, &refusal, "/sandbox/%s/%s", id,
                               is_up ? "start" : "stop"));
    } while (rest_pause(&round, wait, what, error));
    return false;
}
