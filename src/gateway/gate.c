#include "gateway/gate.h"

#include "base/ids.h"
#include "gateway/prices.h"
#include "wire/guest_protocol.h"

#define SETTLE_SECONDS 1

static void grant_free(void *data)
{
    g_autofree Grant *grant = data;
    g_free(grant->token);
    g_free(grant->session_id);
    for (Vendor vendor = 0; vendor < VENDORS; vendor++) {
        upstream_unref(grant->upstreams[vendor]);
        upstream_unref(grant->keyless[vendor]);
    }
    g_free(grant->trouble);
}

Gate *gate_new(Store *store, const Spender *spender, const ModelReach reach[VENDORS],
               json_t *prices)
{
    Gate *gate = g_atomic_rc_box_new0(Gate);
    gate->store = store;
    gate->spender = (Spender){g_strdup(spender->team_id), g_strdup(spender->person_id),
                              g_strdup(spender->workspace_id)};
    memcpy(gate->reach, reach, sizeof gate->reach);
    gate->prices = json_incref(prices);
    gate->grants = g_ptr_array_new_with_free_func(grant_free);
    gate->budget = NO_BUDGET;
    return gate;
}

static void gate_clear(void *data)
{
    Gate *gate = data;
    g_free(gate->spender.team_id);
    g_free(gate->spender.person_id);
    g_free(gate->spender.workspace_id);
    json_decref(gate->prices);
    g_ptr_array_unref(gate->grants);
}

Gate *gate_ref(Gate *gate)
{
    return g_atomic_rc_box_acquire(gate);
}

void gate_unref(Gate *gate)
{
    if (gate)
        g_atomic_rc_box_release_full(gate, gate_clear);
}

void gate_close(Gate *gate)
{
    LOCKED(&gate->lock);
    gate->is_closed = true;
}

void gate_set_budget(Gate *gate, gint64 budget)
{
    LOCKED(&gate->lock);
    gate->budget = budget;
}

char *gate_exhaustion(Gate *gate)
{
    LOCKED(&gate->lock);
    if (gate->budget == NO_BUDGET)
        return NULL;
    /* A workspace's other gates spend from the same budget. */
    Usage all = {0};
    if (gate->spender.workspace_id)
        store_total_usage(gate->store, gate->spender.workspace_id, NULL, &all, NULL);
    gate->spent = MAX(gate->spent, all.cost);
    if (gate->spent < gate->budget)
        return NULL;
    return g_strdup_printf("the budget of $%g is spent: model calls have cost $%.4g. Raise it with "
                           "--budget",
                           (double)gate->budget / MILLIONTHS, (double)gate->spent / MILLIONTHS);
}

gint64 gate_last_use(Gate *gate)
{
    LOCKED(&gate->lock);
    for (guint i = 0; i < gate->grants->len; i++)
        if (((Grant *)gate->grants->pdata[i])->calls)
            return now_ms();
    return gate->last_call;
}

Grant *gate_grant(Gate *gate, const char *session_id)
{
    LOCKED(&gate->lock);
    for (guint i = 0; i < gate->grants->len; i++)
        if (g_strcmp0(((Grant *)gate->grants->pdata[i])->session_id, session_id) == 0)
            return gate->grants->pdata[i];
    Grant *grant = g_new(Grant, 1);
    *grant = (Grant){gate, secret_new("paddock-"), g_strdup(session_id), .alarm = -1};
    g_ptr_array_add(gate->grants, grant);
    return grant;
}

/* No constant-time comparison: only the sandbox that holds the tokens can reach us. */
Grant *gate_find(Gate *gate, const char *token)
{
    LOCKED(&gate->lock);
    for (guint i = 0; !gate->is_closed && i < gate->grants->len; i++)
        if (g_strcmp0(((Grant *)gate->grants->pdata[i])->token, token) == 0)
            return gate->grants->pdata[i];
    return NULL;
}

