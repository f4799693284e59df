#include "gateway/grant.h"

#include "base/ids.h"
#include "wire/guest_protocol.h"

Grant *grant_new(Store *store, const Spender *spender, ModelReach reach)
{
    Grant *grant = g_atomic_rc_box_new0(Grant);
    grant->token = secret_new("paddock-");
    grant->store = store;
    grant->reach = reach;
    grant->spender = (Spender){g_strdup(spender->team_id), g_strdup(spender->person_id),
                               g_strdup(spender->workspace_id)};
    return grant;
}

static void grant_clear(void *data)
{
    Grant *grant = data;
    g_free(grant->token);
    g_free(grant->spender.team_id);
    g_free(grant->spender.person_id);
    g_free(grant->spender.workspace_id);
    upstream_unref(grant->upstream);
    g_free(grant->trouble);
}

Grant *grant_ref(Grant *grant)
{
    return g_atomic_rc_box_acquire(grant);
}

void grant_unref(Grant *grant)
{
    if (grant)
        g_atomic_rc_box_release_full(grant, grant_clear);
}

void grant_set_upstream(Grant *grant, Upstream *upstream)
{
    LOCKED(&grant->lock);
    upstream_unref(grant->upstream);
    grant->upstream = upstream_ref(upstream);
}

Upstream *grant_upstream(Grant *grant)
{
    LOCKED(&grant->lock);
    return upstream_ref(grant->upstream);
}

char **grant_set_variables(const Grant *grant, char **environment)
{
    environment = g_environ_setenv(environment, "ANTHROPIC_API_KEY", grant->token, TRUE);
    return g_environ_setenv(environment, "ANTHROPIC_BASE_URL",
                            "http://127.0.0.1:" G_STRINGIFY(SANDBOX_PORT), TRUE);
}

static void set_outcome(Grant *grant, bool answered)
{
    LOCKED(&grant->lock);
    grant->answered = answered;
    grant->failures = 0;
    g_clear_pointer(&grant->trouble, g_free);
}

void grant_note_answer(Grant *grant)
{
    set_outcome(grant, true);
}

void grant_forget_outcome(Grant *grant)
{
    set_outcome(grant, false);
}

void grant_note_trouble(Grant *grant, const char *trouble)
{
    LOCKED(&grant->lock);
    g_free(grant->trouble);
    grant->trouble = g_strdup(trouble);
}

unsigned grant_count_failure(Grant *grant)
{
    LOCKED(&grant->lock);
    return ++grant->failures;
}

bool grant_was_answered(Grant *grant)
{
    LOCKED(&grant->lock);
    return grant->answered;
}

char *grant_trouble(Grant *grant)
{
    LOCKED(&grant->lock);
    return g_strdup(grant->trouble);
}
