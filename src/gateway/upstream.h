/* The one place that a sandbox's calls to a vendor go, and the real key for it. In memory only. */
#pragma once

#include "base/settings.h"
#include "http/route.h"

typedef struct {
    const char *name; /* Of its section in the settings. */
    const char *key_variable, *url_variable;
    const char *base_path; /* The part of each route that its clients take to be in the address. */
    const char *key_header, *key_prefix;
} VendorFacts;

extern const VendorFacts vendors[VENDORS];

typedef struct {
    const VendorFacts *facts;
    char *base_url;  /* With no slash at its end. */
    char *shown_url; /* The same without any user and password, for messages. */
    char *key;
    gint64 first_answer_ms;
    Route *route;
    Way way; /* Into the route. */
} Upstream;

/* From the caller's variables, else the settings. ERROR_NOT_FOUND if there is no key. */
Upstream *upstream_new(Vendor vendor, const char *const *caller_variables, const Settings *settings,
                       GError **error);

Upstream *upstream_ref(Upstream *upstream);
void upstream_unref(Upstream *upstream);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Upstream, upstream_unref)

/* Those of `wanted`, as bits, that the caller has a key for. It fails if there is none, or if one
 * is set up wrongly and no other will do. */
unsigned upstreams_available(unsigned wanted, const char *const *caller_variables,
                             const Settings *settings, GError **error);
