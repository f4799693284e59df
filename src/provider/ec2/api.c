#include "provider/ec2/api.h"

#include "base/variables.h"
#include "provider/ec2/profiles.h"

#define PAGES_MAX 1000

/* Keys that were refused are fetched afresh, once. */
static json_t *call_signed(const Ec2 *ec2, const AwsEndpoint *endpoint, const AwsCall *call,
                           const Wait *wait, GError **error)
{
    for (bool is_last = false;; is_last = true) {
        g_autoptr(GError) cause = NULL;
        g_autoptr(json_t) keys = aws_credentials_get(ec2->credentials, wait, &cause);
        json_t *answer = keys ? aws_call(endpoint, keys, call, wait, &cause) : NULL;
        if (answer)
            return answer;
        bool is_refused = error_is(cause, ERROR_UNAUTHORIZED);
        if (is_refused)
            aws_credentials_forget(ec2->credentials);
        if (is_refused && keys && !is_last)
            continue;
        /* To our callers, these codes would be about their own token, and about a machine. */
        if (is_refused || (!keys && error_is(cause, ERROR_NOT_FOUND)))
            cause->code = ERROR_FORBIDDEN;
        fail_with(error, &cause);
        return NULL;
    }
}

json_t *ec2_call(const Ec2 *ec2, const AwsCall *call, const Wait *wait, GError **error)
{
    return call_signed(ec2, ec2->endpoint, call, wait, error);
}

bool ec2_act(const Ec2 *ec2, const char *action, json_t *parameters, const Wait *wait,
             GError **error)
{
    g_autoptr(json_t) owned = parameters;
    g_autoptr(json_t) answer = ec2_call(ec2, &(AwsCall){action, owned}, wait, error);
    return answer;
}

json_t *ec2_describe(const Ec2 *ec2, const char *action, json_t *parameters, const char *set,
                     const Wait *wait, GError **error)
{
    g_autoptr(json_t) owned = parameters, all = json_array();
    for (int pages = 0; pages < PAGES_MAX; pages++) {
        g_autoptr(json_t) page = ec2_call(ec2, &(AwsCall){action, owned}, wait, error);
        if (!page)
            return NULL;
        json_array_extend(all, json_object_get(page, set));
        const char *next = json_get_string(page, "nextToken");
        if (!next || !*next)
            return g_steal_pointer(&all);
        json_object_set_new(owned, "NextToken", json_string(next));
    }
    fail(error, ERROR_FAILED, "EC2's answer to %s has pages without end", action);
    return NULL;
}

json_t *ec2_filter(const char *name, const char *value)
{
    return json_pack("{ss s[o]}", "Name", name, "Value", json_text(value));
}

const char *ec2_tag(const json_t *resource, const char *key)
{
    const json_t *tags = json_object_get(resource, "tagSet");
    for (size_t i = 0; i < json_array_size(tags); i++)
        if (json_has_string(json_array_get(tags, i), "key", key))
            return json_get_string(json_array_get(tags, i), "value");
    return NULL;
}

static bool choose_endpoints(Ec2 *ec2, const ProviderAccess *access, GError **error)
{
    g_autoptr(json_t) profiles = profiles_load(access->variables, error);
    if (!profiles)
        return false;
    const char *name = profile_chosen(access->variables);
    const json_t *profile = json_object_get(profiles, name ? name : "default");
    const char *region = access->settings->remote.ec2.region;
    if (!region)
        region = variable_first(access->variables, STRV("AWS_REGION", "AWS_DEFAULT_REGION"));
    if (!region)
        region = json_get_string(profile, "region");
    if (!region && name && !profile)
        return fail(error, ERROR_INVALID, "there is no AWS profile %s. Check AWS_PROFILE", name);
    if (!region || !g_regex_match_simple("^[a-z]+(-[a-z]+)+-[0-9]+\\z", region, G_REGEX_RAW, 0))
        return fail(error, ERROR_INVALID,
                    "EC2 needs a region, such as eu-west-1. Set [ec2] region, or AWS_REGION");
    const char *url = json_get_string(profile, "endpoint_url");
    ec2->region = g_strdup(region);
    ec2->endpoint = aws_endpoint_new(AWS_EC2, region, url, access->variables);
    ec2->sts = aws_endpoint_new(AWS_STS, region, url, access->variables);
    ec2->credentials = aws_credentials_new(access->variables, ec2->sts);
    return true;
}

/* Under another account's keys every machine would seem gone, so the account is part of the place.
 */
static bool find_place(Ec2 *ec2, const Wait *wait, GError **error)
{
    g_autoptr(json_t) answer =
        call_signed(ec2, ec2->sts, &(AwsCall){"GetCallerIdentity"}, wait, error);
    if (!answer)
        return false;
    const char *id = json_get_string(json_object_get(answer, "GetCallerIdentityResult"), "Account");
    if (!id)
        return fail(error, ERROR_FAILED, "AWS STS has not said whose these credentials are");
    ec2->account.place = g_strdup_printf("AWS account %s in %s", id, ec2->region);
    return true;
}

Ec2 *ec2_open(const ProviderAccess *access, const Wait *wait, GError **error)
{
    const RemoteSettings *settings = &access->settings->remote;
    g_autoptr(Ec2) ec2 = g_new0(Ec2, 1);
    ec2->type = g_strdup(settings->ec2.type);
    ec2->subnet = g_strdup(settings->ec2.subnet);
    ec2->ssh_from = g_strdup(settings->ec2.ssh_from);
    ec2->address = g_strdup(settings->ec2.address);
    if (!(ec2->ssh = ssh_client_new(access, error)))
        return NULL;
    /* What the user has written for their own hosts is not meant for these. */
    if (!ec2->ssh->config)
        ec2->ssh->config = g_strdup("none");
    return choose_endpoints(ec2, access, error) && find_place(ec2, wait, error)
               ? g_steal_pointer(&ec2)
               : NULL;
}

void ec2_free(Ec2 *ec2)
{
    g_free(ec2->account.place);
    g_free(ec2->region);
    aws_credentials_free(ec2->credentials);
    aws_endpoint_free(ec2->endpoint);
    aws_endpoint_free(ec2->sts);
    ssh_client_free(ec2->ssh);
    g_free(ec2->type);
    g_free(ec2->subnet);
    g_free(ec2->ssh_from);
    g_free(ec2->address);
    g_free(ec2);
}
