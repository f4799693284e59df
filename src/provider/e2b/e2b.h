/* E2B: a Firecracker machine for each sandbox, which pauses with its memory. */
#pragma once

#include "provider/hosted/api.h"

/* In Record.facts. The first three are E2B's own, and may change with every resume. */
#define FACT_ENVD_TOKEN "envdAccessToken"
#define FACT_TRAFFIC_TOKEN "trafficAccessToken"
#define FACT_DOMAIN "domain"
#define FACT_ENDS "ends" /* In seconds since 1970. No lease goes beyond it. */

typedef struct {
    Hosted hosted;
    char *domain;
    char *sandbox_url; /* One proxy for all sandboxes, or NULL if each has a name. */
} E2b;

/* Ours that have `value` for that label, as Driver.list has them. */
json_t *e2b_search(const Hosted *hosted, const char *label, const char *value, const Wait *wait,
                   GError **error);
bool e2b_remove(Account *account, const char *id, const Wait *wait, GError **error);

bool e2b_launch(Account *account, Record *record, const Order *order, const Wait *wait,
                GError **error);
bool e2b_resume(Account *account, Record *record, const Order *order, const Wait *wait,
                GError **error);

GString *e2b_execute(Account *account, const Record *record, const char *script, GBytes *input,
                     const Wait *wait, GError **error);
Duct *e2b_dial(Account *account, const Record *record, const Wait *wait, GError **error);
