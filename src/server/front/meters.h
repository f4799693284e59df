/* What the server tells of its requests: a line of JSON for each, and counts for Prometheus.
 * Neither has a path as it was sent, a query, a header or a body, so neither can hold a secret. */
#pragma once

#include <netinet/in.h>
#include <stdatomic.h>

#include "base/json.h"
#include "base/threads.h"

typedef struct {
    int log; /* It does not block. A line that does not fit is dropped, and counted. */
    atomic_uint_fast64_t dropped_lines, refused_connections;

    pthread_mutex_t lock;
    GHashTable *tallies; /* By their labels. */
} Meters;

typedef struct {
    const char *method, *route; /* From a table, or NULL if no route fitted. */
    unsigned status;
    gint64 microseconds;
    const char *address;
    const char *team, *user, *workspace_id, *code; /* Each may be NULL. */
} Served;

Meters *meters_new(void);
void meters_free(Meters *meters);

void meters_add(Meters *meters, const Served *served);

/* In Prometheus's text format. */
void meters_print(Meters *meters, GString *out);
void meters_print_head(GString *out, const char *name, const char *type, const char *help);
