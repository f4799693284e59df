/* A container for each sandbox, by the Engine API. It goes by its record's name throughout, so a
 * request that is cut and sent again cannot make a second. */
#include "base/string_sets.h"
#include "provider/docker/daemon.h"
#include "provider/docker/pull.h"
#include "provider/remote/driver.h"

/* Beside the workload's: the station, the guest, and their helpers. */
#define OWN_PROCESSES 16
#define CREATE_MS 120000

typedef struct {
    Account account;
    Service *daemon;
    char **variables;
    char *runtime;
} Docker;

static Account *open_account(const ProviderAccess *access, const Wait *wait, GError **error)
{
    char *host;
    Service *daemon = daemon_open(access, &host, wait, error);
    if (!daemon)
        return NULL;
    Docker *docker = g_new(Docker, 1);
    *docker = (Docker){{.place = host},
                       daemon,
                       g_strdupv((char **)access->variables),
                       g_strdup(access->settings->remote.docker.runtime)};
    return &docker->account;
}

static void close_account(Account *account)
{
    Docker *docker = (Docker *)account;
    service_free(docker->daemon);
    g_strfreev(docker->variables);
    g_free(docker->runtime);
    g_free(docker);
}

static bool call(Account *account, const char *method, const char *id, const char *rest,
                 const json_t *body, const Wait *wait, RestAnswer *ret, GError **error)
{
    g_autofree char *escaped = g_uri_escape_string(id, NULL, FALSE);
    g_autofree char *path = g_strconcat("/containers/", escaped, rest, NULL);
    return rest_call(((Docker *)account)->daemon, &(RestCall){method, path, body}, wait, ret,
                     error);
}

/* The daemon refuses a limit of more CPUs than it has. */
static double cpus_for(const Docker *docker, double wanted, const Wait *wait)
{
    g_auto(RestAnswer) answer = {0};
    if (wanted > 1)
        rest_call(docker->daemon, &(RestCall){"GET", "/info"}, wait, &answer, NULL);
    double most = (double)json_get_integer(answer.json, "NCPU");
    return most > 0 ? MIN(wanted, most) : wanted;
}

static json_t *describe(const Docker *docker, const Record *record, const Order *order,
                        const Wait *wait)
{
    const Limits *limits = &order->limits;
    json_t *host = json_pack(
        "{ss s[s] s[ssss] s[s] s{ss} sI sI sI sI sI sb sb ss* s{ss}}", "NetworkMode", "none",
        "CapDrop", "ALL", "CapAdd", "NET_ADMIN", "SETUID", "SETGID", "CHOWN", "SecurityOpt",
        "no-new-privileges", "Sysctls", "net.ipv4.ip_unprivileged_port_start", "0", "Memory",
        (json_int_t)limits->memory, "MemorySwap", (json_int_t)limits->memory, "ShmSize",
        (json_int_t)limits->memory / 2, "NanoCpus",
        (json_int_t)(cpus_for(docker, limits->cpus, wait) * 1e9), "PidsLimit",
        (json_int_t)limits->processes + OWN_PROCESSES, "AutoRemove", !order->is_lasting, "Init",
        false, "Runtime", docker->runtime, "LogConfig", "Type", "none");
    return json_pack("{ss s[sss] s[] ss ss ss s{s[s]} s{ss ss} so}", "Image", order->image,
                     "Entrypoint", "/bin/sh", "-c", order->entry, "Cmd", "User", "0:0",
                     "WorkingDir", "/", "Hostname", "paddock", "Healthcheck", "Test", "NONE",
                     "Labels", LABEL_OWNER, docker->account.owner, LABEL_NAME, record->name,
                     "HostConfig", host);
}

static bool create(Account *account, const Record *record, const json_t *body, GError **error)
{
    g_autofree char *query = g_strconcat("?name=", record->name, NULL);
    Wait sure = wait_for(CREATE_MS, -1);
    return call(account, "POST", "create", query, body, &sure, NULL, error);
}

static bool launch(Account *account, Record *record, const Order *order, const Wait *wait,
                   GError **error)
{
    const Docker *docker = (Docker *)account;
    g_autoptr(json_t) body = describe(docker, record, order, wait);
    g_autoptr(GError) cause = NULL;
    if (!create(account, record, body, &cause) && !error_is(cause, ERROR_NOT_FOUND))
        return fail_with(error, &cause);
    if (cause && !(image_pull(docker->daemon, (const char *const *)docker->variables, order->image,
                              order->progress, wait, error) &&
                   create(account, record, body, error)))
        return false;
    return record_set_id(record, record->name, error) &&
           (call(account, "POST", record->id, "/start", NULL, wait, NULL, error) ||
            fail_prefix(error, "cannot start a container of %s, which must have /bin/sh",
                        order->image));
}

