/* Each place that AWS credentials can come from. All give keys as aws_call() takes them, with an
 * Expiration if they have one. No message quotes a secret. */
#pragma once

#include "provider/ec2/query.h"

json_t *keys_from_text(const char *id, const char *secret, const char *token, const char *source,
                       GError **error);
json_t *keys_from_variables(const char *const *variables, GError **error);
/* argv[0] is looked for on PATH. */
json_t *keys_from_program(const char *const *argv, const char *const *variables, const Wait *wait,
                          GError **error);
json_t *keys_from_container(const char *const *variables, const Wait *wait, GError **error);
/* By IMDSv2. ERROR_NOT_FOUND says that this is no instance, or one without a role. */
json_t *keys_from_instance(const char *const *variables, const Wait *wait, GError **error);

/* `role` is a profile with role_arn. It is assumed by `keys`, or if that is NULL, by the profile's
 * web_identity_token_file. */
json_t *keys_from_role(const AwsEndpoint *sts, const json_t *role, const json_t *keys,
                       const Wait *wait, GError **error);

/* Whether a container's token may be sent there: by TLS, or else to this host, ECS or EKS. */
bool is_container_endpoint(const char *url);
