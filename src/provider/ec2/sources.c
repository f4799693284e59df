#include "provider/ec2/sources.h"

#include <arpa/inet.h>

#include "base/child.h"
#include "base/files.h"
#include "base/variables.h"
#include "provider/remote/printed.h"

#define ECS_HOST "169.254.170.2"
#define METADATA_URL "http://169.254.169.254"
#define ROLES_PATH "/latest/meta-data/iam/security-credentials/"
#define PROGRAM_OUTPUT_MAX ((size_t)64 << 10)
/* A program may wait for a person's touch. */
#define PROGRAM_MS 120000
#define CONTAINER_MS 10000
/* Off EC2 nothing answers there, and the person is waiting to hear that they have no keys. */
#define METADATA_MS 2000

json_t *keys_from_text(const char *id, const char *secret, const char *token, const char *source,
                       GError **error)
{
    const char *const members[][2] = {
        {"AccessKeyId", id}, {"SecretAccessKey", secret}, {"SessionToken", token}};
    if (!id || !*id || !secret || !*secret) {
        fail(error, ERROR_INVALID, "%s must give both an access key's id and its secret", source);
        return NULL;
    }
    json_t *keys = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(members); i++) {
        g_autofree char *value = g_strdup(members[i][1]);
        if (value)
            json_object_set_new(keys, members[i][0], json_text(g_strstrip(value)));
    }
    return keys;
}

json_t *keys_from_variables(const char *const *variables, GError **error)
{
    return keys_from_text(variable_get(variables, "AWS_ACCESS_KEY_ID"),
                          variable_get(variables, "AWS_SECRET_ACCESS_KEY"),
                          variable_get(variables, "AWS_SESSION_TOKEN"),
                          "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", error);
}

static json_t *keys_from_object(const json_t *object, const char *source, GError **error)
{
    const char *token = json_get_string(object, "SessionToken");
    json_t *keys = keys_from_text(json_get_string(object, "AccessKeyId"),
                                  json_get_string(object, "SecretAccessKey"),
                                  token ? token : json_get_string(object, "Token"), source, error);
    if (keys && json_get_string(object, "Expiration"))
        json_object_set(keys, "Expiration", json_object_get(object, "Expiration"));
    return keys;
}

static json_t *keys_from_json(const GString *text, const char *source, GError **error)
{
    g_auto(GStrv) lines = printed_lines(text->str);
    g_autofree char *plain = g_strjoinv("", lines);
    g_autoptr(json_t) object = json_loads(plain, 0, NULL);
    if (json_is_object(object))
        return keys_from_object(object, source, error);
    fail(error, ERROR_INVALID, "%s must give AWS credentials as a JSON object", source);
    return NULL;
}

json_t *keys_from_program(const char *const *argv, const char *const *variables, const Wait *wait,
                          GError **error)
{
    g_auto(GStrv) whole = g_strdupv((char **)argv);
    if (!strchr(argv[0], '/')) {
        g_autofree char *path = program_find(argv[0], variable_get(variables, "PATH"));
        if (!path) {
            fail(error, ERROR_FAILED, "%s is not on your PATH. Install it", argv[0]);
            return NULL;
        }
        string_replace(&whole[0], path);
    }
    g_autoptr(GString) output = g_string_new(NULL), errors = g_string_new(NULL);
    ChildSpec spec = {(const char *const *)whole, variables, .fds = {-1, -1, -1, -1}};
    ChildRun run = {.output = output, .errors = errors, .output_max = PROGRAM_OUTPUT_MAX};
    Wait patience = wait_within(wait, PROGRAM_MS);
    if (!child_run(&spec, &run, &patience, error))
        return NULL;
    if (run.status == 0)
        return keys_from_json(output, argv[0], error);
    g_autofree char *words = last_words(errors->str);
    fail(error, ERROR_FAILED, "%s failed with status %d%s%s", argv[0], run.status,
         *words ? ": " : "", words);
    return NULL;
}

/* By no proxy. `header` is a name and a value, or NULL in place of the second. */
static GString *fetch(const char *title, const char *url, const char *method, const char *path,
                      const char *const *header, const Wait *wait, GError **error)
{
    g_autoptr(Service) service = service_new(title, url, NULL);
    if (header[1])
        headers_add(service->headers, header[0], header[1]);
    g_auto(RestAnswer) answer = {0};
    if (!rest_call(service, &(RestCall){method, path}, wait, &answer, error))
        return NULL;
    return g_string_new(g_strstrip(answer.body->str));
}

static char *read_token(const char *path, GError **error)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, error))
        return NULL;
    g_auto(GStrv) lines = printed_lines(text);
    return g_strjoinv("", lines);
}

