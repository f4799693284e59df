#include "provider/daytona/daytona.h"

#include "base/string_sets.h"
#include "provider/daytona/states.h"

#define API_URL "https://app.daytona.io/api"
#define KEY_SOURCE "https://app.daytona.io/dashboard/keys"

static const Cure cures[] = {
    {401, "", "Check DAYTONA_API_KEY"},
    {0, "(limit|quota) exceeded", "Delete some sandboxes, or ask Daytona for a higher tier"},
    {0, "suspended|credits", "See to that in Daytona's dashboard"},
    {403, "", "Let the key write and delete sandboxes, and check DAYTONA_ORGANIZATION_ID"},
    {400, "\\bttl|lifespan", "Lower `longest` under [sandbox] to what your organization allows"},
    {0, "snapshot", "Set `image` under [daytona] to an active snapshot, or to docker://IMAGE"},
    {0, "region", "Check DAYTONA_TARGET, and `target` under [daytona]"},
    {0},
};

static void daytona_close(Account *account)
{
    Daytona *daytona = (Daytona *)account;
    hosted_clear(&daytona->hosted);
    g_free(daytona->target);
    g_free(daytona);
}

static bool find_api(Hosted *hosted, const ProviderAccess *access, GError **error)
{
    g_autofree char *given = hosted_variable(access, "DAYTONA_API_URL");
    g_autofree char *url = hosted_url(given ? given : API_URL, "DAYTONA_API_URL", error);
    g_autofree char *organization = NULL;
    if (!url || !hosted_token(access, "DAYTONA_API_KEY", KEY_SOURCE, &hosted->key, error) ||
        !hosted_token(access, "DAYTONA_ORGANIZATION_ID", NULL, &organization, error))
        return false;
    hosted->api = service_new("Daytona", url, access->variables);
    hosted->api->explain = hosted_explain;
    headers_add_bearer(hosted->api->headers, hosted->key);
    if (organization)
        headers_add(hosted->api->headers, "x-daytona-organization-id", organization);
    hosted->account.place = g_steal_pointer(&url);
    return true;
}

static Account *daytona_open(const ProviderAccess *access, const Wait *wait, GError **error)
{
    Daytona *daytona = g_new0(Daytona, 1);
    Hosted *hosted = &daytona->hosted;
    if (!find_api(hosted, access, error)) {
        daytona_close(&hosted->account);
        return NULL;
    }
    const char *target = access->settings->remote.daytona.target;
    daytona->target = target ? g_strdup(target) : hosted_variable(access, "DAYTONA_TARGET");
    hosted_settle(hosted, access, cures);
    return &hosted->account;
}

static bool daytona_find(Account *account, const Record *record, Presence *ret, const Wait *wait,
                         GError **error)
{
    static const Presence presences[] = {
        [PHASE_RISING] = PRESENCE_RUNNING,  [PHASE_STARTED] = PRESENCE_RUNNING,
        [PHASE_SINKING] = PRESENCE_RESTING, [PHASE_STOPPED] = PRESENCE_RESTING,
        [PHASE_BROKEN] = PRESENCE_GONE,     [PHASE_GONE] = PRESENCE_GONE,
    };
    g_autoptr(GError) cause = NULL;
    g_autoptr(json_t) sandbox =
        hosted_ask((Hosted *)account, "GET", NULL, wait, &cause, "/sandbox/%s", record->id);
    if (!hosted_unless_gone(&cause, error))
        return false;
    /* Some faults of its own come as a 404 too. */
    g_autoptr(json_t) listed =
        sandbox ? json_object() : account->driver->list(account, wait, error);
    if (!listed || json_object_get(listed, record->id))
        return listed && fail(error, ERROR_UNAVAILABLE,
                              "Daytona lists the sandbox, but does not show it. Try again");
    Phase phase = sandbox ? phase_of(sandbox) : PHASE_GONE;
    /* Its disk may hold work, so it is not given up. */
    if (phase == PHASE_BROKEN && json_get_flag(sandbox, "recoverable"))
        return phase_fail(sandbox, error);
    *ret = presences[phase];
    return true;
}

