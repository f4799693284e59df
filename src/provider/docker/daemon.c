#include "provider/docker/daemon.h"

#include "base/variables.h"

#define USUAL_SOCKET "/var/run/docker.sock"
/* As 1.N: the oldest with all that we ask for, and the newest that this was written for. */
#define OLDEST_API 40
#define NEWEST_API 47

char *daemon_settings_folder(const char *const *variables)
{
    const char *chosen = variable_get(variables, "DOCKER_CONFIG"),
               *home = variable_get(variables, "HOME");
    return chosen ? g_strdup(chosen) : g_build_filename(home ? home : "/", ".docker", NULL);
}

typedef struct {
    char *host;
    char *certificates; /* A folder, if it takes TLS. */
} Endpoint;

static void endpoint_clear(Endpoint *endpoint)
{
    g_free(endpoint->host);
    g_free(endpoint->certificates);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Endpoint, endpoint_clear)

/* Docker Desktop and rootless Docker are found this way. */
static bool read_context(const char *const *variables, Endpoint *ret, GError **error)
{
    g_autofree char *folder = daemon_settings_folder(variables);
    g_autofree char *file = g_build_filename(folder, "config.json", NULL);
    g_autoptr(json_t) settings = json_read_file(file, NULL);
    const char *name = variable_get(variables, "DOCKER_CONTEXT");
    name = name ? name : json_get_string(settings, "currentContext");
    if (!name || !*name || g_str_equal(name, "default"))
        return true;
    g_autofree char *id = g_compute_checksum_for_string(G_CHECKSUM_SHA256, name, -1);
    g_autofree char *meta = g_build_filename(folder, "contexts/meta", id, "meta.json", NULL);
    g_autofree char *keys = g_build_filename(folder, "contexts/tls", id, "docker", NULL);
    g_autoptr(json_t) context = json_read_file(meta, NULL);
    ret->host = g_strdup(
        json_get_string(json_object_get(json_object_get(context, "Endpoints"), "docker"), "Host"));
    ret->certificates = access(keys, F_OK) == 0 ? g_steal_pointer(&keys) : NULL;
    return ret->host || fail(error, ERROR_FAILED,
                             "Docker has no context called \"%s\". See `docker context ls`", name);
}

static char *usual_host(const char *const *variables)
{
    const char *runtime = variable_get(variables, "XDG_RUNTIME_DIR");
    const char *const sockets[][2] = {{USUAL_SOCKET, ""},
                                      {runtime, "/docker.sock"},
                                      {runtime, "/podman/podman.sock"},
                                      {"/run/podman/podman.sock", ""}};
    for (size_t i = 0; i < G_N_ELEMENTS(sockets); i++) {
        g_autofree char *path =
            sockets[i][0] ? g_strconcat(sockets[i][0], sockets[i][1], NULL) : NULL;
        if (path && access(path, F_OK) == 0)
            return g_strconcat("unix://", path, NULL);
    }
    return g_strdup("unix://" USUAL_SOCKET);
}

static bool find_endpoint(const ProviderAccess *access, Endpoint *ret, GError **error)
{
    const char *const *variables = access->variables;
    const char *named = variable_get(variables, "DOCKER_HOST");
    const char *keys = variable_get(variables, "DOCKER_CERT_PATH");
    ret->host = g_strdup(named ? named : access->settings->remote.docker.host);
    if (ret->host && variable_get(variables, "DOCKER_TLS_VERIFY"))
        ret->certificates = keys ? g_strdup(keys) : daemon_settings_folder(variables);
    if (!ret->host && !read_context(variables, ret, error))
        return false;
    ret->host = ret->host ? ret->host : usual_host(variables);
    return true;
}

static bool read_pem(const char *folder, const char *name, const char **ret, GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return g_file_get_contents(path, (char **)ret, NULL, error);
}

static Service *service_for(const Endpoint *endpoint, GError **error)
{
    const char *host = endpoint->host, *keys = endpoint->certificates;
    bool is_local = g_str_has_prefix(host, "unix://");
    if (!is_local && !g_str_has_prefix(host, "tcp://")) {
        fail(error, ERROR_FAILED,
             "Docker's host must begin with unix:// or tcp://, and \"%s\" does not. For a daemon "
             "behind ssh, forward its socket, or use `--provider ssh`",
             host);
        return NULL;
    }
    g_autofree char *url = is_local ? g_strdup("http://docker")
                                    : g_strconcat(keys ? "https" : "http", strchr(host, ':'), NULL);
    g_autoptr(Service) service = service_new("Docker", url, NULL);
    Way *way = &service->way;
    way->socket = is_local ? g_strdup(host + strlen("unix://")) : NULL;
    way->trusts_only_these = true;
    if (way->socket && access(way->socket, W_OK) < 0) {
        fail(error, ERROR_UNAVAILABLE, "cannot reach Docker at %s: %s. %s", way->socket,
             g_strerror(errno),
             errno == EACCES ? "Join the group that owns it, or run rootless Docker or Podman"
                             : "Start Docker or Podman's service, or set DOCKER_HOST");
        return NULL;
    }
    return is_local || !keys ||
                   (read_pem(keys, "ca.pem", &way->certificates, error) &&
                    read_pem(keys, "cert.pem", &way->own_certificate, error) &&
                    read_pem(keys, "key.pem", &way->own_key, error))
               ? g_steal_pointer(&service)
               : NULL;
}

static guint minor_of(const json_t *version, const char *key)
{
    const char *text = json_get_string(version, key);
    return text && g_str_has_prefix(text, "1.") ? (guint)g_ascii_strtoull(text + 2, NULL, 10) : 0;
}

Service *daemon_open(const ProviderAccess *access, char **ret_host, const Wait *wait,
                     GError **error)
{
    g_auto(Endpoint) endpoint = {0};
    g_auto(RestAnswer) answer = {0};
    g_autoptr(Service) bare =
        find_endpoint(access, &endpoint, error) ? service_for(&endpoint, error) : NULL;
    if (!bare || !rest_call(bare, &(RestCall){"GET", "/version"}, wait, &answer, error))
        return NULL;
    guint newest = minor_of(answer.json, "ApiVersion");
    if (newest < OLDEST_API) {
        fail(error, ERROR_FAILED, "what answers at %s is not Docker 19.03 or later, or Podman",
             endpoint.host);
        return NULL;
    }
    g_autofree char *url =
        g_strdup_printf("%s/v1.%u", bare->url,
                        MAX(MIN(newest, NEWEST_API), minor_of(answer.json, "MinAPIVersion")));
    *ret_host = g_steal_pointer(&endpoint.host);
    return service_at(bare, url);
}
