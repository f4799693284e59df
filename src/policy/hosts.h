/* Where a sandbox may connect. hosts_decide() is the one function that says so. */
#pragma once

#include "base/error.h"
#include "policy/address.h"

#define HOST_SIZE 256
#define ANY_PORT 0

typedef struct {
    char name[HOST_SIZE]; /* Normal. "*.suffix" is every name below that, and not the suffix. */
    guint16 port;         /* ANY_PORT stands for 80 and 443, and in an internal rule for all. */
    guint16 service_port; /* If set, it leads to this port of the host's loopback. */
    Zone reach;
    bool is_for_login; /* It opens even a model provider's host. Nothing that is typed sets this. */
    bool is_public_only; /* It is not the operator's, so neither `reach` nor `internal` counts. */
} HostRule;

typedef struct {
    GArray *allowed;  /* Of HostRule. Empty allows nothing. */
    GArray *internal; /* These allow nothing, but let a name that is allowed be private. */
} HostRules;

typedef enum {
    VERDICT_ALLOWED,
    VERDICT_NOT_LISTED,
    VERDICT_PORT_NOT_LISTED,
    VERDICT_BARE_ADDRESS,
    VERDICT_NOT_A_NAME,
    VERDICT_MODEL_HOST,
    VERDICT_PRIVATE,
    VERDICT_METADATA,
} Verdict;

/* Lower case with no final dot, or an address as address_text() has it. Fails for all else. What is
 * decided and what is resolved must both be this result. */
bool host_normalize(const char *text, char ret[HOST_SIZE]);
bool host_is_metadata(const char *text);

/* HOST, *.SUFFIX or either with :PORT, as a person types it, or a URL that they pasted. */
bool host_rule_parse(const char *text, HostRule *ret, GError **error);
/* NAME:PORT=HOSTPORT */
bool service_rule_parse(const char *text, HostRule *ret, GError **error);
/* For a package manager's configured address, which may be private, up to `reach`. */
bool mirror_rule_parse(const char *url, Zone reach, HostRule *ret);
/* For one of a harness's login hosts. */
bool login_rule_parse(const char *text, HostRule *ret, GError **error);
/* What the first two would take to give this rule. Free with g_free(). */
char *host_rule_text(const HostRule *rule);

HostRules host_rules_new(void);
void host_rules_clear(HostRules *rules);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HostRules, host_rules_clear)

/* `port` is ANY_PORT for a lookup, and `resolved` is NULL until the name has been resolved. If the
 * verdict is for a service, `*ret_service_port` is set, and otherwise it is 0. It may be NULL. */
Verdict hosts_decide(const HostRules *rules, const char *given, guint16 port,
                     const Address *resolved, guint16 *ret_service_port);
/* The ports that a normal name is allowed on, as guint16. */
GArray *hosts_open_ports(const HostRules *rules, const char *name);
