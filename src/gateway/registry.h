/* A private package registry, served read-only on a port inside the sandbox. The user's token is
 * added out here, and is sent to that registry alone. */
#pragma once

#include "gateway/egress.h"

typedef struct {
    guint16 port;
    bool is_npm;
    GPtrArray *sources;
} Registry;

Registry *registry_new(guint16 port, bool is_npm);
void registry_unref(Registry *registry);

typedef struct {
    const char *url;           /* With no password. */
    const char *scope;         /* As in "@company", or NULL for all other packages. */
    const char *authorization; /* That header's value, or NULL. */
    bool is_secret;            /* The URL's path may hold a token. */
} RegistrySource;

void registry_add(Registry *registry, const RegistrySource *given);
/* What a package manager inside is to be given as the registry's URL. Free with g_free(). */
char *registry_address(const Registry *registry);

/* The URL that a request's target stands for, or NULL if it is not a package or its index. */
char *registry_locate(const Registry *registry, const char *target);
/* Takes `fd`. Does not block. */
void registry_accept(Registry *registry, Egress *egress, int fd, Workers *workers);
