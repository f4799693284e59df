/* Where the server listens, and the names that it answers to. */
#pragma once

#include "engine/caller.h"
#include "engine/engine.h"
#include "http/headers.h"
#include "http/listener.h"
#include "http/tls.h"

typedef struct {
    Listener listener;
    Tls *tls;             /* NULL if it speaks plain HTTP. */
    char *url;            /* As people reach it, with no path. That is also a browser's Origin. */
    char *name;           /* The host in that. */
    char *preview_domain; /* NULL for localhost. */
    bool is_secure;       /* People reach it by TLS, ours or a proxy's. */
    bool has_proxy;       /* So every peer is that, and says whom it stands for. */
} Site;

/* By the settings, and the parameters of `serve` over them. `site` is to be cleared in any case. */
bool site_open(Site *site, const Engine *engine, const Caller *caller, const json_t *params,
               GError **error);
void site_clear(Site *site);

/* Whether a Host header names us. Any other name may be a stranger's, pointed at our address. */
bool site_has_host(const Site *site, const char *host);
/* Whether a request with those two headers comes from one of our own pages. */
bool site_is_origin(const Site *site, const char *origin, const char *host);

/* The value of a Set-Cookie, for a cookie that no script can read, and then that cookie's value in
 * a request, or NULL. */
char *site_make_cookie(const Site *site, const char *name, const char *value, guint seconds);
char *site_read_cookie(const Site *site, Headers *headers, const char *name);
