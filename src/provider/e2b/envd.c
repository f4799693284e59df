/* Reaching into a sandbox, through E2B's proxy. The API's key never goes that way. */
#include "http/envelope.h"
#include "provider/e2b/e2b.h"
#include "provider/e2b/events.h"
#include "provider/hosted/script.h"
#include "provider/remote/station.h"

#define ENVD_PORT 49983
#define AS_ROOT "Basic cm9vdDo=" /* "root:" */

static Service *service_for_port(const E2b *e2b, const Record *record, guint port,
                                 const char *header, const char *fact, GError **error)
{
    const char *domain = json_get_string(record->facts, FACT_DOMAIN);
    g_autofree char *own =
        g_strdup_printf("https://%u-%s.%s", port, record->id, domain ? domain : e2b->domain);
    g_autofree char *url =
        hosted_url(e2b->sandbox_url ? e2b->sandbox_url : own, "E2B's domain", error);
    if (!url)
        return NULL;
    Service *service = service_at(e2b->hosted.api, url);
    g_autofree char *number = g_strdup_printf("%u", port);
    const char *token = json_get_string(record->facts, fact);
    headers_add(service->headers, "e2b-sandbox-id", record->id);
    headers_add(service->headers, "e2b-sandbox-port", number);
    headers_add(service->headers, header, token ? token : "");
    return service;
}

/* No Connect-Timeout-Ms is sent, since that kills the process. */
static GString *run(const Steward *steward, const char *script, const Wait *wait, GError **error)
{
    g_autoptr(json_t) request =
        json_pack("{s{ss s[so] ss} sb}", "process", "cmd", "/bin/sh", "args", "-c",
                  json_text(script), "cwd", "/", "stdin", false);
    g_autoptr(GBytes) body = envelope_wrap(0, request);
    g_autoptr(Headers) headers = headers_new();
    headers_add(headers, "content-type", "application/connect+json");
    headers_add(headers, "connect-protocol-version", "1");
    headers_add(headers, "keepalive-ping-interval", "50");
    headers_add(headers, "authorization", AS_ROOT);
    RestCall call = {"POST", "/process.Process/Start", .body = body, .headers = headers};
    g_auto(RestAnswer) answer = {0};
    if (!hosted_call(steward->hosted, steward->service, &call, wait, &answer, error))
        return NULL;
    return events_output(answer.body->str, answer.body->len, error);
}

static bool upload(const Steward *steward, const char *path, GBytes *content, const Wait *wait,
                   GError **error)
{
    g_autofree char *escaped = g_uri_escape_string(path, NULL, FALSE);
    g_autofree char *target = g_strconcat("/files?username=root&path=", escaped, NULL);
    return steward_post_form(steward, target, NULL, NULL, "file", content, wait, error);
}

GString *e2b_execute(Account *account, const Record *record, const char *script, GBytes *input,
                     const Wait *wait, GError **error)
{
    const E2b *e2b = (E2b *)account;
    g_autoptr(Service) envd =
        service_for_port(e2b, record, ENVD_PORT, "x-access-token", FACT_ENVD_TOKEN, error);
    Steward steward = {&e2b->hosted, envd, run, upload};
    return envd ? steward_execute(&steward, script, input, wait, error) : NULL;
}

Duct *e2b_dial(Account *account, const Record *record, const Wait *wait, GError **error)
{
    g_autoptr(Service) station =
        service_for_port((E2b *)account, record, STATION_PORT, "e2b-traffic-access-token",
                         FACT_TRAFFIC_TOKEN, error);
    return station ? duct_to_websocket(station, "/", NULL, wait, error) : NULL;
}