static bool daytona_pause(Account *account, const Record *record, const Wait *wait, GError **error)
{
    return phase_reach((Hosted *)account, record->id, PHASE_STOPPED, NULL, wait, error);
}

static bool daytona_resume(Account *account, Record *record, const Order *order, const Wait *wait,
                           GError **error)
{
    return phase_reach((Hosted *)account, record->id, PHASE_STARTED, order->progress, wait, error);
}

static bool daytona_extend(Account *account, const Record *record, guint lease_seconds,
                           const Wait *wait, GError **error)
{
    g_autoptr(json_t) done = hosted_ask((Hosted *)account, "POST", NULL, wait, error,
                                        "/sandbox/%s/last-activity", record->id);
    return done != NULL;
}

static bool daytona_remove(Account *account, const char *id, const Wait *wait, GError **error)
{
    const Hosted *hosted = (Hosted *)account;
    guint round = 0;
    do {
        g_autoptr(GError) refusal = NULL, unseen = NULL;
        json_decref(hosted_ask(hosted, "DELETE", NULL, wait, &refusal, "/sandbox/%s", id));
        if (!error_is(refusal, ERROR_CONFLICT) && !error_is(refusal, ERROR_FAILED))
            return hosted_unless_gone(&refusal, error);
        /* It is refused during any change of state, and so during its own removal. */
        g_autoptr(json_t) sandbox =
            hosted_ask(hosted, "GET", NULL, wait, &unseen, "/sandbox/%s", id);
        if (!sandbox || phase_of(sandbox) == PHASE_GONE)
            return hosted_unless_gone(&unseen, error);
        bool is_changing = phase_of(sandbox) == PHASE_RISING || phase_of(sandbox) == PHASE_SINKING;
        if (!is_changing && !error_is(refusal, ERROR_CONFLICT))
            return fail_with(error, &refusal);
    } while (rest_pause(&round, wait, "Daytona to let the sandbox be deleted", error));
    return false;
}

static json_t *daytona_list(Account *account, const Wait *wait, GError **error)
{
    const Hosted *hosted = (Hosted *)account;
    g_autofree char *labels = g_strdup_printf("{\"" LABEL_OWNER "\":\"%s\"}", account->owner);
    g_autofree char *filter = g_uri_escape_string(labels, NULL, FALSE), *cursor = NULL;
    g_autoptr(json_t) found = json_object();
    g_autoptr(GHashTable) seen = string_set_new();
    do {
        g_autoptr(json_t) page =
            hosted_ask(hosted, "GET", NULL, wait, error, "/sandbox?limit=100&labels=%s%s%s", filter,
                       cursor ? "&cursor=" : "", cursor ? cursor : "");
        const json_t *items = json_object_get(page, "items");
        if (page && !json_is_array(items))
            fail(error, ERROR_FAILED,
                 "Daytona's answer is no list of sandboxes. Check DAYTONA_API_URL");
        for (size_t i = 0; i < json_array_size(items); i++) {
            const json_t *each = json_array_get(items, i);
            if (phase_of(each) != PHASE_GONE)
                hosted_note(hosted, found, json_get_string(each, "id"),
                            json_object_get(each, "labels"));
        }
        if (!json_is_array(items) ||
            !hosted_turn_page(hosted, seen, json_get_string(page, "nextCursor"), &cursor, error))
            return NULL;
    } while (cursor);
    return g_steal_pointer(&found);
}

const Driver daytona_driver = {
    .open = daytona_open,
    .close = daytona_close,
    .launch = daytona_launch,
    .find = daytona_find,
    .pause = daytona_pause,
    .resume = daytona_resume,
    .extend = daytona_extend,
    .remove = daytona_remove,
    .list = daytona_list,
    .execute = daytona_execute,
    .dial = daytona_dial,
    .is_disposable = true,
};
