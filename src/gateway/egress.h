/* One sandbox's way out: its rules, the names that it has been given addresses for, and what it is
 * refused. Any thread may use it. */
#pragma once

#include "base/threads.h"
#include "http/route.h"
#include "policy/hosts.h"
#include "wire/io.h"

/* Beyond these, a lookup fails and a connection is reset, at once. */
#define EGRESS_NAMES_MAX 16384
#define EGRESS_CONNECTIONS_MAX 512
#define EGRESS_LOOKUPS_MAX 256

typedef struct Egress Egress;

/* A lookup or a connection that did not go through. */
typedef struct {
    const char *host;
    guint16 port;    /* ANY_PORT for a lookup. */
    Verdict verdict; /* If VERDICT_ALLOWED, one of these says what went wrong. */
    bool is_for_another_name;
    const char *failure;
} Incident;

/* These are called on a thread that may block. */
typedef struct {
    void (*report)(void *data, const Incident *incident);
    /* Adds the rules that are slow to find. It is called before the first refusal, and a few
     * more times if it fails. */
    bool (*discover)(void *data, Egress *egress, const Wait *wait);
    /* Adds to `allowed` the rules that come and go. They count for one decision. May be NULL. */
    void (*lend)(void *data, GArray *allowed);
    void *data;
    GDestroyNotify free_data;
} EgressHooks;

/* Takes the rules. */
Egress *egress_new(HostRules *rules, const EgressHooks *hooks);
void egress_unref(Egress *egress);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Egress, egress_unref)
/* Ends its connections, for good. */
void egress_close(Egress *egress);
/* Cancelled by that. */
Wait egress_wait(const Egress *egress);

void egress_allow(Egress *egress, const HostRule *rule);
void egress_set_route(Egress *egress, Route *route);
Route *egress_route(Egress *egress);

/* Takes `fd`, and has `serve` called with it on a thread of its own, if there is room. Does not
 * block. `argument` is freed either way. */
typedef void EgressTask(Egress *egress, int *fd, const void *argument);
void egress_start(Egress *egress, EgressTask *serve, int fd, void *argument,
                  GDestroyNotify free_argument, Workers *workers);

/* Answers a GUEST_LOOKUP on `fd`, which it takes. Does not block. */
void egress_look_up(Egress *egress, const char *name, bool is_noted, int fd, Workers *workers);
/* What an address inside stands for. Free with g_free(). */
char *egress_name_of(Egress *egress, guint32 address);

void egress_report(Egress *egress, const Incident *incident);
/* These two decide, and report a refusal. The first goes by name and port alone. */
bool egress_admits(Egress *egress, const char *name, guint16 port, guint16 *ret_service_port);
/* The second resolves the name, once, and sets `way->addresses` to what it has checked. That is
 * NULL if only the way's proxy can resolve it. */
bool egress_vets(Egress *egress, const char *name, guint16 port, Way *way);
