/* Making a sandbox once. Daytona refuses a second with the same name, so asking twice is safe. */
#include "provider/daytona/daytona.h"
#include "provider/daytona/states.h"

/* An image that is no snapshot. Only such a one can be given CPUs, memory and disk. */
#define REGISTRY_PREFIX "docker://"

static void set_rounded_up(json_t *body, const char *name, double amount)
{
    json_int_t whole = (json_int_t)amount;
    json_object_set_new(body, name, json_integer(MAX(1, whole + ((double)whole < amount))));
}

static bool describe_image(json_t *body, const char *image, const Limits *limits, GError **error)
{
    if (!g_str_has_prefix(image, REGISTRY_PREFIX))
        return json_object_set_new(body, "snapshot", json_text(image)) == 0;
    const char *name = image + strlen(REGISTRY_PREFIX);
    if (!g_regex_match_simple("^\\w[\\w./:@-]*\\z", name, G_REGEX_RAW, 0))
        return fail(error, ERROR_FAILED,
                    "an image's name must follow " REGISTRY_PREFIX ", as in " REGISTRY_PREFIX
                    "node:22-bookworm");
    json_t *recipe = json_sprintf("FROM %s\n", name);
    json_object_set_new(body, "buildInfo", json_pack("{so}", "dockerfileContent", recipe));
    set_rounded_up(body, "cpu", limits->cpus);
    set_rounded_up(body, "memory", (double)limits->memory / (1 << 30));
    set_rounded_up(body, "disk", (double)limits->disk / (1 << 30));
    return true;
}

static json_t *describe(const Daytona *daytona, const Record *record, const Order *order,
                        GError **error)
{
    g_autoptr(json_t) body =
        json_pack("{ss so sb sb si si}", "name", record->name, "labels",
                  hosted_labels(&daytona->hosted, record), "public", false, "networkBlockAll", true,
                  "autoStopInterval", daytona_minutes(order->lease_seconds), "autoDeleteInterval",
                  order->is_lasting ? -1 : 0);
    /* That deletes even a stopped one, which may have the only copy of a workspace's files. */
    if (!order->is_lasting)
        json_object_set_new(body, "ttlMinutes",
                            json_integer(daytona_minutes(order->longest_seconds)));
    if (daytona->target)
        json_object_set_new(body, "target", json_text(daytona->target));
    if (order->image && !describe_image(body, order->image, &order->limits, error))
        return NULL;
    return g_steal_pointer(&body);
}

/* A limit is a ceiling, so a smaller machine keeps to it too. */
static bool ask_for_less(json_t *body, const char *refusal, const Progress *progress)
{
    g_auto(GStrv) parts = g_regex_split_simple(
        "(cpu|memory|disk) request \\S+ exceeds maximum allowed per sandbox \\((\\d{1,6})", refusal,
        G_REGEX_RAW | G_REGEX_CASELESS, 0);
    if (g_strv_length(parts) < 3)
        return false;
    g_autofree char *name = g_ascii_strdown(parts[1], -1);
    json_int_t most = g_ascii_strtoll(parts[2], NULL, 10);
    if (!most || most >= json_get_integer(body, name))
        return false;
    progress_tell(progress, "Daytona gives a sandbox at most %s %s%s", parts[2],
                  g_str_equal(name, "cpu") ? "CPUs" : "GiB of ",
                  g_str_equal(name, "cpu") ? "" : name);
    return json_object_set_new(body, name, json_integer(most)) == 0;
}

/* Whether the order has been changed to suit the organization's tier. Nothing relies on
 * networkBlockAll, which is never shown to hold: the guest blocks the network, or says it cannot.
 */
static bool give_way(json_t *body, const GError *refusal, const Progress *progress)
{
    if (!error_is(refusal, ERROR_FAILED))
        return false;
    if (strstr(refusal->message, "Network access is restricted"))
        return json_object_del(body, "networkBlockAll") == 0;
    return ask_for_less(body, refusal->message, progress);
}

static json_t *create(const Hosted *hosted, const Record *record, json_t *body,
                      const Progress *progress, GError **error)
{
    g_autoptr(GError) refusal = NULL;
    json_t *sandbox;
    do {
        g_clear_error(&refusal);
        sandbox = hosted_ask(hosted, "POST", body, &wait_forever, &refusal, "/sandbox");
    } while (!sandbox && give_way(body, refusal, progress));
    if (error_is(refusal, ERROR_CONFLICT))
        sandbox = hosted_ask(hosted, "GET", NULL, &wait_forever, NULL, "/sandbox/%s", record->name);
    if (!sandbox)
        fail_with(error, &refusal);
    return sandbox;
}

bool daytona_launch(Account *account, Record *record, const Order *order, const Wait *wait,
                    GError **error)
{
    const Hosted *hosted = (Hosted *)account;
    g_autoptr(json_t) body = describe((Daytona *)account, record, order, error);
    g_autoptr(json_t) sandbox = body ? create(hosted, record, body, order->progress, error) : NULL;
    if (!sandbox)
        return false;
    const char *id = json_get_string(sandbox, "id");
    if (!hosted_is_id(id) ||
        !json_has_string(json_object_get(sandbox, "labels"), LABEL_OWNER, account->owner))
        return fail(error, ERROR_FAILED,
                    "Daytona's answer names no sandbox of ours. Check DAYTONA_API_URL");
    return record_set_id(record, id, error) &&
           phase_reach(hosted, id, PHASE_STARTED, order->progress, wait, error);
}