bool is_container_endpoint(const char *url)
{
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);
    const char *host = uri ? g_uri_get_host(uri) : NULL;
    struct in_addr address;
    if (!host || g_uri_get_userinfo(uri))
        return false;
    return g_str_equal(g_uri_get_scheme(uri), "https") ||
           (g_str_equal(g_uri_get_scheme(uri), "http") &&
            (g_strv_contains(STRV("localhost", "::1", ECS_HOST, "169.254.170.23", "fd00:ec2::23"),
                             host) ||
             (inet_pton(AF_INET, host, &address) == 1 && ntohl(address.s_addr) >> 24 == 127)));
}

json_t *keys_from_container(const char *const *variables, const Wait *wait, GError **error)
{
    const char *title = "The container's credential service";
    const char *relative = variable_get(variables, "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    const char *file = variable_get(variables, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    g_autofree char *url =
        relative ? g_strconcat("http://" ECS_HOST, relative, NULL)
                 : g_strdup(variable_get(variables, "AWS_CONTAINER_CREDENTIALS_FULL_URI"));
    if (!url || !is_container_endpoint(url)) {
        fail(error, ERROR_INVALID,
             "AWS_CONTAINER_CREDENTIALS_FULL_URI must be https, or lead to this host, ECS or EKS");
        return NULL;
    }
    g_autofree char *token =
        file ? read_token(file, error)
             : g_strdup(variable_get(variables, "AWS_CONTAINER_AUTHORIZATION_TOKEN"));
    if (file && !token)
        return NULL;
    const char *host = strstr(url, "//") + 2, *path = host + strcspn(host, "/?#");
    g_autofree char *origin = g_strndup(url, (size_t)(path - url));
    Wait patience = wait_within(wait, CONTAINER_MS);
    g_autoptr(GString) body =
        fetch(title, origin, "GET", path, STRV("authorization", token), &patience, error);
    return body ? keys_from_json(body, title, error) : NULL;
}

json_t *keys_from_instance(const char *const *variables, const Wait *wait, GError **error)
{
    const char *title = "EC2's metadata service";
    const char *disabled = variable_get(variables, "AWS_EC2_METADATA_DISABLED");
    const char *chosen = variable_get(variables, "AWS_EC2_METADATA_SERVICE_ENDPOINT");
    const char *url = chosen ? chosen : METADATA_URL;
    Wait brief = wait_within(wait, METADATA_MS), patience = wait_within(wait, CONTAINER_MS);
    g_autoptr(GString) token =
        disabled && g_ascii_strcasecmp(disabled, "true") == 0
            ? NULL
            : fetch(title, url, "PUT", "/latest/api/token",
                    STRV("x-aws-ec2-metadata-token-ttl-seconds", "60"), &brief, NULL);
    const char *const header[] = {"x-aws-ec2-metadata-token", token ? token->str : NULL};
    g_autoptr(GString) role =
        token ? fetch(title, url, "GET", ROLES_PATH, header, &patience, NULL) : NULL;
    if (!role || !g_regex_match_simple("^[\\w+=,.@-]+\\z", role->str, G_REGEX_RAW, 0)) {
        fail(error, ERROR_NOT_FOUND, "this computer has no instance role");
        return NULL;
    }
    g_autofree char *path = g_strconcat(ROLES_PATH, role->str, NULL);
    g_autoptr(GString) body = fetch(title, url, "GET", path, header, &patience, error);
    return body ? keys_from_json(body, title, error) : NULL;
}

json_t *keys_from_role(const AwsEndpoint *sts, const json_t *role, const json_t *keys,
                       const Wait *wait, GError **error)
{
    g_autofree char *token =
        keys ? NULL : read_token(json_get_string(role, "web_identity_token_file"), error);
    if (!keys && !token)
        return NULL;
    const char *session = json_get_string(role, "role_session_name");
    g_autoptr(json_t) parameters =
        json_pack("{ss ss ss* ss* ss*}", "RoleArn", json_get_string(role, "role_arn"),
                  "RoleSessionName", session ? session : "paddock", "DurationSeconds",
                  json_get_string(role, "duration_seconds"), "ExternalId",
                  keys ? json_get_string(role, "external_id") : NULL, "WebIdentityToken", token);
    AwsCall call = {keys ? "AssumeRole" : "AssumeRoleWithWebIdentity", parameters};
    g_autoptr(json_t) answer = aws_call(sts, keys, &call, wait, error);
    g_autofree char *result = g_strconcat(call.action, "Result", NULL);
    const json_t *given = json_object_get(json_object_get(answer, result), "Credentials");
    return answer ? keys_from_object(given, sts->service->title, error) : NULL;
}
