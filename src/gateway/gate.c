#include "gateway/gate.h"

#include "base/ids.h"
#include "base/string_sets.h"
#include "gateway/prices.h"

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
    settings_unref(grant->settings);
    hold_unref(grant->round);
    g_free(grant->chosen_model);
}

Gate *gate_new(Hold *hold, Purse *purse, Settings *settings)
{
    Gate *gate = g_atomic_rc_box_new(Gate);
    *gate = (Gate){.spender = spender_copy(&hold->spender),
                   .settings = settings_ref(settings),
                   .hold = hold_ref(hold),
                   .purse = purse ? purse_ref(purse) : &gate->own_purse,
                   .own_purse = {UNBOUNDED, .growth = 1},
                   .size.at_once = 1,
                   .growth = 1,
                   .grants = g_ptr_array_new_with_free_func(grant_free)};
    return gate;
}

static void gate_clear(void *data)
{
    Gate *gate = data;
    spender_clear(&gate->spender);
    g_free(gate->workspace_name);
    settings_unref(gate->settings);
    g_ptr_array_unref(gate->grants);
    hold_unref(gate->hold);
    if (gate->purse != &gate->own_purse)
        purse_unref(gate->purse);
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
    AllowanceSize for_agent = {UNBOUNDED, UNBOUNDED, gate->settings->allowance.agent_at_once};
    *grant = (Grant){gate,
                     secret_new("paddock-"),
                     g_strdup(session_id),
                     .settings = settings_ref(gate->settings),
                     .allowance.size = session_id ? for_agent : gate->size,
                     .alarm = -1};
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

static void take_settings(Grant *grant, Settings *settings)
{
    LOCKED(&grant->gate->lock);
    g_autoptr(Settings) former = grant->settings;
    grant->settings = settings_ref(settings);
}

Settings *grant_settings(Grant *grant)
{
    LOCKED(&grant->gate->lock);
    return settings_ref(grant->settings);
}

void grant_borrow_keys(Grant *grant, const char *const *caller_variables, const Loan *loans,
                       Settings *settings)
{
    take_settings(grant, settings);
    for (Vendor vendor = 0; vendor < VENDORS; vendor++) {
        Upstream *upstream = upstream_new_keyless(vendor, caller_variables, settings, NULL);
        LOCKED(&grant->gate->lock);
        g_clear_pointer(&grant->keyless[vendor], upstream_unref);
        if (upstream && !*upstream->key) {
            grant->keyless[vendor] = upstream;
        } else if (upstream) {
            upstream->loan = loans[vendor];
            upstream_unref(grant->upstreams[vendor]);
            grant->upstreams[vendor] = upstream;
        }
    }
}

/* The gate's lock must be held. */
static Upstream *keyed_upstream(const Grant *grant, Vendor vendor)
{
    Upstream *upstream = grant->upstreams[vendor];
    return upstream && !loan_is_recalled(&upstream->loan) ? upstream : NULL;
}

Upstream *grant_upstream(Grant *grant, Vendor vendor)
{
    LOCKED(&grant->gate->lock);
    return grant->gate->is_closed ? NULL : upstream_ref(keyed_upstream(grant, vendor));
}

Upstream *grant_own_upstream(Grant *grant, Vendor vendor)
{
    LOCKED(&grant->gate->lock);
    Upstream *keyed = keyed_upstream(grant, vendor);
    return grant->gate->is_closed ? NULL : upstream_ref(keyed ? keyed : grant->keyless[vendor]);
}

char **grant_set_variables(const Grant *grant, char **environment)
{
    for (const VendorFacts *facts = vendors; facts < vendors + VENDORS; facts++) {
        g_autofree char *url = g_strconcat(GATEWAY_URL, facts->base_path, NULL);
        environment = g_environ_setenv(environment, facts->key_variable, grant->token, TRUE);
        environment = g_environ_setenv(environment, facts->url_variable, url, TRUE);
    }
    return environment;
}

void grant_begin_round(Grant *grant, Hold *hold, const char *model)
{
    LOCKED(&grant->gate->lock);
    grant->round = hold_ref(hold);
    grant->chosen_model = g_strdup(model);
}

void grant_end_round(Grant *grant)
{
    pthread_mutex_lock(&grant->gate->lock);
    g_autoptr(Hold) round = g_steal_pointer(&grant->round);
    g_clear_pointer(&grant->chosen_model, g_free);
    pthread_mutex_unlock(&grant->gate->lock);
    if (round)
        hold_release(round);
}

Hold *grant_hold(Grant *grant)
{
    LOCKED(&grant->gate->lock);
    return hold_ref(grant->round ? grant->round : grant->gate->hold);
}

bool grant_check_model(Grant *grant, const char *model, GError **error)
{
    LOCKED(&grant->gate->lock);
    return model_is_named(grant->chosen_model, model) || model_is_offered(grant->settings, model) ||
           fail(error, ERROR_FORBIDDEN,
                "the model \"%.100s\" is not offered here. Name another, or have it added to "
                "`models` under [allowance] in " SETTINGS_FILE,
                model);
}

void grant_begin_call(Grant *grant)
{
    LOCKED(&grant->gate->lock);
    grant->calls++;
}

void grant_end_call(Grant *grant)
{
    Gate *gate = grant->gate;
    LOCKED(&gate->lock);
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
    string_replace(&grant->trouble, trouble);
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

char *grant_alarming_trouble(Grant *grant)
{
    LOCKED(&grant->gate->lock);
    return grant->alarm >= 0 && flag_is_raised(grant->alarm) ? g_strdup(grant->trouble) : NULL;
}
