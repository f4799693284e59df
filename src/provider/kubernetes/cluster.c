#include "provider/kubernetes/cluster.h"

#include "base/variables.h"
#include "http/dial.h"
#include "provider/kubernetes/identity.h"
#include "provider/kubernetes/kubeconfig.h"
#include "provider/kubernetes/pod_spec.h"

#define PAGE_SIZE 100
#define PAGES_MAX 1000

/* For one call. `service` only borrows, from the rest and from the cluster. */
typedef struct {
    Service service;
    Identity identity;
    Headers *headers;
    GPtrArray *addresses;
} Approach;

static void approach_clear(Approach *approach)
{
    identity_clear(&approach->identity);
    g_clear_pointer(&approach->headers, g_hash_table_unref);
    g_clear_pointer(&approach->addresses, g_ptr_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Approach, approach_clear)

json_t *member_at(const json_t *object, const char *path)
{
    size_t length = strcspn(path, ".");
    json_t *member = json_object_getn(object, path, length);
    return path[length] ? member_at(member, path + length + 1) : member;
}

static bool choose_namespace(Cluster *cluster, const char *given, GError **error)
{
    cluster->namespace = g_strdup(given ? given : text_at(cluster->config, "namespace"));
    return g_regex_match_simple("^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?\\z", cluster->namespace,
                                G_REGEX_RAW, 0) ||
           fail(error, ERROR_FAILED,
                "\"%s\" cannot be a namespace. Set `namespace` under [kubernetes] to one in lower "
                "case letters, digits and hyphens",
                cluster->namespace);
}

/* A server may have a path of its own, as behind Rancher. */
static void set_paths(Cluster *cluster, GUri *server)
{
    g_autoptr(GString) root = g_string_new(g_uri_get_path(server));
    while (g_str_has_suffix(root->str, "/"))
        g_string_truncate(root, root->len - 1);
    const char *space = cluster->namespace;
    cluster->pods = g_strdup_printf("%s/api/v1/namespaces/%s/pods", root->str, space);
    cluster->events = g_strdup_printf("%s/api/v1/namespaces/%s/events", root->str, space);
    cluster->policies = g_strdup_printf(
        "%s/apis/networking.k8s.io/v1/namespaces/%s/networkpolicies", root->str, space);
    g_autofree char *url =
        g_uri_join(G_URI_FLAGS_ENCODED, g_uri_get_scheme(server), NULL, g_uri_get_host(server),
                   g_uri_get_port(server), root->str, NULL, NULL);
    cluster->account.place = g_strdup_printf("%s, namespace %s", url, space);
}

static Service *service_for(const Cluster *cluster, GUri *server, const char *host)
{
    g_autofree char *url = g_uri_join(G_URI_FLAGS_ENCODED, g_uri_get_scheme(server), NULL, host,
                                      g_uri_get_port(server), "", NULL, NULL);
    g_auto(GStrv) variables = g_strdupv(cluster->variables);
    const char *proxy = text_at(cluster->config, "cluster.proxy-url");
    /* A pod's own cluster is never behind the proxy that leads out of it. */
    if (!g_strcmp0(variable_get((const char *const *)variables, "KUBERNETES_SERVICE_HOST"), host))
        variable_set(&variables, "no_proxy", "*");
    return service_new("Kubernetes", url, *proxy ? NULL : (const char *const *)variables);
}

static bool find_server(Cluster *cluster, GError **error)
{
    const char *given = text_at(cluster->config, "cluster.server");
    const char *name = text_at(cluster->config, "cluster.tls-server-name");
    g_autofree char *url = g_strconcat(strstr(given, "://") ? "" : "https://", given, NULL);
    g_autoptr(GUri) server = g_uri_parse(g_strstrip(url), G_URI_FLAGS_ENCODED, NULL);
    if (!server || !g_strv_contains(STRV("https", "http"), g_uri_get_scheme(server)) ||
        !g_uri_get_host(server) || !*g_uri_get_host(server))
        return fail(error, ERROR_FAILED,
                    "the kubeconfig's cluster needs a server, as in https://HOST:6443");
    set_paths(cluster, server);
    const char *host = g_uri_get_host(server);
    cluster->service = service_for(cluster, server, host);
    if (!*name || g_str_equal(name, host) || !g_str_equal(g_uri_get_scheme(server), "https"))
        return true;
    if (cluster->service->way.proxy || *text_at(cluster->config, "cluster.proxy-url") ||
        g_hostname_is_ip_address(name))
        return fail(error, ERROR_FAILED,
                    "Paddock takes a tls-server-name only if it is no address, and without a "
                    "proxy. Put that name in the kubeconfig's server instead");
    g_free(cluster->service->url);
    cluster->service->url = g_uri_join(G_URI_FLAGS_ENCODED, "https", NULL, name,
                                       g_uri_get_port(server), "", NULL, NULL);
    cluster->real_host = g_strdup(host);
    return true;
}

Cluster *cluster_open(const ProviderAccess *access, GError **error)
{
    const RemoteSettings *settings = &access->settings->remote;
    g_autoptr(Cluster) cluster = g_new0(Cluster, 1);
    cluster->variables = g_strdupv((char **)access->variables);
    cluster->image = g_strdup(settings->kubernetes.image);
    cluster->runtime_class = g_strdup(settings->kubernetes.runtime_class);
    cluster->pull_secret = g_strdup(settings->kubernetes.pull_secret);
    cluster->reserve_percent = settings->kubernetes.reserve_percent;
    cluster->needs_policy = g_str_equal(settings->egress, "enforced");
    cluster->node_selector = node_selector_parse(settings->kubernetes.node_selector, error);
    if (!cluster->node_selector)
        return NULL;
    cluster->config = kubeconfig_load(access->variables, settings->kubernetes.context, error);
    bool is_open = cluster->config &&
                   choose_namespace(cluster, settings->kubernetes.namespace, error) &&
                   kubeconfig_read_pem(json_object_get(cluster->config, "cluster"),
                                       "certificate-authority", &cluster->authority, error) &&
                   find_server(cluster, error);
    return is_open ? g_steal_pointer(&cluster) : NULL;
}

void cluster_free(Cluster *cluster)
{
    g_free(cluster->account.place);
    json_decref(cluster->config);
    g_strfreev(cluster->variables);
    g_clear_pointer(&cluster->service, service_free);
    g_free(cluster->authority);
    g_free(cluster->real_host);
    g_free(cluster->namespace);
    g_free(cluster->pods);
    g_free(cluster->events);
    g_free(cluster->policies);
    g_free(cluster->image);
    g_free(cluster->runtime_class);
    g_free(cluster->pull_secret);
    json_decref(cluster->node_selector);
    g_free(cluster);
}

static Headers *headers_for(const Cluster *cluster, const char *token)
{
    Headers *headers = headers_new();
    if (token)
        headers_add_bearer(headers, token);
    if (*text_at(cluster->config, "user.as"))
        headers_add(headers, "impersonate-user", text_at(cluster->config, "user.as"));
    if (*text_at(cluster->config, "user.as-uid"))
        headers_add(headers, "impersonate-uid", text_at(cluster->config, "user.as-uid"));
    return headers;
}

/* A sandbox can outlast a sign-in, which rewrites the file. The context's credentials are for our
 * cluster only while it still names that. */
static bool identify(const Cluster *cluster, const Identity *refused, Identity *ret,
                     const Wait *wait, GError **error)
{
    const char *const *variables = (const char *const *)cluster->variables;
    g_autoptr(json_t) newer =
        kubeconfig_load(variables, json_get_string(cluster->config, "context"), NULL);
    bool is_ours = json_equal(member_at(newer, "cluster.server"),
                              member_at(cluster->config, "cluster.server"));
    return identity_get(is_ours ? newer : cluster->config, variables, refused, ret, wait, error);
}

/* As with kubectl, no credential goes to a server in plain HTTP, such as `kubectl proxy`. */
static bool approach_make(Approach *approach, const Cluster *cluster, const Identity *refused,
                          const Wait *wait, GError **error)
{
    if (g_str_has_prefix(cluster->service->url, "https:") &&
        !identify(cluster, refused, &approach->identity, wait, error))
        return false;
    g_autoptr(GError) cause = NULL;
    if (cluster->real_host &&
        !(approach->addresses = dial_resolve(cluster->real_host, wait, &cause)))
        return fail(error, ERROR_UNAVAILABLE, "cannot reach Kubernetes at %s: %s",
                    cluster->real_host, cause->message);
    approach->service = *cluster->service;
    approach->service.headers = approach->headers = headers_for(cluster, approach->identity.token);
    Way *way = &approach->service.way;
    const char *proxy = text_at(cluster->config, "cluster.proxy-url");
    way->proxy = *proxy ? proxy : way->proxy;
    way->addresses = approach->addresses;
    way->own_certificate = approach->identity.certificate;
    way->own_key = approach->identity.key;
    way->certificates = cluster->authority ? cluster->authority : way->certificates;
    way->trusts_only_these = cluster->authority;
    way->trusts_anybody =
        json_is_true(member_at(cluster->config, "cluster.insecure-skip-tls-verify"));
    return true;
}

static const char *cure_for(const RestAnswer *answer)
{
    const char *said = text_at(answer->json, "message");
    if (answer->status == 401)
        return "Renew the kubeconfig's credentials, until `kubectl get pods` works";
    if (answer->status == 403 && strstr(said, " cannot "))
        return "Give that account the Role in packaging/kubernetes/sandboxes.yaml";
    if (strstr(said, "violates PodSecurity"))
        return "Use a namespace like that in packaging/kubernetes/sandboxes.yaml";
    if (strstr(said, "exceeded quota"))
        return "Pause or remove a workspace, ask for less, or raise the quota";
    if (strstr(said, "RuntimeClass"))
        return "Check `runtime_class` under [kubernetes]";
    if (answer->status == 404 && g_str_equal(text_at(answer->json, "details.kind"), "namespaces"))
        return "Create it, or set `namespace` under [kubernetes]";
    return NULL;
}

static bool fail_with_cure(GError **error, GError **cause, const RestAnswer *answer)
{
    const char *cure = cure_for(answer);
    /* A 404 from anything else on the way must not pass for a pod that is gone. */
    if (!cure && answer->status == 404 && !json_has_string(answer->json, "reason", "NotFound"))
        cure = "Check the kubeconfig's server";
    return cure ? fail(error, ERROR_FAILED, "%s. %s", (*cause)->message, cure)
                : fail_with(error, cause);
}

/* After a 401, which has had no effect, it is sent once more if there are newer credentials. */
static bool call_as(const Cluster *cluster, const RestCall *call, const Identity *refused,
                    const Wait *wait, RestAnswer *answer, GError **error)
{
    g_auto(Approach) approach = {0};
    g_autoptr(GError) cause = NULL;
    if (!approach_make(&approach, cluster, refused, wait, error))
        return false;
    if (rest_call(&approach.service, call, wait, answer, &cause))
        return true;
    if (answer->status != 401 || refused)
        return fail_with_cure(error, &cause, answer);
    rest_answer_clear(answer);
    return call_as(cluster, call, &approach.identity, wait, answer, error);
}

bool cluster_call(const Cluster *cluster, const char *method, const char *path, const json_t *body,
                  const Wait *wait, RestAnswer *ret, GError **error)
{
    g_auto(RestAnswer) unwanted = {0};
    char *text = body ? json_to_line(body) : NULL;
    g_autoptr(GBytes) bytes = text ? g_bytes_new_take(text, strlen(text)) : NULL;
    g_autoptr(Headers) headers = headers_new();
    if (body)
        headers_add(headers, "content-type",
                    g_str_equal(method, "PATCH") ? "application/merge-patch+json"
                                                 : "application/json");
    RestCall call = {method, path, .body = bytes, .headers = headers, .is_repeatable = true};
    return call_as(cluster, &call, NULL, wait, ret ? ret : &unwanted, error);
}

json_t *cluster_list(const Cluster *cluster, const char *path, const char *query, const Wait *wait,
                     GError **error)
{
    g_autoptr(json_t) items = json_array();
    g_autofree char *next = NULL;
    for (int page = 0; page < PAGES_MAX; page++) {
        g_autofree char *whole =
            g_strdup_printf("%s?limit=%d%s%s%s%s", path, PAGE_SIZE, *query ? "&" : "", query,
                            next ? "&continue=" : "", next ? next : "");
        g_auto(RestAnswer) answer = {0};
        g_autoptr(GError) cause = NULL;
        bool has_page = cluster_call(cluster, "GET", whole, NULL, wait, &answer, &cause);
        /* The list has been forgotten between two pages. */
        if (answer.status == 410 && next) {
            json_array_clear(items);
            g_clear_pointer(&next, g_free);
            continue;
        }
        if (!has_page) {
            fail_with(error, &cause);
            return NULL;
        }
        if (!g_str_has_suffix(text_at(answer.json, "kind"), "List"))
            break;
        json_array_extend(items, json_object_get(answer.json, "items"));
        if (!*text_at(answer.json, "metadata.continue"))
            return g_steal_pointer(&items);
        g_free(next);
        next = g_uri_escape_string(text_at(answer.json, "metadata.continue"), NULL, FALSE);
    }
    fail(error, ERROR_FAILED, "%s does not answer like Kubernetes. Check the kubeconfig's server",
         cluster->service->url);
    return NULL;
}

Duct *cluster_connect(const Cluster *cluster, const char *path, const Wait *wait, GError **error)
{
    g_auto(Approach) approach = {0};
    g_autoptr(Headers) headers = headers_new();
    headers_add(headers, "sec-websocket-protocol", "v5.channel.k8s.io, v4.channel.k8s.io");
    return approach_make(&approach, cluster, NULL, wait, error)
               ? duct_to_channels(&approach.service, path, headers, wait, error)
               : NULL;
}
