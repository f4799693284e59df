/* The ledger: all that has moved a team's credits. The database refuses to change or remove an
 * entry, and keeps each team's balance and each open hold as the sums of theirs. */
#pragma once

#include "store/usage.h"

/* Amounts are whole millionths of a credit. */
#define CREDIT ((gint64)1000000)

typedef enum {
    LEDGER_SET, /* A balance, which the team's owners may set again. */
    LEDGER_CAP, /* One that only the operator may raise. */
    LEDGER_UNLIMIT,
    LEDGER_HOLD,
    LEDGER_RELEASE,
    LEDGER_SANDBOX,
    LEDGER_MODEL,
    LEDGER_BUILD,
} LedgerKind;

typedef struct {
    LedgerKind kind;
    Spender spender;
    char *at;
    char *hold_id;       /* NULL for the first three kinds. */
    gint64 amount, held; /* What it adds to the balance, and to its hold. */
    gint64 milliseconds; /* Of a sandbox. */

    /* Of a model call. Its row is written with the entry, or not at all. */
    char *session_id, *model;
    Usage usage;
} LedgerEntry;

LedgerEntry *ledger_entry_new(LedgerKind kind, const Spender *spender);
void ledger_entry_free(LedgerEntry *entry);

/* All or none. They survive kill -9 at once, and a power cut after ledger_sync(). */
bool ledger_append(Store *store, const GPtrArray *entries, GError **error);
/* It does not hold the store's lock, so nobody else waits for the disk. */
bool ledger_sync(Store *store, GError **error);

/* Releases every hold that is open. For an engine's start, when no work can be running. */
bool ledger_release_all(Store *store, GError **error);

/* [{team_id, balance, setting}] The last is the latest of set, cap and unlimit, or null. */
json_t *ledger_accounts(Store *store, GError **error);
/* Up to `count` entries after that one, oldest first. */
json_t *ledger_entries(Store *store, const char *team_id, gint64 after, gint64 count,
                       GError **error);

typedef struct {
    const char *team_id;
    const char *person_id;     /* NULL for everybody. */
    const char *since, *until; /* Days in UTC, as in 2026-07-01. Both count. */
    bool by_day, by_person, by_workspace;
    gint64 rows_max;
} UsageQuery;

/* [{day, user, workspace_id, workspace_name, sandbox_ms, builds, model_calls, input_tokens,
 * cached_tokens, output_tokens, cost, credits}] What it is not grouped by is null. */
json_t *ledger_usage(Store *store, const UsageQuery *wanted, GError **error);
