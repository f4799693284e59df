#include "provider/kubernetes/kubeconfig.h"

#include <sys/stat.h>

#include "base/variables.h"
#include "provider/kubernetes/yaml_json.h"

#define ACCOUNT_FOLDER "/var/run/secrets/kubernetes.io/serviceaccount"

typedef enum { TEXT, PATH, PROGRAM, FLAG, LIST, MAPPING } Shape;

static const struct {
    const char *section, *key;
    Shape shape;
} members[] = {
    {"context", "cluster", TEXT},
    {"context", "user", TEXT},
    {"context", "namespace", TEXT},
    {"cluster", "server", TEXT},
    {"cluster", "certificate-authority", PATH},
    {"cluster", "certificate-authority-data", TEXT},
    {"cluster", "insecure-skip-tls-verify", FLAG},
    {"cluster", "tls-server-name", TEXT},
    {"cluster", "proxy-url", TEXT},
    {"user", "client-certificate", PATH},
    {"user", "client-certificate-data", TEXT},
    {"user", "client-key", PATH},
    {"user", "client-key-data", TEXT},
    {"user", "token", TEXT},
    {"user", "tokenFile", PATH},
    {"user", "username", TEXT},
    {"user", "as", TEXT},
    {"user", "as-uid", TEXT},
    {"user", "as-groups", LIST},
    {"user", "as-user-extra", MAPPING},
    {"user", "auth-provider", MAPPING},
    {"user", "exec", MAPPING},
    {"exec", "apiVersion", TEXT},
    {"exec", "command", PROGRAM},
    {"exec", "args", LIST},
    {"exec", "env", LIST},
    {"exec", "provideClusterInfo", FLAG},
};

static const char *const kinds[][2] = {
    {"contexts", "context"}, {"clusters", "cluster"}, {"users", "user"}};

/* The first file to define a name has all of it. `merged` is {KIND: {NAME: {file, content}}}. */
static void merge_file(json_t *merged, const json_t *config, const char *path)
{
    const char *current = json_get_string(config, "current-context");
    if (current && *current && !json_object_get(merged, "current"))
        json_object_set_new(merged, "current", json_string(current));
    for (size_t kind = 0; kind < G_N_ELEMENTS(kinds); kind++) {
        const json_t *list = json_object_get(config, kinds[kind][0]);
        json_t *known = json_object_get(merged, kinds[kind][1]);
        for (size_t i = 0; i < json_array_size(list); i++) {
            const json_t *entry = json_array_get(list, i);
            const char *name = json_get_string(entry, "name");
            if (name && !json_object_get(known, name))
                json_object_set_new(known, name,
                                    json_pack("{sosO*}", "file", json_bytes(path), "content",
                                              json_object_get(entry, kinds[kind][1])));
        }
    }
}

static bool add_file(json_t *merged, const char *path, GError **error)
{
    g_autoptr(GError) unread = NULL;
    g_autofree char *text = NULL;
    gsize size = 0;
    struct stat status;
    /* A pipe would be the caller's, and could be read only once. */
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return g_str_equal(path, "/dev/null") ||
               fail(error, ERROR_FAILED, "%s is not a plain file. Check KUBECONFIG", path);
    if (!g_file_get_contents(path, &text, &size, &unread))
        return g_error_matches(unread, G_FILE_ERROR, G_FILE_ERROR_NOENT) ||
               fail(error, ERROR_FAILED, "%s", unread->message);
    g_autoptr(json_t) config = yaml_to_json(text, size, error);
    if (!config)
        return fail_prefix(error, "%s", path);
    if (!json_is_object(config) && !json_is_null(config))
        return fail(error, ERROR_FAILED, "%s is not a kubeconfig. Check KUBECONFIG", path);
    merge_file(merged, config, path);
    return true;
}

static const char *lacks_shape(const json_t *value, Shape shape)
{
    switch (shape) {
    case FLAG:
        return json_is_boolean(value) ? NULL : "true or false";
    case LIST:
        return json_is_array(value) ? NULL : "a list";
    case MAPPING:
        return json_is_object(value) ? NULL : "a mapping";
    default:
        return json_is_string(value) ? NULL : "text. Put it in quotes";
    }
}

static bool is_empty(const json_t *value)
{
    return !value || json_is_null(value) || (json_is_string(value) && !json_string_length(value)) ||
           (json_is_array(value) && !json_array_size(value));
}

static bool tidy(json_t *content, const char *section, const char *folder, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(members); i++) {
        const char *key = members[i].key;
        json_t *value = json_object_get(content, key);
        Shape shape = members[i].shape;
        if (!g_str_equal(members[i].section, section))
            continue;
        if (is_empty(value)) {
            json_object_del(content, key);
        } else if (lacks_shape(value, shape)) {
            return fail(error, ERROR_FAILED, "%s must be %s", key, lacks_shape(value, shape));
        } else if (shape == PATH || (shape == PROGRAM && strchr(json_string_value(value), '/'))) {
            g_autofree char *path = g_canonicalize_filename(json_string_value(value), folder);
            json_object_set_new(content, key, json_text(path));
        } else if (shape == MAPPING && !tidy(value, key, folder, error)) {
            return false;
        }
    }
    return true;
}

