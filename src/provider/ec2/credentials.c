#include "provider/ec2/credentials.h"

#include "base/threads.h"
#include "base/variables.h"
#include "provider/ec2/profiles.h"
#include "provider/ec2/sources.h"

#define REFRESH_SECONDS 300
#define CHAIN_MAX 8

struct AwsCredentials {
    char **variables;
    const AwsEndpoint *sts;
    pthread_mutex_t lock;
    json_t *keys;
    gint64 refresh_at, expires_at; /* By the wall clock, which goes on while a laptop sleeps. */
};

typedef struct {
    const char *const *variables;
    const AwsEndpoint *sts;
    const json_t *profiles;
    const Wait *wait;
} Search;

AwsCredentials *aws_credentials_new(const char *const *variables, const AwsEndpoint *sts)
{
    AwsCredentials *credentials = g_new(AwsCredentials, 1);
    *credentials = (AwsCredentials){g_strdupv((char **)variables), sts, PTHREAD_MUTEX_INITIALIZER};
    return credentials;
}

void aws_credentials_free(AwsCredentials *credentials)
{
    if (!credentials)
        return;
    g_strfreev(credentials->variables);
    json_decref(credentials->keys);
    g_free(credentials);
}

static bool has_any(const json_t *profile, const char *const *keys)
{
    for (; *keys; keys++)
        if (json_object_get(profile, *keys))
            return true;
    return false;
}

/* Only AWS's own program can use the sessions that it keeps for these. */
#define SESSION_KEYS "sso_session", "sso_start_url", "login_session", "mfa_serial"
#define OWN_KEYS "aws_access_key_id", "aws_secret_access_key"

static json_t *from_session(const Search *search, const char *name, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autofree char *choice = g_strconcat("--profile=", name, NULL);
    json_t *keys = keys_from_program(
        STRV("aws", "configure", "export-credentials", choice, "--format=process"),
        search->variables, search->wait, &cause);
    if (!keys)
        fail(error, ERROR_FAILED,
             "%s. This profile needs a session of AWS CLI 2, as from `aws sso login %s`",
             cause->message, choice);
    return keys;
}

static json_t *from_process(const Search *search, const char *command, GError **error)
{
    g_auto(GStrv) argv = NULL;
    if (g_shell_parse_argv(command, NULL, &argv, NULL))
        return keys_from_program((const char *const *)argv, search->variables, search->wait, error);
    fail(error, ERROR_INVALID, "credential_process is not a command. Check its quotes");
    return NULL;
}

static json_t *without_role(const Search *search, const char *name, GError **error)
{
    const json_t *profile = json_object_get(search->profiles, name);
    if (has_any(profile, STRV(OWN_KEYS)))
        return keys_from_text(json_get_string(profile, "aws_access_key_id"),
                              json_get_string(profile, "aws_secret_access_key"),
                              json_get_string(profile, "aws_session_token"), "it", error);
    if (json_object_get(profile, "credential_process"))
        return from_process(search, json_get_string(profile, "credential_process"), error);
    if (has_any(profile, STRV(SESSION_KEYS)))
        return from_session(search, name, error);
    fail(error, ERROR_INVALID, "%s. Set it up with `aws configure`",
         profile ? "it has no credentials" : "there is none of that name");
    return NULL;
}

static json_t *from_named_source(const Search *search, const char *source, GError **error)
{
    if (g_ascii_strcasecmp(source, "Environment") == 0)
        return keys_from_variables(search->variables, error);
    if (g_ascii_strcasecmp(source, "EcsContainer") == 0)
        return keys_from_container(search->variables, search->wait, error);
    if (g_ascii_strcasecmp(source, "Ec2InstanceMetadata") == 0)
        return keys_from_instance(search->variables, search->wait, error);
    fail(error, ERROR_INVALID,
         "role_arn needs a source_profile, a web_identity_token_file, or a "
         "credential_source of Environment, EcsContainer or Ec2InstanceMetadata");
    return NULL;
}

