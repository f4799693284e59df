/* Plain TCP connections, for bytes that are not ours to read. */
#pragma once

#include "http/route.h"
#include "wire/io.h"

/* The addresses of `name`, as text, by the host's own resolver. */
GPtrArray *dial_resolve(const char *name, const Wait *wait, GError **error);
/* To one of the way's addresses or, if it has a proxy, through that to `host`. */
int dial(const char *host, guint16 port, const Way *way, const Wait *wait, GError **error);
/* To an HTTP proxy itself. */
int dial_proxy(const char *proxy, const Wait *wait, GError **error);
