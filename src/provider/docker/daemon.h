/* Finding a Docker or Podman daemon, as the docker command does. */
#pragma once

#include "http/rest.h"
#include "provider/provider.h"

/* Its URL has an API version that both sides know. `*ret_host` is as in DOCKER_HOST. */
Service *daemon_open(const ProviderAccess *access, char **ret_host, const Wait *wait,
                     GError **error);

/* Where the docker command keeps its settings. */
char *daemon_settings_folder(const char *const *variables);
