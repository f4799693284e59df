/* A caller's way out to the internet: their proxies, and the certificates that they trust. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

typedef struct {
    char *plain_proxy, *other_proxy; /* For port 80, and for all the rest. Either may be NULL. */
    char **exceptions;               /* NO_PROXY */
    char *certificates;              /* From trust_gather(). NULL for the system's alone. */
} Route;

Route *route_new(const char *const *variables);
Route *route_ref(Route *route);
void route_unref(Route *route);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Route, route_unref)

/* The proxy's URL, which may hold a password, or NULL to go directly. */
const char *route_proxy(const Route *route, const char *host, guint16 port, bool is_plain_http);

/* How one connection is to be made. */
typedef struct {
    const char *proxy;
    const char *certificates;
    GPtrArray *addresses; /* If set, the host is not resolved: it is at one of these. */
    const char *socket;   /* If set, the path of a unix socket, at which the host is. */
    const char *own_certificate, *own_key; /* In PEM, for a server that asks for them. */
    bool trusts_only_these;                /* Not the system's folder of certificates as well. */
    bool trusts_anybody;
} Way;
