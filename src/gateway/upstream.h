/* The one place that a sandbox's model calls go, and the real key for it. In memory only. */
#pragma once

#include "base/settings.h"
#include "http/route.h"

typedef struct {
    char *base_url;  /* With no slash at its end. */
    char *shown_url; /* The same without any user and password, for messages. */
    char *key;
    gint64 first_answer_ms;
    Route *route;
    Way way; /* Into the route. */
} Upstream;

/* From the caller's variables, else the settings. ERROR_NOT_FOUND if there is no key. */
Upstream *upstream_new(const char *const *caller_variables, const Settings *settings,
                       GError **error);

Upstream *upstream_ref(Upstream *upstream);
void upstream_unref(Upstream *upstream);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Upstream, upstream_unref)
