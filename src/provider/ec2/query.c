#include "provider/ec2/query.h"

#include "base/variables.h"
#include "provider/ec2/xml.h"
#include "provider/remote/printed.h"

#define THROTTLE_MS 60000

static const struct {
    const char *title, *name, *version, *variable;
} services[] = {
    [AWS_EC2] = {"EC2", "ec2", "2016-11-15", "AWS_ENDPOINT_URL_EC2"},
    [AWS_STS] = {"AWS STS", "sts", "2011-06-15", "AWS_ENDPOINT_URL_STS"},
};

/* By AWS's code. The first that matches decides. */
static const struct {
    const char *pattern;
    ErrorCode code;
    const char *cure;
} refusals[] = {
    {"RequestLimitExceeded|Throttl", ERROR_TOO_MANY, "Try again in a while"},
    {"AuthFailure|InvalidClientTokenId|SignatureDoesNotMatch|Expired|InvalidIdentityToken",
     ERROR_UNAUTHORIZED, "Check or renew your AWS credentials, and check this computer's clock"},
    {"UnauthorizedOperation|AccessDenied", ERROR_FORBIDDEN,
     "Allow that action in IAM. docs/providers/ec2.md lists what Paddock needs"},
    {"Insufficient.*Capacity|^Unsupported$", ERROR_NO_SPACE,
     "There is no such machine to be had there now. Try later, or change [ec2] type or subnet"},
    {"InsufficientFreeAddresses", ERROR_NO_SPACE, "The subnet is full. Change [ec2] subnet"},
    {"LimitExceeded", ERROR_NO_SPACE,
     "Your account is at its quota. Remove a workspace, or ask for more in Service Quotas"},
    {"OptInRequired|PendingVerification|Blocked", ERROR_FORBIDDEN,
     "Your account cannot use this yet. Look in the AWS console"},
    {"InvalidAMIID", ERROR_INVALID, "Set [ec2] image to an AMI of this region"},
    {"InvalidSubnet", ERROR_INVALID, "Set [ec2] subnet to a subnet of this region"},
    {"NotFound$", ERROR_NOT_FOUND, NULL},
    {"Duplicate$|^Incorrect.*State$", ERROR_CONFLICT, NULL},
};

AwsEndpoint *aws_endpoint_new(AwsService which, const char *region, const char *url,
                              const char *const *variables)
{
    const char *chosen =
        variable_first(variables, STRV(services[which].variable, "AWS_ENDPOINT_URL"));
    g_autofree char *whole =
        chosen || url ? g_strdup(chosen ? chosen : url)
                      : g_strdup_printf("https://%s.%s.amazonaws.com%s", services[which].name,
                                        region, g_str_has_prefix(region, "cn-") ? ".cn" : "");
    AwsEndpoint *endpoint = g_new(AwsEndpoint, 1);
    *endpoint = (AwsEndpoint){service_new(services[which].title, whole, variables),
                              g_strdup_printf("aws:amz:%s:%s", region, services[which].name),
                              services[which].version};
    return endpoint;
}

void aws_endpoint_free(AwsEndpoint *endpoint)
{
    if (!endpoint)
        return;
    service_free(endpoint->service);
    g_free(endpoint->scope);
    g_free(endpoint);
}

void aws_form_append(GString *form, const char *prefix, const json_t *value)
{
    const char *key;
    json_t *member;
    json_object_foreach ((json_t *)value, key, member) {
        g_autofree char *name = g_strconcat(prefix, *prefix ? "." : "", key, NULL);
        aws_form_append(form, name, member);
    }
    for (size_t i = 0; i < json_array_size(value); i++) {
        g_autofree char *name = g_strdup_printf("%s.%zu", prefix, i + 1);
        aws_form_append(form, name, json_array_get(value, i));
    }
    if (!value || json_is_object(value) || json_is_array(value))
        return;
    g_autofree char *text =
        json_is_string(value) ? g_strdup(json_string_value(value)) : json_to_line(value);
    g_autofree char *escaped = g_uri_escape_string(text, " ", FALSE);
    g_string_append_printf(form, "&%s=%s", prefix, g_strdelimit(escaped, " ", '+'));
}