void grant_take_keys(Grant *grant, const char *const *caller_variables, const Settings *settings)
{
    for (Vendor vendor = 0; vendor < VENDORS; vendor++) {
        Upstream *upstream = upstream_new_keyless(vendor, caller_variables, settings, NULL);
        LOCKED(&grant->gate->lock);
        g_clear_pointer(&grant->keyless[vendor], upstream_unref);
        if (upstream && !*upstream->key) {
            grant->keyless[vendor] = upstream;
        } else if (upstream) {
            upstream_unref(grant->upstreams[vendor]);
            grant->upstreams[vendor] = upstream;
        }
    }
}

Upstream *grant_upstream(Grant *grant, Vendor vendor)
{
    LOCKED(&grant->gate->lock);
    return grant->gate->is_closed ? NULL : upstream_ref(grant->upstreams[vendor]);
}

Upstream *grant_own_upstream(Grant *grant, Vendor vendor)
{
    LOCKED(&grant->gate->lock);
    Upstream *keyed = grant->upstreams[vendor];
    return grant->gate->is_closed ? NULL : upstream_ref(keyed ? keyed : grant->keyless[vendor]);
}

char **grant_set_variables(const Grant *grant, char **environment)
{
    for (const VendorFacts *facts = vendors; facts < vendors + VENDORS; facts++) {
        g_autofree char *url =
            g_strconcat("http://127.0.0.1:" G_STRINGIFY(SANDBOX_PORT), facts->base_path, NULL);
        environment = g_environ_setenv(environment, facts->key_variable, grant->token, TRUE);
        environment = g_environ_setenv(environment, facts->url_variable, url, TRUE);
    }
    return environment;
}

void grant_begin_call(Grant *grant)
{
    LOCKED(&grant->gate->lock);
    grant->calls++;
}

void grant_end_call(Grant *grant, const char *model, Usage *usage)
{
    Gate *gate = grant->gate;
    g_autoptr(GError) error = NULL;
    if (usage)
        prices_apply(gate->prices, model, usage);
    LOCKED(&gate->lock);
    if (usage &&
        !store_add_usage(gate->store, &gate->spender, grant->session_id, model, usage, &error))
        g_warning("a model call went unrecorded: %s", error->message);
    gate->spent += usage ? usage->cost : 0;
    gate->last_call = now_ms();
    grant->calls--;
    pthread_cond_broadcast(&gate->call_ended);
}

void grant_settle(Grant *grant)
{
    Gate *gate = grant->gate;
    struct timespec limit;
    clock_gettime(CLOCK_MONOTONIC, &limit);
    limit.tv_sec += SETTLE_SECONDS;
    LOCKED(&gate->lock);
    while (grant->calls &&
           pthread_cond_clockwait(&gate->call_ended, &gate->lock, CLOCK_MONOTONIC, &limit) == 0)
        continue;
}

static void set_outcome(Grant *grant, bool answered)
{
    grant->answered = answered;
    grant->failures = 0;
    g_clear_pointer(&grant->trouble, g_free);
}

void grant_watch(Grant *grant, int alarm)
{
    LOCKED(&grant->gate->lock);
    set_outcome(grant, false);
    grant->alarm = alarm;
}

void grant_note_answer(Grant *grant)
{
    LOCKED(&grant->gate->lock);
    /* Trouble that has stopped the turn must still be there to say why. */
    if (grant->alarm < 0 || !flag_is_raised(grant->alarm))
        set_outcome(grant, true);
    grant->answered = true;
}

void grant_note_trouble(Grant *grant, const char *trouble, bool is_alarming)
{
    LOCKED(&grant->gate->lock);
    g_free(grant->trouble);
    grant->trouble = g_strdup(trouble);
    if (is_alarming && grant->alarm >= 0)
        flag_raise(grant->alarm);
}

unsigned grant_count_failure(Grant *grant)
{
    LOCKED(&grant->gate->lock);
    return ++grant->failures;
}

bool grant_was_answered(Grant *grant)
{
    LOCKED(&grant->gate->lock);
    return grant->answered;
}

char *grant_trouble(Grant *grant)
{
    LOCKED(&grant->gate->lock);
    return g_strdup(grant->trouble);
}
