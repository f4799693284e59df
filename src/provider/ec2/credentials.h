/* The AWS keys of the moment, from the first source that has any, in the order of AWS's SDKs. */
#pragma once

#include "provider/ec2/query.h"

typedef struct AwsCredentials AwsCredentials;

/* `sts` must outlast it. */
AwsCredentials *aws_credentials_new(const char *const *variables, const AwsEndpoint *sts);
void aws_credentials_free(AwsCredentials *credentials);

/* As aws_call() takes them. They are fetched again a while before they expire. */
json_t *aws_credentials_get(AwsCredentials *credentials, const Wait *wait, GError **error);
/* For when AWS has refused them: their file may have been renewed since. */
void aws_credentials_forget(AwsCredentials *credentials);
