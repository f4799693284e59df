/* One AWS account, in one region. */
#pragma once

#include "provider/ec2/credentials.h"
#include "provider/ssh/transport.h"

typedef struct {
    Account account;
    char *region;
    AwsEndpoint *endpoint, *sts;
    AwsCredentials *credentials;
    SshClient *ssh;
    char *type, *subnet, *ssh_from, *address; /* As in the settings. */
} Ec2;

Ec2 *ec2_open(const ProviderAccess *access, const Wait *wait, GError **error);
void ec2_free(Ec2 *ec2);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ec2, ec2_free)

/* The errors are those of aws_call(), but for bad keys, which are ERROR_FORBIDDEN. */
json_t *ec2_call(const Ec2 *ec2, const AwsCall *call, const Wait *wait, GError **error);

/* These two take over `parameters`. The second returns the array `set`, joined from every page. */
bool ec2_act(const Ec2 *ec2, const char *action, json_t *parameters, const Wait *wait,
             GError **error);
json_t *ec2_describe(const Ec2 *ec2, const char *action, json_t *parameters, const char *set,
                     const Wait *wait, GError **error);

/* An item for the parameter Filter. */
json_t *ec2_filter(const char *name, const char *value);
/* The value of a described resource's tag, or NULL. */
const char *ec2_tag(const json_t *resource, const char *key);
