/* Daytona: a container for each sandbox, which keeps only its disk when it is stopped. */
#pragma once

#include "provider/hosted/api.h"

typedef struct {
    Hosted hosted;
    char *target; /* NULL for the organization's default region. */
} Daytona;

/* Daytona's limits are in whole minutes. */
static inline guint daytona_minutes(guint seconds)
{
    return (seconds + 59) / 60;
}

bool daytona_launch(Account *account, Record *record, const Order *order, const Wait *wait,
                    GError **error);

GString *daytona_execute(Account *account, const Record *record, const char *script, GBytes *input,
                         const Wait *wait, GError **error);
Duct *daytona_dial(Account *account, const Record *record, const Wait *wait, GError **error);