/* As Docker has it, or "removing" if it is gone. */
static char *read_state(Account *account, const Record *record, const Wait *wait, GError **error)
{
    g_auto(RestAnswer) answer = {0};
    g_autoptr(GError) cause = NULL;
    if (!call(account, "GET", record->id, "/json", NULL, wait, &answer, &cause) &&
        answer.status != 404) {
        fail_with(error, &cause);
        return NULL;
    }
    const char *state = json_get_string(json_object_get(answer.json, "State"), "Status");
    return g_strdup(state ? state : "removing");
}

static bool find(Account *account, const Record *record, Presence *ret, const Wait *wait,
                 GError **error)
{
    g_autofree char *state = read_state(account, record, wait, error);
    if (state)
        *ret = g_str_equal(state, "running")                      ? PRESENCE_RUNNING
               : g_strv_contains(STRV("removing", "dead"), state) ? PRESENCE_GONE
                                                                  : PRESENCE_RESTING;
    return state != NULL;
}

static bool pause_machine(Account *account, const Record *record, const Wait *wait, GError **error)
{
    return call(account, "POST", record->id, "/pause", NULL, wait, NULL, error);
}

static bool resume(Account *account, Record *record, const Order *order, const Wait *wait,
                   GError **error)
{
    g_autofree char *state = read_state(account, record, wait, error);
    return state &&
           call(account, "POST", record->id, g_str_equal(state, "paused") ? "/unpause" : "/start",
                NULL, wait, NULL, error);
}

/* Podman removes no paused container, and would wait for one to end by itself. 409 says that its
 * removal is under way. */
static bool remove_machine(Account *account, const char *id, const Wait *wait, GError **error)
{
    g_auto(RestAnswer) answer = {0};
    g_autoptr(GError) cause = NULL;
    call(account, "POST", id, "/unpause", NULL, wait, NULL, NULL);
    return call(account, "DELETE", id, "?force=true&v=true", NULL, wait, &answer, &cause) ||
           answer.status == 404 || answer.status == 409 || fail_with(error, &cause);
}

static json_t *list(Account *account, const Wait *wait, GError **error)
{
    g_autofree char *filters =
        g_strdup_printf("{\"label\":[\"" LABEL_OWNER "=%s\"]}", account->owner);
    g_autofree char *escaped = g_uri_escape_string(filters, NULL, FALSE);
    g_autofree char *query = g_strconcat("?all=true&filters=", escaped, NULL);
    g_auto(RestAnswer) answer = {0};
    if (!call(account, "GET", "json", query, NULL, wait, &answer, error))
        return NULL;
    json_t *machines = json_object();
    for (size_t i = 0; i < json_array_size(answer.json); i++) {
        const json_t *container = json_array_get(answer.json, i),
                     *labels = json_object_get(container, "Labels");
        if (json_has_string(labels, LABEL_OWNER, account->owner))
            json_object_set(machines, json_get_string(container, "Id"),
                            json_object_get(labels, LABEL_NAME));
    }
    return machines;
}

/* It is root, so nothing of the image's may lead it to a folder that the workload can write. */
static Duct *run(Account *account, const Record *record, const char *script, const Wait *wait,
                 GError **error)
{
    g_autoptr(json_t) command = json_pack("{s[sss] s[ss] sb sb sb}", "Cmd", "/bin/sh", "-c", script,
                                          "Env", "LD_PRELOAD=", "LD_LIBRARY_PATH=", "AttachStdin",
                                          true, "AttachStdout", true, "AttachStderr", true);
    g_auto(RestAnswer) answer = {0};
    if (!call(account, "POST", record->id, "/exec", command, wait, &answer, error))
        return NULL;
    const char *id = json_get_string(answer.json, "Id");
    g_autofree char *escaped = g_uri_escape_string(id ? id : "", NULL, FALSE);
    g_autofree char *path = g_strconcat("/exec/", escaped, "/start", NULL);
    g_autoptr(json_t) how = json_pack("{sb sb}", "Detach", false, "Tty", false);
    return duct_to_hijacked(((Docker *)account)->daemon, path, how, wait, error);
}

const Driver docker_driver = {
    .open = open_account,
    .close = close_account,
    .launch = launch,
    .find = find,
    .pause = pause_machine,
    .resume = resume,
    .remove = remove_machine,
    .list = list,
    .run = run,
    .is_disposable = true,
    .is_container = true,
    .pause_keeps_processes = true,
    .enforcement = {"Docker", "Docker", "Docker"},
};
