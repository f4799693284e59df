#include "provider/kubernetes/identity.h"

#include "base/child.h"
#include "base/files.h"
#include "base/json_pick.h"
#include "base/text.h"
#include "base/variables.h"
#include "provider/kubernetes/kubeconfig.h"
#include "provider/kubernetes/memo.h"

#define PLUGIN_API "client.authentication.k8s.io/"
#define PLUGIN_MS 60000
#define PLUGIN_OUTPUT_MAX (1 << 20)
/* So that a credential does not expire on its way. */
#define EXPIRY_MARGIN_SECONDS 10

static const char *const unsupported[][2] = {
    {"auth-provider", "Have your cloud's tool write it again, with an exec plugin such as "
                      "gke-gcloud-auth-plugin or kubelogin"},
    {"username", "Use a token, a client certificate or an exec plugin"},
    {"as-groups", "Use credentials of the account itself"},
    {"as-user-extra", "Use credentials of the account itself"},
};

void identity_clear(Identity *identity)
{
    g_clear_pointer(&identity->token, g_free);
    g_clear_pointer(&identity->certificate, g_free);
    g_clear_pointer(&identity->key, g_free);
}

static bool identity_equal(const Identity *one, const Identity *other)
{
    return !g_strcmp0(one->token, other->token) && !g_strcmp0(one->certificate, other->certificate);
}

static json_t *cluster_info(const json_t *cluster)
{
    json_t *info = json_pick(
        cluster, STRV("server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url"));
    g_autofree char *authority = NULL;
    if (kubeconfig_read_pem(cluster, "certificate-authority", &authority, NULL) && authority) {
        g_autofree char *data = g_base64_encode((const guchar *)authority, strlen(authority));
        json_object_set_new(info, "certificate-authority-data", json_string(data));
    }
    const json_t *extensions = json_object_get(cluster, "extensions");
    for (size_t i = 0; i < json_array_size(extensions); i++) {
        const json_t *each = json_array_get(extensions, i);
        if (json_has_string(each, "name", PLUGIN_API "exec"))
            json_object_set_new(info, "config", json_deep_copy(json_object_get(each, "extension")));
    }
    return info;
}

/* NULL if a name or a value is not text. */
static char **plugin_variables(const json_t *exec, const json_t *cluster, const char *const *own)
{
    g_auto(GStrv) variables = g_strdupv((char **)own);
    if (variable_real_home(own))
        variable_set(&variables, "HOME", variable_real_home(own));
    const json_t *added = json_object_get(exec, "env");
    for (size_t i = 0; i < json_array_size(added); i++) {
        const char *name = json_get_string(json_array_get(added, i), "name");
        const char *value = json_get_string(json_array_get(added, i), "value");
        if (!name || !*name || strchr(name, '=') || !value)
            return NULL;
        variable_set(&variables, name, value);
    }
    g_autoptr(json_t) info =
        json_pack("{sssss{sbso*}}", "apiVersion", json_get_string(exec, "apiVersion"), "kind",
                  "ExecCredential", "spec", "interactive", false, "cluster",
                  json_get_flag(exec, "provideClusterInfo") ? cluster_info(cluster) : NULL);
    g_autofree char *line = json_to_line(info);
    variable_set(&variables, "KUBERNETES_EXEC_INFO", line);
    return g_steal_pointer(&variables);
}

static char **plugin_arguments(const char *program, const json_t *arguments)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add(words, program);
    for (size_t i = 0; i < json_array_size(arguments); i++) {
        if (!json_is_string(json_array_get(arguments, i)))
            return NULL;
        g_strv_builder_add(words, json_string_value(json_array_get(arguments, i)));
    }
    return g_strv_builder_end(words);
}

static char *plugin_find(const json_t *exec, const char *const *variables, GError **error)
{
    const char *command = json_get_string(exec, "command"), *path = variable_get(variables, "PATH");
    g_autofree char *program =
        *command == '/' ? g_strdup(command) : program_find(command, path ? path : "");
    if (program && g_file_test(program, G_FILE_TEST_EXISTS))
        return g_steal_pointer(&program);
    g_autofree char *hint = g_strdup(json_get_string(exec, "installHint"));
    fail(error, ERROR_FAILED, "it is not installed, or not on the PATH%s%s", hint ? ". " : "",
         hint ? g_strstrip(g_strdelimit(hint, "\r\n", ' ')) : "");
    return NULL;
}

static bool plugin_run(const json_t *exec, const json_t *cluster, const char *const *own,
                       GString *output, const Wait *wait, GError **error)
{
    g_autofree char *program = plugin_find(exec, own, error);
    if (!program)
        return false;
    g_auto(GStrv) argv = plugin_arguments(program, json_object_get(exec, "args"));
    g_auto(GStrv) variables = plugin_variables(exec, cluster, own);
    if (!argv || !variables)
        return fail(error, ERROR_FAILED,
                    "each of its args, and each name and value in its env, must be text. Put "
                    "them in quotes");
    g_autoptr(GString) errors = g_string_new(NULL);
    ChildSpec spec = {(const char *const *)argv, (const char *const *)variables,
                      .fds = {-1, -1, -1, -1}};
    ChildRun run = {.output = output, .errors = errors, .output_max = PLUGIN_OUTPUT_MAX};
    Wait bounded = wait_within(wait, PLUGIN_MS);
    bool has_ended = child_run(&spec, &run, &bounded, error);
    g_autofree char *said = g_utf8_make_valid(errors->str, MIN((gssize)errors->len, 1000));
    g_strstrip(g_strdelimit(said, "\r\n", ' '));
    if (!has_ended)
        return *said && fail_prefix(error, "%s", said);
    return !run.status || fail(error, ERROR_FAILED,
                               "it ended with status %d%s%s. Sign in again, until `kubectl get "
                               "pods` asks nothing",
                               run.status, *said ? ": " : "", said);
}