static json_t *from_profile(const Search *search, const char *name, guint depth, GError **error)
{
    const json_t *profile = json_object_get(search->profiles, name);
    const char *parent = json_get_string(profile, "source_profile");
    const char *source = json_get_string(profile, "credential_source");
    g_autoptr(json_t) base = NULL;
    json_t *keys = NULL;
    /* As a source, a profile's own keys come before its role, so it can be its own source. */
    if (!json_object_get(profile, "role_arn") || (depth > 0 && has_any(profile, STRV(OWN_KEYS))))
        keys = without_role(search, name, error);
    else if (json_object_get(profile, "mfa_serial"))
        keys = from_session(search, name, error);
    else if (json_object_get(profile, "web_identity_token_file"))
        keys = keys_from_role(search->sts, profile, NULL, search->wait, error);
    else if (depth == CHAIN_MAX)
        fail(error, ERROR_INVALID, "source_profile leads in a circle");
    else if ((base = parent ? from_profile(search, parent, depth + 1, error)
                            : from_named_source(search, source ? source : "", error)))
        keys = keys_from_role(search->sts, profile, base, search->wait, error);
    else if (parent)
        return NULL;
    if (!keys)
        fail_prefix(error, "AWS profile %s", name);
    return keys;
}

static json_t *from_web_identity(const Search *search, GError **error)
{
    g_autoptr(json_t) role = json_pack(
        "{so so so}", "role_arn", json_text(variable_get(search->variables, "AWS_ROLE_ARN")),
        "web_identity_token_file",
        json_text(variable_get(search->variables, "AWS_WEB_IDENTITY_TOKEN_FILE")),
        "role_session_name", json_text(variable_get(search->variables, "AWS_ROLE_SESSION_NAME")));
    if (json_get_string(role, "role_arn"))
        return keys_from_role(search->sts, role, NULL, search->wait, error);
    fail(error, ERROR_INVALID, "AWS_WEB_IDENTITY_TOKEN_FILE is set, so set AWS_ROLE_ARN too");
    return NULL;
}

static json_t *from_surroundings(const Search *search, GError **error)
{
    if (variable_first(search->variables, STRV("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
                                               "AWS_CONTAINER_CREDENTIALS_FULL_URI")))
        return keys_from_container(search->variables, search->wait, error);
    g_autoptr(GError) cause = NULL;
    json_t *keys = keys_from_instance(search->variables, search->wait, &cause);
    if (error_is(cause, ERROR_NOT_FOUND))
        fail(error, ERROR_FORBIDDEN,
             "there are no AWS credentials. Run `aws configure`, or set AWS_PROFILE, or "
             "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
    else if (cause)
        fail_with(error, &cause);
    return keys;
}

static json_t *search_all(Search search, GError **error)
{
    if (variable_first(search.variables, STRV("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")))
        return keys_from_variables(search.variables, error);
    if (variable_get(search.variables, "AWS_WEB_IDENTITY_TOKEN_FILE"))
        return from_web_identity(&search, error);
    g_autoptr(json_t) profiles = profiles_load(search.variables, error);
    if (!(search.profiles = profiles))
        return NULL;
    const char *chosen = profile_chosen(search.variables);
    const char *name = chosen ? chosen : "default";
    const json_t *profile = json_object_get(profiles, name);
    /* One that only names a region leaves the keys to a container or an instance. */
    if ((chosen && !profile) ||
        has_any(profile, STRV("role_arn", "credential_process", OWN_KEYS, SESSION_KEYS)))
        return from_profile(&search, name, 0, error);
    return from_surroundings(&search, error);
}

static void keep(AwsCredentials *credentials, json_t *keys, gint64 now)
{
    const char *text = json_get_string(keys, "Expiration");
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    g_autoptr(GDateTime) end = text ? g_date_time_new_from_iso8601(text, utc) : NULL;
    json_decref(credentials->keys);
    credentials->keys = keys;
    credentials->expires_at = end ? g_date_time_to_unix(end) : G_MAXINT64;
    credentials->refresh_at =
        credentials->expires_at - CLAMP((credentials->expires_at - now) / 2, 0, REFRESH_SECONDS);
}

json_t *aws_credentials_get(AwsCredentials *credentials, const Wait *wait, GError **error)
{
    LOCKED(&credentials->lock);
    gint64 now = g_get_real_time() / G_USEC_PER_SEC;
    if (!credentials->keys || now >= credentials->refresh_at) {
        Search search = {(const char *const *)credentials->variables, credentials->sts, NULL, wait};
        bool has_spare = credentials->keys && now < credentials->expires_at;
        json_t *keys = search_all(search, has_spare ? NULL : error);
        if (keys)
            keep(credentials, keys, now);
        else if (!has_spare)
            return NULL;
    }
    return json_deep_copy(credentials->keys);
}

void aws_credentials_forget(AwsCredentials *credentials)
{
    LOCKED(&credentials->lock);
    g_clear_pointer(&credentials->keys, json_decref);
}