/* A refusal of a signature may quote the whole request, with its token. */
static char *words_of(const json_t *refusal, const json_t *keys, const AwsCall *call)
{
    g_autoptr(GString) message = g_string_new(json_get_string(refusal, "Message"));
    const char *const secrets[] = {json_get_string(keys, "SessionToken"),
                                   json_get_string(call->parameters, "WebIdentityToken")};
    for (size_t i = 0; i < G_N_ELEMENTS(secrets); i++)
        if (secrets[i] && *secrets[i])
            g_string_replace(message, secrets[i], "...", 0);
    g_auto(GStrv) parts = g_regex_split_simple("\\n| Encoded authorization", message->str, 0, 0);
    return last_words(parts[0] ? parts[0] : "");
}

static bool fail_refused(const AwsEndpoint *endpoint, const json_t *keys, const AwsCall *call,
                         const json_t *refusal, ErrorCode code, GError **error)
{
    g_autofree char *name = last_words(json_get_string(refusal, "Code"));
    g_autofree char *words = words_of(refusal, keys, call);
    const char *cure = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(refusals); i++) {
        if (g_regex_match_simple(refusals[i].pattern, name, 0, 0)) {
            code = refusals[i].code;
            cure = refusals[i].cure;
            break;
        }
    }
    return fail(error, code, "%s refused %s: %s (%s)%s%s", endpoint->service->title, call->action,
                words, name, cure ? ". " : "", cure ? cure : "");
}

static json_t *read_answer(const AwsEndpoint *endpoint, const json_t *keys, const AwsCall *call,
                           const RestAnswer *answer, GError **cause, GError **error)
{
    g_autoptr(json_t) body =
        answer->body ? xml_to_json(answer->body->str, answer->body->len) : NULL;
    const json_t *errors = json_object_get(body, "Errors");
    const json_t *refusal = json_object_get(errors ? errors : body, "Error");
    if (!*cause && json_is_object(body))
        return g_steal_pointer(&body);
    if (json_get_string(refusal, "Code") && !error_is(*cause, ERROR_CANCELLED))
        fail_refused(endpoint, keys, call, refusal,
                     answer->status >= 500 ? ERROR_UNAVAILABLE : ERROR_FAILED, error);
    else if (*cause && !error_is(*cause, ERROR_NOT_FOUND))
        fail_with(error, cause);
    else /* A stranger's 404 must not pass for news that a machine is gone. */
        fail(error, ERROR_FAILED, "%s does not answer as %s does. Check the endpoint's URL",
             endpoint->service->url, endpoint->service->title);
    return NULL;
}

/* All goes in the body: libcurl 7.88 signs a query wrongly unless it is sorted. */
static json_t *call_once(const AwsEndpoint *endpoint, const json_t *keys, const AwsCall *call,
                         const Wait *wait, GError **error)
{
    GString *form = g_string_new(NULL);
    g_string_printf(form, "Action=%s&Version=%s", call->action, endpoint->version);
    aws_form_append(form, "", call->parameters);
    g_autoptr(GBytes) body = g_string_free_to_bytes(form);
    g_autoptr(Headers) headers = headers_new();
    headers_add(headers, "content-type", "application/x-www-form-urlencoded");
    const char *token = json_get_string(keys, "SessionToken");
    if (token && *token)
        headers_add(headers, "x-amz-security-token", token);
    RestCall request = {
        "POST",
        "/",
        .body = body,
        .headers = headers,
        .is_repeatable = !call->is_once,
        .signing = {keys ? endpoint->scope : NULL, json_get_string(keys, "AccessKeyId"),
                    json_get_string(keys, "SecretAccessKey")},
    };
    g_auto(RestAnswer) answer = {0};
    g_autoptr(GError) cause = NULL;
    rest_call(endpoint->service, &request, wait, &answer, &cause);
    return read_answer(endpoint, keys, call, &answer, &cause, error);
}

/* A throttled call has had no effect, and AWS says so with a 400 or a 503, not a 429. */
json_t *aws_call(const AwsEndpoint *endpoint, const json_t *keys, const AwsCall *call,
                 const Wait *wait, GError **error)
{
    Wait patience = wait_within(wait, THROTTLE_MS);
    for (guint round = 0;;) {
        g_autoptr(GError) cause = NULL;
        json_t *answer = call_once(endpoint, keys, call, wait, &cause);
        if (answer)
            return answer;
        if (!error_is(cause, ERROR_TOO_MANY) || !rest_pause(&round, &patience, "", NULL)) {
            fail_with(error, &cause);
            return NULL;
        }
    }
}
