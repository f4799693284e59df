/* Having the daemon pull an image, with the login that the docker command has for its registry. */
#pragma once

#include "http/rest.h"
#include "provider/provider.h"

bool image_pull(const Service *daemon, const char *const *variables, const char *image,
                const Progress *progress, const Wait *wait, GError **error);
