/* Reaching into a sandbox. Its addresses and its token may change, so each is asked for anew. */
#include "provider/daytona/daytona.h"
#include "provider/daytona/states.h"
#include "provider/hosted/script.h"
#include "provider/remote/station.h"

/* The toolbox's own limit is ten seconds. This stays short of what rest_call() takes for a cut. */
#define COMMAND_SECONDS 110

/* The toolbox runs as the image's user. The script is the argument, quoted, both times. */
#define AS_ROOT                                                                                    \
    "[ \"$(id -u)\" != 0 ] || exec /bin/sh -c %1$s\n"                                              \
    "! sudo -n /bin/sh -c : </dev/null >/dev/null 2>&1 || exec sudo -n /bin/sh -c %1$s\n"          \
    "echo " NOT_ROOT
#define NOT_ROOT "paddock-is-not-root"

/* The command is read by whichever shell the image has, zsh perhaps, from its stdin. */
static GString *run(const Steward *steward, const char *script, const Wait *wait, GError **error)
{
    g_autofree char *quoted = g_shell_quote(script);
    g_autofree char *command = g_strconcat("/bin/sh -c ", quoted, " </dev/null", NULL);
    g_autoptr(json_t) body =
        json_pack("{sosi}", "command", json_text(command), "timeout", COMMAND_SECONDS);
    g_auto(RestAnswer) answer = {0};
    RestCall call = {"POST", "/process/execute", body};
    if (!hosted_call(steward->hosted, steward->service, &call, wait, &answer, error))
        return NULL;
    return g_string_new(json_get_string(answer.json, "result"));
}

static bool upload(const Steward *steward, const char *path, GBytes *content, const Wait *wait,
                   GError **error)
{
    return steward_post_form(steward, "/files/bulk-upload", "files[0].path", path, "files[0].file",
                             content, wait, error);
}

static Service *find_toolbox(const Hosted *hosted, const char *id, const Wait *wait, GError **error)
{
    g_autoptr(json_t) sandbox = hosted_ask(hosted, "GET", NULL, wait, error, "/sandbox/%s", id);
    if (!sandbox || (phase_of(sandbox) == PHASE_RISING &&
                     !phase_reach(hosted, id, PHASE_STARTED, NULL, wait, error)))
        return NULL;
    const char *given = json_get_string(sandbox, "toolboxProxyUrl");
    g_autofree char *proxy = hosted_url(given, "Daytona's toolboxProxyUrl", error);
    if (!proxy)
        return NULL;
    if (g_ascii_strncasecmp(proxy, "https:", 6) &&
        !g_ascii_strncasecmp(hosted->api->url, "https:", 6)) {
        fail(error, ERROR_FAILED,
             "Daytona names a toolbox proxy without TLS, which your key must not go to");
        return NULL;
    }
    g_autofree char *url = g_strconcat(proxy, "/", id, NULL);
    Service *toolbox = service_at(hosted->api, url);
    headers_put_all(toolbox->headers, hosted->api->headers);
    return toolbox;
}

GString *daytona_execute(Account *account, const Record *record, const char *script, GBytes *input,
                         const Wait *wait, GError **error)
{
    const Hosted *hosted = (Hosted *)account;
    g_autoptr(Service) toolbox = find_toolbox(hosted, record->id, wait, error);
    if (!toolbox)
        return NULL;
    g_autofree char *quoted = g_shell_quote(script);
    g_autofree char *as_root = g_strdup_printf(AS_ROOT, quoted);
    Steward steward = {hosted, toolbox, run, upload};
    g_autoptr(GString) output = steward_execute(&steward, as_root, input, wait, error);
    if (output && strstr(output->str, NOT_ROOT)) {
        fail(error, ERROR_FAILED,
             "the sandbox's user at Daytona is not root, and has no sudo without a password. Set "
             "`image` under [daytona] to one where it is, or has");
        return NULL;
    }
    return g_steal_pointer(&output);
}

Duct *daytona_dial(Account *account, const Record *record, const Wait *wait, GError **error)
{
    const Hosted *hosted = (Hosted *)account;
    g_autoptr(json_t) link =
        hosted_ask(hosted, "GET", NULL, wait, error, "/sandbox/%s/ports/%d/preview-url", record->id,
                   STATION_PORT);
    const char *token = json_get_string(link, "token");
    g_autofree char *url =
        link ? hosted_url(json_get_string(link, "url"), "Daytona's preview link", error) : NULL;
    if (!url)
        return NULL;
    g_autoptr(Service) station = service_at(hosted->api, url);
    headers_add(station->headers, "x-daytona-preview-token", token ? token : "");
    headers_add(station->headers, "x-daytona-skip-preview-warning", "true");
    return duct_to_websocket(station, "/", NULL, wait, error);
}