static const char *text_in(const json_t *object, const char *key)
{
    const char *text = json_get_string(object, key);
    return text && *text ? text : NULL;
}

/* What it printed is never quoted. */
static json_t *plugin_ask(const json_t *exec, const json_t *cluster, const char *const *variables,
                          const Wait *wait, GError **error)
{
    const char *version = json_get_string(exec, "apiVersion");
    g_autoptr(GString) output = g_string_new(NULL);
    if (!plugin_run(exec, cluster, variables, output, wait, error))
        return NULL;
    g_autoptr(json_t) answer = json_loadb(output->str, output->len, 0, NULL);
    json_t *status = json_object_get(answer, "status");
    if (!json_has_string(answer, "apiVersion", version))
        fail(error, ERROR_FAILED, "it printed no ExecCredential of %s. Update it", version);
    else if (!text_in(status, "token") && !text_in(status, "clientCertificateData"))
        fail(error, ERROR_FAILED, "it gave neither a token nor a certificate");
    else
        return json_incref(status);
    return NULL;
}

static bool has_expired(const json_t *status)
{
    const char *stamp = json_get_string(status, "expirationTimestamp");
    g_autoptr(GDateTime) end = stamp ? g_date_time_new_from_iso8601(stamp, NULL) : NULL;
    return end &&
           g_date_time_to_unix(end) - EXPIRY_MARGIN_SECONDS <= g_get_real_time() / G_USEC_PER_SEC;
}

static void take_status(Identity *identity, const json_t *status)
{
    string_replace(&identity->token, text_in(status, "token"));
    string_replace(&identity->certificate, text_in(status, "clientCertificateData"));
    string_replace(&identity->key, text_in(status, "clientKeyData"));
}

static bool from_plugin(const json_t *config, const char *const *variables, const Identity *refused,
                        Identity *identity, const Wait *wait, GError **error)
{
    const json_t *exec = json_object_get(json_object_get(config, "user"), "exec");
    const char *command = json_get_string(exec, "command");
    if (!command || !(json_has_string(exec, "apiVersion", PLUGIN_API "v1") ||
                      json_has_string(exec, "apiVersion", PLUGIN_API "v1beta1")))
        return fail(error, ERROR_FAILED,
                    "the kubeconfig's exec plugin needs a command, and the apiVersion " PLUGIN_API
                    "v1 or v1beta1. Have your cloud's tool write the file again");
    g_autoptr(json_t) asked = json_pack("[oo]", json_deep_copy(config), json_bytes_list(variables));
    g_autofree char *key = json_digest(asked);
    g_autoptr(Memo) memo = memo_take(key, "the kubeconfig's plugin", wait, error);
    if (!memo)
        return false;
    json_t *status = json_object_get(memo->notes, "status");
    take_status(identity, status);
    if (status && !has_expired(status) && !(refused && identity_equal(identity, refused)))
        return true;
    status = plugin_ask(exec, json_object_get(config, "cluster"), variables, wait, error);
    if (!status)
        return fail_prefix(error, "the kubeconfig's plugin %s", command);
    take_status(identity, status);
    json_object_set_new(memo->notes, "status", status);
    return true;
}

/* A file that can be read wins, as it does in kubectl: it is the one that gets renewed. */
static bool read_token(const json_t *user, char **ret, GError **error)
{
    const char *path = json_get_string(user, "tokenFile"), *token = json_get_string(user, "token");
    g_autoptr(GError) unread = NULL;
    g_autofree char *text = NULL;
    if (path && g_file_get_contents(path, &text, NULL, &unread))
        token = text + text_mark_size(text);
    if (unread && !token)
        return fail(error, ERROR_FAILED, "the token for Kubernetes: %s", unread->message);
    *ret = token ? g_strstrip(g_strdup(token)) : NULL;
    return true;
}

bool identity_get(const json_t *config, const char *const *variables, const Identity *refused,
                  Identity *ret, const Wait *wait, GError **error)
{
    const json_t *user = json_object_get(config, "user");
    g_auto(Identity) found = {0};
    if (!read_token(user, &found.token, error) ||
        !kubeconfig_read_pem(user, "client-certificate", &found.certificate, error) ||
        !kubeconfig_read_pem(user, "client-key", &found.key, error))
        return false;
    bool has_own = found.token || found.certificate;
    /* Old files have one of the first two beside credentials that still work. */
    for (size_t i = has_own ? 2 : 0; i < G_N_ELEMENTS(unsupported); i++)
        if (json_object_get(user, unsupported[i][0]))
            return fail(error, ERROR_FAILED,
                        "the kubeconfig's user has `%s`, which Paddock does not take. %s",
                        unsupported[i][0], unsupported[i][1]);
    if (!has_own && json_object_get(user, "exec") &&
        !from_plugin(config, variables, refused, &found, wait, error))
        return false;
    if (!found.certificate != !found.key)
        return fail(error, ERROR_FAILED,
                    "the kubeconfig's user needs both a client certificate and its key");
    *ret = found;
    found = (Identity){0};
    return true;
}
