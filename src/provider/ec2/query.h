/* AWS's Query protocol, which EC2 and STS speak: a signed form goes in, and XML comes out. */
#pragma once

#include "http/rest.h"

typedef struct {
    Service *service;
    char *scope; /* For RestCall.signing. */
    const char *version;
} AwsEndpoint;

typedef enum { AWS_EC2, AWS_STS } AwsService;

/* `url` is the profile's choice, or NULL. One among `variables` comes before it. */
AwsEndpoint *aws_endpoint_new(AwsService which, const char *region, const char *url,
                              const char *const *variables);
void aws_endpoint_free(AwsEndpoint *endpoint);

typedef struct {
    const char *action;
    /* Objects and arrays nest, as in Filter.1.Name. It may be NULL. */
    const json_t *parameters;
    bool is_once; /* The caller decides whether to try again after a 5xx or a cut. */
} AwsCall;

/* `keys` has AccessKeyId, SecretAccessKey and perhaps SessionToken, or is NULL for no signature.
 *
 * The error is ERROR_UNAUTHORIZED for bad keys, ERROR_NOT_FOUND for what does not exist or not yet,
 * ERROR_CONFLICT for what does already or is in another state, ERROR_NO_SPACE for capacity and
 * quotas, and otherwise as from rest_call(). */
json_t *aws_call(const AwsEndpoint *endpoint, const json_t *keys, const AwsCall *call,
                 const Wait *wait, GError **error);

/* The parameters as a form, each after an ampersand. */
void aws_form_append(GString *form, const char *prefix, const json_t *value);
