/* Making a sandbox once, and waking it.
 *
 * Only some of E2B's installations heed an Idempotency-Key. So a request whose outcome is unknown
 * is also followed by a search, and a twin that was too slow for that search is removed later. */
#include "base/string_sets.h"
#include "provider/e2b/e2b.h"

#define RETRYING_MS 60000

typedef struct {
    Hosted *hosted;
    Record *record;
    const Order *order;
    guint key; /* A key that has met a failure only ever gets that failure again. */
} Creation;

static json_int_t first_lease(const Order *order)
{
    return MIN(order->lease_seconds, order->longest_seconds);
}

static bool note_access(Record *record, const json_t *sandbox, const Order *order, GError **error)
{
    for (const char *const *name = STRV(FACT_ENVD_TOKEN, FACT_TRAFFIC_TOKEN, FACT_DOMAIN); *name;
         name++) {
        const char *value = json_get_string(sandbox, *name);
        if (value && *value)
            json_object_set_new(record->facts, *name, json_string(value));
    }
    gint64 ends = g_get_real_time() / G_USEC_PER_SEC + order->longest_seconds;
    json_object_set_new(record->facts, FACT_ENDS, json_integer(ends));
    if (!json_object_get(record->facts, FACT_ENVD_TOKEN) ||
        !json_object_get(record->facts, FACT_TRAFFIC_TOKEN))
        return fail(error, ERROR_FAILED,
                    "E2B gave no tokens for the sandbox, so it may be open to anybody. Build the "
                    "template again, or update your installation of E2B");
    return record_save(record, error);
}

bool e2b_resume(Account *account, Record *record, const Order *order, const Wait *wait,
                GError **error)
{
    g_autoptr(json_t) body = json_pack("{sI}", "timeout", first_lease(order));
    guint round = 0;
    do {
        g_autoptr(GError) cause = NULL;
        g_autoptr(json_t) sandbox = hosted_ask((Hosted *)account, "POST", body, wait, &cause,
                                               "/v2/sandboxes/%s/connect", record->id);
        if (sandbox)
            return note_access(record, sandbox, order, error);
        if (!error_is(cause, ERROR_CONFLICT))
            return fail_with(error, &cause);
    } while (rest_pause(&round, wait, "E2B to resume the sandbox", error));
    return false;
}

static json_t *describe(const Creation *creation)
{
    const Order *order = creation->order;
    const char *template = order->image ? order->image : "base";
    return json_pack("{so sI sb s{sb} sb s{sb} so}", "templateID", json_text(template), "timeout",
                     first_lease(order), "autoPause", order->is_lasting, "autoResume", "enabled",
                     false, "allow_internet_access", false, "network", "allowPublicTraffic", false,
                     "metadata", hosted_labels(creation->hosted, creation->record));
}

static bool adopt(Creation *creation, const json_t *sandbox, GError **error)
{
    const char *id = json_get_string(sandbox, "sandboxID");
    if (!hosted_is_id(id))
        return fail(error, ERROR_FAILED, "E2B's answer names no sandbox. Check E2B_API_URL");
    return record_set_id(creation->record, id, error) &&
           note_access(creation->record, sandbox, creation->order, error);
}

/* ERROR_UNAVAILABLE says that asking again may help. */
static bool ask(Creation *creation, GError **error)
{
    g_autoptr(json_t) body = describe(creation);
    g_autofree char *key = g_strdup_printf("%s-%u", creation->record->name, creation->key);
    g_autoptr(Headers) headers = headers_new();
    headers_add(headers, "idempotency-key", key);
    RestCall call = {"POST", "/v2/sandboxes", body, .headers = headers};
    g_auto(RestAnswer) answer = {0};
    g_autoptr(GError) cause = NULL;
    if (hosted_call(creation->hosted, creation->hosted->api, &call, &wait_forever, &answer, &cause))
        return adopt(creation, answer.json, error);

    bool is_in_progress = json_has_string(answer.json, "error_code", "idempotency_in_progress");
    if (is_in_progress || json_has_string(answer.json, "error_code", "idempotency_outcome_unknown"))
        cause->code = ERROR_UNAVAILABLE;
    if (json_has_string(answer.json, "error_code", "sandbox_create_refused"))
        cause->code = ERROR_FAILED;
    /* An answer without a code is not E2B's own, so the request may still be under way. */
    if (!is_in_progress && json_object_get(answer.json, "code"))
        creation->key++;
    return fail_with(error, &cause);
}

static bool search(Creation *creation, const Wait *wait, GError **error)
{
    g_autoptr(json_t) found =
        e2b_search(creation->hosted, LABEL_NAME, creation->record->name, wait, error);
    const char *id = json_object_iter_key(json_object_iter(found));
    return found && (!id || record_set_id(creation->record, id, error));
}

static bool remove_twins(Creation *creation, const Wait *wait, GError **error)
{
    g_autoptr(json_t) found =
        e2b_search(creation->hosted, LABEL_NAME, creation->record->name, wait, error);
    for (void *each = json_object_iter(found); each; each = json_object_iter_next(found, each)) {
        const char *id = json_object_iter_key(each);
        if (g_strcmp0(id, creation->record->id) != 0 &&
            !e2b_remove(&creation->hosted->account, id, wait, error))
            return false;
    }
    return found != NULL;
}

bool e2b_launch(Account *account, Record *record, const Order *order, const Wait *wait,
                GError **error)
{
    Creation creation = {(Hosted *)account, record, order};
    gint64 last_try = now_ms() + RETRYING_MS;
    for (guint round = 0;;) {
        g_autoptr(GError) cause = NULL;
        if (ask(&creation, &cause))
            return !round || remove_twins(&creation, wait, error);
        if (!error_is(cause, ERROR_UNAVAILABLE) || now_ms() > last_try)
            return fail_with(error, &cause);
        if (!round)
            progress_tell(order->progress, "Asking again, since %s", cause->message);
        /* However this ends, the caller must learn that the outcome is unknown. */
        if (!rest_pause(&round, wait, "E2B", NULL) || !search(&creation, wait, NULL))
            return fail_with(error, &cause);
        if (record->id)
            return e2b_resume(account, record, order, wait, error) &&
                   remove_twins(&creation, wait, error);
    }
}
