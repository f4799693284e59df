/* The teams' credits, as they are now. Every decision is made here, in memory and under one lock,
 * so that none waits for the disk. Each change queues its entry for the ledger, in order. Whoever
 * has time flushes the queue, and a bookkeeper's thread flushes and syncs what is left. */
#pragma once

#include "base/threads.h"
#include "store/ledger.h"
#include "wire/io.h"

#define UNBOUNDED G_MAXINT64
#define BALANCE_MOST 1e9 /* In credits. */

typedef struct {
    gint64 balance; /* Without a limit too, where it goes below zero by what is spent. */
    gint64 held;    /* By work that is running, its calls included. */
    bool is_limited;
    bool is_capped; /* The operator has set the limit. */
    guint calls;    /* To models, under way. */
    GArray *waiters;
} Account;

/* Since the engine started, for all teams. */
typedef struct {
    gint64 calls, input_tokens, output_tokens, cost;
    gint64 refused_calls, lowered_calls;
    gint64 charged[LEDGER_BUILD + 1];
} Totals;

typedef struct {
    Store *store;
    Workers bookkeeper;
    int stop, has_entries;   /* Flags. */
    pthread_mutex_t writing; /* Taken before the lock, and held through a flush. */

    /* Guards all below, and every Account, Hold, Purse and Allowance. Taken before the store's. */
    pthread_mutex_t lock;
    GHashTable *accounts, *purses; /* By team and by workspace. No account is ever removed. */
    GQueue running;                /* The holds that pay for time. */
    GPtrArray *unwritten;
    Totals totals;
} Bank;

/* Releases the holds of the engine before this one. */
Bank *bank_open(Store *store, GError **error);
void bank_close(Bank *bank);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Bank, bank_close)

/* Entries that cannot be written stay in the queue. */
bool bank_flush(Bank *bank, GError **error);

/* Durable. `balance` may be UNBOUNDED. Once the operator has set one, others can only lower it. */
bool bank_set(Bank *bank, const Spender *setter, bool is_operator, gint64 balance, GError **error);
/* {limited, capped, balance, held, available} in credits. */
json_t *bank_describe(Bank *bank, const char *team_id);
Totals bank_totals(Bank *bank);

static inline double in_credits(gint64 amount)
{
    return (double)amount / CREDIT;
}

/* For the rest, the lock must be held. */

Account *bank_account(Bank *bank, const char *team_id);
/* What no work holds, or UNBOUNDED. It is below zero when the holds are no longer covered. */
gint64 account_available(const Account *account);
/* Takes `entry`, and moves the balance by it. */
void bank_post(Bank *bank, Account *account, LedgerEntry *entry);

/* Gives the lock up until account_wake(). False if `wait` has ended. */
bool account_await(Bank *bank, Account *account, const Wait *wait);
void account_wake(const Account *account);
