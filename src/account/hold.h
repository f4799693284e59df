/* Credits that one piece of work has set aside: a sandbox, a turn or a build. Nothing else can
 * spend them, whatever becomes of the balance. The work is charged what it really used, and the
 * rest goes back. */
#pragma once

#include "account/bank.h"
#include "base/settings.h"

typedef struct {
    const char *what; /* For a refusal, as in "a sandbox". */
    gint64 fixed;     /* For its time or its fee. */
    gint64 for_calls;
    bool pays_for_time;
} Cover;

typedef struct {
    Bank *bank;
    Account *account;
    Spender spender;
    CreditSettings rates;
    char *id;

    /* Under the bank's lock. */
    Cover cover;             /* What it takes. Its calls use up their part. */
    gint64 fixed, for_calls; /* What it has. The ledger has their sum. */
    gint64 reserved;         /* By calls under way. What exceeds `for_calls` is held besides. */
    bool is_taken;
    gint64 paid_until;
    GList link;
} Hold;

/* It holds nothing until it is taken, though calls may be made on it. */
Hold *hold_new(Bank *bank, const Spender *spender, const CreditSettings *rates, const Cover *cover);
Hold *hold_ref(Hold *hold);
/* The last releases it. */
void hold_unref(Hold *hold);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Hold, hold_unref)

/* All of its cover, or ERROR_OUT_OF_CREDITS. It may be taken again after a release. */
bool hold_take(Hold *hold, GError **error);
/* Charges the time up to now. Calls under way keep what they have reserved. */
void hold_release(Hold *hold);
/* Charges the fee of a build. */
void hold_charge_build(Hold *hold);

/* Whether work that holds `amount` could start now. */
bool bank_admits(Bank *bank, const char *team_id, const char *what, gint64 amount, GError **error);

/* Charges every running sandbox up to now, and renews its hold as far as the balance goes. */
void holds_charge_time(Bank *bank);

/* `cost` is in millionths of a dollar. */
gint64 hold_credits_for(const Hold *hold, gint64 cost);

/* For the rest, the bank's lock must be held. */

/* The most that another call may reserve, or UNBOUNDED. */
gint64 hold_room(const Hold *hold);
void hold_reserve(Hold *hold, gint64 amount);
/* Ends a call that reserved `amount`. Takes `charge`, which is NULL if it cost nothing. */
void hold_settle(Hold *hold, gint64 amount, LedgerEntry *charge);