static json_t *choose(const json_t *merged, const char *kind, const char *name, GError **error)
{
    const json_t *entry = json_object_get(json_object_get(merged, kind), name);
    if (!entry) {
        fail(error, ERROR_FAILED,
             "the kubeconfig has no %s called \"%s\". `kubectl config get-%ss` lists them", kind,
             name, kind);
        return NULL;
    }
    g_autofree char *path = json_to_bytes(json_object_get(entry, "file"));
    g_autofree char *folder = g_path_get_dirname(path);
    const json_t *given = json_object_get(entry, "content");
    g_autoptr(json_t) content = json_is_object(given) ? json_deep_copy(given) : json_object();
    if (tidy(content, kind, folder, error))
        return g_steal_pointer(&content);
    fail_prefix(error, "%s: the %s \"%s\"", path, kind, name);
    return NULL;
}

static json_t *from_context(const json_t *merged, const char *name, GError **error)
{
    g_autoptr(json_t) context = choose(merged, "context", name, error);
    if (!context)
        return NULL;
    const char *cluster_name = json_get_string(context, "cluster");
    const char *user_name = json_get_string(context, "user");
    g_autoptr(json_t) cluster = choose(merged, "cluster", cluster_name ? cluster_name : "", error);
    if (!cluster)
        return NULL;
    g_autoptr(json_t) user = user_name ? choose(merged, "user", user_name, error) : json_object();
    const char *namespace = json_get_string(context, "namespace");
    return user ? json_pack("{sssOsOss}", "context", name, "cluster", cluster, "user", user,
                            "namespace", namespace ? namespace : "default")
                : NULL;
}

/* NULL if this is no pod, or it has no token. */
static json_t *from_service_account(const char *const *variables)
{
    const char *host = variable_get(variables, "KUBERNETES_SERVICE_HOST");
    const char *port = variable_get(variables, "KUBERNETES_SERVICE_PORT");
    g_autofree char *namespace = NULL;
    if (!host || !port || !g_file_get_contents(ACCOUNT_FOLDER "/namespace", &namespace, NULL, NULL))
        return NULL;
    g_autofree char *server = strchr(host, ':') ? g_strdup_printf("https://[%s]:%s", host, port)
                                                : g_strdup_printf("https://%s:%s", host, port);
    return json_pack("{s{soss}s{ss}so}", "cluster", "server", json_text(server),
                     "certificate-authority", ACCOUNT_FOLDER "/ca.crt", "user", "tokenFile",
                     ACCOUNT_FOLDER "/token", "namespace", json_text(g_strstrip(namespace)));
}

json_t *kubeconfig_load(const char *const *variables, const char *context, GError **error)
{
    const char *listed = variable_get(variables, "KUBECONFIG");
    const char *home = variable_real_home(variables);
    g_autofree char *usual = g_build_filename(home ? home : "/", ".kube/config", NULL);
    g_auto(GStrv) paths = listed ? g_strsplit(listed, ":", 0) : g_strdupv((char **)STRV(usual));
    g_autoptr(json_t) merged = json_pack("{s{}s{}s{}}", "context", "cluster", "user");
    for (char **path = paths; *path; path++)
        if (**path && !add_file(merged, *path, error))
            return NULL;
    const char *chosen = context ? context : json_get_string(merged, "current");
    bool has_contexts = json_object_size(json_object_get(merged, "context"));
    if (chosen && has_contexts)
        return from_context(merged, chosen, error);
    json_t *own = chosen ? NULL : from_service_account(variables);
    if (!own && has_contexts)
        fail(error, ERROR_FAILED,
             "the kubeconfig has no current context. Set `context` under [kubernetes], or run "
             "`kubectl config use-context`");
    else if (!own)
        fail(error, ERROR_FAILED,
             "no Kubernetes cluster is set up in %s. Set KUBECONFIG to your cluster's file",
             listed ? listed : usual);
    return own;
}

static char *decode(const char *base64)
{
    gsize size;
    g_autofree guchar *bytes = g_base64_decode(base64, &size);
    return g_strndup((const char *)bytes, size);
}

bool kubeconfig_read_pem(const json_t *section, const char *key, char **ret, GError **error)
{
    g_autofree char *data_key = g_strconcat(key, "-data", NULL), *text = NULL;
    const char *data = json_get_string(section, data_key), *path = json_get_string(section, key);
    g_autoptr(GError) unread = NULL;
    if (data)
        text = decode(data);
    else if (path && !g_file_get_contents(path, &text, NULL, &unread))
        return fail(error, ERROR_FAILED, "the kubeconfig's %s: %s", key, unread->message);
    if ((data || path) && !(text && strstr(text, "-----BEGIN ")))
        return data ? fail(error, ERROR_FAILED, "the kubeconfig's %s must be PEM, in base64",
                           data_key)
                    : fail(error, ERROR_FAILED, "the kubeconfig's %s, %s, must be PEM", key, path);
    /* A byte-order mark would hide the first line. */
    *ret = text ? g_strdup(strstr(text, "-----BEGIN ")) : NULL;
    return true;
}
