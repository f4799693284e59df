/* Lists of NAME=VALUE. */
#pragma once

#include <glib.h>

#include "base/string_sets.h"

/* NULL if it is not set, or is empty. */
static inline const char *variable_get(const char *const *variables, const char *name)
{
    const char *value = g_environ_getenv((char **)variables, name);
    return value && *value ? value : NULL;
}

static inline const char *variable_first(const char *const *variables, const char *const *names)
{
    const char *value = NULL;
    for (; *names && !value; names++)
        value = variable_get(variables, *names);
    return value;
}

/* A team has no HOME, so that no program finds the operator's credentials. Paddock still has to
 * know that folder, to keep it out of their sandboxes. */
#define REAL_HOME_VARIABLE "PADDOCK_REAL_HOME"

static inline const char *variable_real_home(const char *const *variables)
{
    return variable_first(variables, STRV(REAL_HOME_VARIABLE, "HOME"));
}

static inline void variable_set(char ***variables, const char *name, const char *value)
{
    *variables = g_environ_setenv(*variables, name, value, TRUE);
}

/* Sets each of `entries`, which may be NULL. */
static inline void variables_merge(char ***variables, const char *const *entries)
{
    for (; entries && *entries; entries++) {
        g_auto(GStrv) parts = g_strsplit(*entries, "=", 2);
        if (parts[0] && *parts[0] && parts[1])
            variable_set(variables, parts[0], parts[1]);
    }
}

#define PROXY_VARIABLES                                                                            \
    "http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY",            \
        "no_proxy", "NO_PROXY"

/* Each names a file of certificates that some program trusts. */
#define CERTIFICATE_VARIABLES                                                                      \
    "SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS",                \
        "GIT_SSL_CAINFO", "PIP_CERT", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "NIX_SSL_CERT_FILE"
