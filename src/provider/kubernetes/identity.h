/* What shows a cluster who is calling. Any of it may change, so it is got for each call. */
#pragma once

#include "base/json.h"
#include "wire/io.h"

typedef struct {
    char *token, *certificate, *key; /* Each may be NULL. */
} Identity;

void identity_clear(Identity *identity);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Identity, identity_clear)

/* `config` is from kubeconfig_load(). A plugin's answer serves the whole engine until it expires,
 * or until it is given as `refused`, which may be NULL. */
bool identity_get(const json_t *config, const char *const *variables, const Identity *refused,
                  Identity *ret, const Wait *wait, GError **error);
