/* The one place that a sandbox's calls to a vendor go, and the real key for it. In memory only. */
#pragma once

#include "account/loan.h"
#include "base/settings.h"
#include "http/route.h"
#include "wire/guest_protocol.h"

/* Where a sandbox's calls go first. */
#define GATEWAY_URL "http://127.0.0.1:" G_STRINGIFY(SANDBOX_PORT)

typedef struct {
    const char *name; /* Of its section in the settings. */
    const char *key_variable, *url_variable;
    const char *base_path; /* The part of each route that its clients take to be in the address. */
    const char *key_header, *key_prefix;
    const char *own_url;
} VendorFacts;

extern const VendorFacts vendors[VENDORS];

typedef struct {
    const VendorFacts *facts;
    char *base_url;  /* With no slash at its end. */
    char *shown_url; /* The same without any user and password, for messages. */
    char *key;       /* Empty for a server of the person's own that takes none. */
    Loan loan;
    gint64 first_answer_ms;
    Route *route;
    Way way; /* Into the route. */
} Upstream;

/* From the caller's variables, else the settings. ERROR_NOT_FOUND if there is no key. */
Upstream *upstream_new(Vendor vendor, const char *const *caller_variables, const Settings *settings,
                       GError **error);

/* The same, but an address that is not the vendor's own needs no key. */
Upstream *upstream_new_keyless(Vendor vendor, const char *const *caller_variables,
                               const Settings *settings, GError **error);

/* Where those would go, as upstream_plain_address() has it. */
char *upstream_address(Vendor vendor, const char *const *caller_variables,
                       const Settings *settings);
/* Without any password or last slash. NULL if no model could be there. */
char *upstream_plain_address(const char *url);

/* A copy of what it said, without the key. */
char *upstream_redact(const Upstream *upstream, const char *text);

Upstream *upstream_ref(Upstream *upstream);
void upstream_unref(Upstream *upstream);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Upstream, upstream_unref)

/* Among `wanted`: upstream_new_keyless() will do. */
#define VENDORS_KEYLESS (1U << VENDORS)

/* Those of `wanted`, as bits, that the caller has a key for. It fails if there is none, or if one
 * is set up wrongly and no other will do. */
unsigned upstreams_available(unsigned wanted, const char *const *caller_variables,
                             const Settings *settings, GError **error);
