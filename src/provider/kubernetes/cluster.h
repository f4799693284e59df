/* One namespace of a cluster, and calls to its API. */
#pragma once

#include "provider/remote/driver.h"

/* Nothing in it changes once it is open. */
typedef struct {
    Account account;
    json_t *config; /* From kubeconfig_load(). */
    char **variables;
    Service *service;
    char *authority;
    char *real_host; /* Where the service's URL has the certificate's name instead, or NULL. */
    char *namespace;
    char *pods, *events, *policies; /* Their paths. */

    char *image, *runtime_class, *pull_secret;
    json_t *node_selector;
    guint reserve_percent;
    bool needs_policy; /* Unless `egress = unenforced`. */
} Cluster;

Cluster *cluster_open(const ProviderAccess *access, GError **error);
void cluster_free(Cluster *cluster);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Cluster, cluster_free)

/* As rest_call(). Every call is repeatable, and a PATCH is a merge patch. */
bool cluster_call(const Cluster *cluster, const char *method, const char *path, const json_t *body,
                  const Wait *wait, RestAnswer *ret, GError **error);
/* The items of all pages. `query` may be empty. */
json_t *cluster_list(const Cluster *cluster, const char *path, const char *query, const Wait *wait,
                     GError **error);
Duct *cluster_connect(const Cluster *cluster, const char *path, const Wait *wait, GError **error);

/* The member at a path such as "status.phase", or NULL. */
json_t *member_at(const json_t *object, const char *path);

static inline const char *text_at(const json_t *object, const char *path)
{
    const char *text = json_string_value(member_at(object, path));
    return text ? text : "";
}
