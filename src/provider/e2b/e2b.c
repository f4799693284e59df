#include "provider/e2b/e2b.h"

#include "base/string_sets.h"

#define KEY_SOURCE "https://e2b.dev/dashboard"

static const Cure cures[] = {
    {401, "API key|authoriz.* header", "Check E2B_API_KEY"},
    {400, "timeout cannot be greater", "Lower `lease` under [sandbox] to what your plan allows"},
    {400, "secured access|re-?build", "Build the template again, or set `image` under [e2b]"},
    {0, "template", "Set `image` under [e2b] to a template of your team's"},
    {429, "concurrent", "Pause or delete some sandboxes, or ask E2B for more"},
    {507, "", "Choose a template with a larger disk"},
    {0},
};

static void e2b_close(Account *account)
{
    E2b *e2b = (E2b *)account;
    hosted_clear(&e2b->hosted);
    g_free(e2b->domain);
    g_free(e2b->sandbox_url);
    g_free(e2b);
}

static char *find_api(E2b *e2b, const ProviderAccess *access, GError **error)
{
    g_autofree char *domain = hosted_variable(access, "E2B_DOMAIN");
    e2b->domain = g_strdup(domain ? domain : "e2b.app");
    if (!g_regex_match_simple("^[\\w.-]+(:\\d+)?\\z", e2b->domain, G_REGEX_RAW, 0)) {
        fail(error, ERROR_FAILED, "E2B_DOMAIN must be a bare name, such as e2b.app");
        return NULL;
    }
    g_autofree char *proxy = hosted_variable(access, "E2B_SANDBOX_URL");
    if (proxy && !(e2b->sandbox_url = hosted_url(proxy, "E2B_SANDBOX_URL", error)))
        return NULL;
    g_autofree char *url = hosted_variable(access, "E2B_API_URL");
    return url ? hosted_url(url, "E2B_API_URL", error)
               : g_strconcat("https://api.", e2b->domain, NULL);
}

static Account *e2b_open(const ProviderAccess *access, const Wait *wait, GError **error)
{
    E2b *e2b = g_new0(E2b, 1);
    Hosted *hosted = &e2b->hosted;
    if (!hosted_token(access, "E2B_API_KEY", KEY_SOURCE, &hosted->key, error) ||
        !(hosted->account.place = find_api(e2b, access, error))) {
        e2b_close(&hosted->account);
        return NULL;
    }
    hosted->api = service_new("E2B", hosted->account.place, access->variables);
    hosted->api->explain = hosted_explain;
    headers_add(hosted->api->headers, "x-api-key", hosted->key);
    hosted_settle(hosted, access, cures);
    return &hosted->account;
}

json_t *e2b_search(const Hosted *hosted, const char *label, const char *value, const Wait *wait,
                   GError **error)
{
    g_autoptr(json_t) found = json_object();
    g_autoptr(GHashTable) seen = string_set_new();
    g_autofree char *cursor = NULL;
    do {
        /* The filter is a query within a query. Our labels and their values need no escapes. */
        g_autofree char *path =
            g_strdup_printf("/v2/sandboxes?metadata=%s%%3D%s&state=running,paused&limit=100%s%s",
                            label, value, cursor ? "&nextToken=" : "", cursor ? cursor : "");
        g_auto(RestAnswer) page = {0};
        if (!hosted_call(hosted, hosted->api, &(RestCall){"GET", path}, wait, &page, error))
            return NULL;
        if (!json_is_array(page.json)) {
            fail(error, ERROR_FAILED, "E2B's answer is no list of sandboxes. Check E2B_API_URL");
            return NULL;
        }
        for (size_t i = 0; i < json_array_size(page.json); i++) {
            const json_t *each = json_array_get(page.json, i);
            const json_t *labels = json_object_get(each, "metadata");
            if (json_has_string(labels, label, value))
                hosted_note(hosted, found, json_get_string(each, "sandboxID"), labels);
        }
        const char *next = headers_get(page.headers, "x-next-token");
        if (!hosted_turn_page(hosted, seen, next, &cursor, error))
            return NULL;
    } while (cursor);
    return g_steal_pointer(&found);
}

static json_t *e2b_list(Account *account, const Wait *wait, GError **error)
{
    return e2b_search((Hosted *)account, LABEL_OWNER, account->owner, wait, error);
}

static bool e2b_find(Account *account, const Record *record, Presence *ret, const Wait *wait,
                     GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(json_t) sandbox =
        hosted_ask((Hosted *)account, "GET", NULL, wait, &cause, "/sandboxes/%s", record->id);
    if (!hosted_unless_gone(&cause, error))
        return false;
    bool is_paused = json_has_string(sandbox, "state", "paused");
    *ret = !sandbox ? PRESENCE_GONE : is_paused ? PRESENCE_RESTING : PRESENCE_RUNNING;
    return true;
}

static bool e2b_pause(Account *account, const Record *record, const Wait *wait, GError **error)
{
    g_autoptr(json_t) body = json_pack("{sb}", "memory", true);
    guint round = 0;
    do {
        g_autoptr(GError) cause = NULL;
        g_autoptr(json_t) done = hosted_ask((Hosted *)account, "POST", body, wait, &cause,
                                            "/sandboxes/%s/pause", record->id);
        if (!error_is(cause, ERROR_CONFLICT))
            return done || fail_with(error, &cause);
        /* It is paused already, or busy. */
        Presence presence;
        if (!e2b_find(account, record, &presence, wait, error))
            return false;
        if (presence == PRESENCE_RESTING)
            return true;
    } while (rest_pause(&round, wait, "E2B to pause the sandbox", error));
    return false;
}

static bool e2b_extend(Account *account, const Record *record, guint lease_seconds,
                       const Wait *wait, GError **error)
{
    gint64 left = json_get_integer(record->facts, FACT_ENDS) - g_get_real_time() / G_USEC_PER_SEC;
    if (left <= 0)
        return true;
    g_autoptr(json_t) body = json_pack("{sI}", "timeout", (json_int_t)MIN(left, lease_seconds));
    g_autoptr(json_t) done = hosted_ask((Hosted *)account, "POST", body, wait, error,
                                        "/sandboxes/%s/timeout", record->id);
    return done != NULL;
}

bool e2b_remove(Account *account, const char *id, const Wait *wait, GError **error)
{
    g_autoptr(GError) cause = NULL;
    json_decref(hosted_ask((Hosted *)account, "DELETE", NULL, wait, &cause, "/sandboxes/%s", id));
    return hosted_unless_gone(&cause, error);
}

const Driver e2b_driver = {
    .open = e2b_open,
    .close = e2b_close,
    .launch = e2b_launch,
    .find = e2b_find,
    .pause = e2b_pause,
    .resume = e2b_resume,
    .extend = e2b_extend,
    .remove = e2b_remove,
    .list = e2b_list,
    .execute = e2b_execute,
    .dial = e2b_dial,
    .is_disposable = true,
    .pause_keeps_processes = true,
};
