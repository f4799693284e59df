/* A private package registry, served read-only on a port inside the sandbox. The user's token is
 * added out here, and is sent to that registry alone. */
#pragma once

#include "gateway/egress.h"

/* A larger index cannot have its links rewritten, and gets status 502. */
#define REGISTRY_INDEX_MAX ((size_t)128 << 20)

typedef struct {
    guint16 port;
    bool is_npm;
    GPtrArray *sources;
} Registry;

Registry *registry_new(guint16 port, bool is_npm);
void registry_unref(Registry *registry);
/* `url` holds no password. `scope` is as in "@company", or NULL for all other packages.
 * `authorization` is that header's value, or NULL. */
void registry_add(Registry *registry, const char *url, const char *scope,
                  const char *authorization);
/* What a package manager inside is to be given in the place of `url`. Free with g_free(). */
char *registry_address(const Registry *registry);

/* The URL that a request's target stands for, or NULL if it is not a package or its index. */
char *registry_locate(const Registry *registry, const char *target);
/* Takes `fd`. Does not block. */
void registry_accept(Registry *registry, Egress *egress, int fd, Workers *workers);
