#include "account/hold.h"

#include "base/ids.h"

#define HOUR_MS 3600000

static gint64 round_up(double amount)
{
    gint64 whole = (gint64)amount;
    return whole + ((double)whole < amount);
}

Hold *hold_new(Bank *bank, const Spender *spender, const CreditSettings *rates, const Cover *cover)
{
    Hold *hold = g_atomic_rc_box_new(Hold);
    *hold = (Hold){bank, NULL, spender_copy(spender), *rates, id_new(), *cover, .link.data = hold};
    LOCKED(&bank->lock);
    hold->account = bank_account(bank, spender->team_id);
    return hold;
}

static void hold_clear(void *data)
{
    Hold *hold = data;
    hold_release(hold);
    spender_clear(&hold->spender);
    g_free(hold->id);
}

Hold *hold_ref(Hold *hold)
{
    return g_atomic_rc_box_acquire(hold);
}

void hold_unref(Hold *hold)
{
    if (hold)
        g_atomic_rc_box_release_full(hold, hold_clear);
}

static gint64 share_of_account(const Hold *hold)
{
    return hold->fixed + MAX(hold->for_calls, hold->reserved);
}

/* The one place where a hold changes, so that its account and the ledger follow. Takes `entry`,
 * which may be NULL only if neither part changes. */
static void change(Hold *hold, gint64 fixed, gint64 for_calls, gint64 reserved, LedgerEntry *entry)
{
    gint64 before = share_of_account(hold),
           held = fixed + for_calls - hold->fixed - hold->for_calls;
    hold->fixed = fixed;
    hold->for_calls = for_calls;
    hold->reserved = reserved;
    hold->account->held += share_of_account(hold) - before;
    if (!entry)
        return;
    entry->hold_id = g_strdup(hold->id);
    entry->held = held;
    bank_post(hold->bank, hold->account, entry);
}

static bool check_available(const Account *account, const char *what, gint64 amount, GError **error)
{
    if (!account->is_limited || (account->balance > 0 && account_available(account) >= amount))
        return true;
    g_autofree char *need = amount ? g_strdup_printf("holds %g while it runs", in_credits(amount))
                                   : g_strdup("needs some");
    return fail(error, ERROR_OUT_OF_CREDITS,
                "out of credits: %s %s, and the team has %g, with %g held by running work. %s can "
                "add more with `paddock credits set N`",
                what, need, in_credits(account->balance), in_credits(account->held),
                account->is_capped ? "The server's operator" : "An owner");
}

bool bank_admits(Bank *bank, const char *team_id, const char *what, gint64 amount, GError **error)
{
    LOCKED(&bank->lock);
    return check_available(bank_account(bank, team_id), what, amount, error);
}

/* A throw-away leaves that to the bookkeeper, since any write may have to wait for a checkpoint. */
static void write_down(const Hold *hold)
{
    if (hold->spender.workspace_id)
        bank_flush(hold->bank, NULL);
}

static bool take(Hold *hold, GError **error)
{
    const Cover *cover = &hold->cover;
    LOCKED(&hold->bank->lock);
    if (hold->is_taken)
        return true;
    if (!check_available(hold->account, cover->what, cover->fixed + cover->for_calls, error))
        return false;
    hold->is_taken = true;
    hold->paid_until = now_ms();
    if (cover->pays_for_time)
        g_queue_push_tail_link(&hold->bank->running, &hold->link);
    change(hold, cover->fixed, cover->for_calls, hold->reserved,
           ledger_entry_new(LEDGER_HOLD, &hold->spender));
    return true;
}

bool hold_take(Hold *hold, GError **error)
{
    if (!take(hold, error))
        return false;
    write_down(hold);
    return true;
}

static LedgerEntry *bill_time(Hold *hold)
{
    LedgerEntry *entry = ledger_entry_new(LEDGER_SANDBOX, &hold->spender);
    gint64 now = now_ms();
    entry->milliseconds = now - hold->paid_until;
    entry->amount =
        -round_up((double)entry->milliseconds * (double)hold->rates.sandbox_hour / HOUR_MS);
    hold->paid_until = now;
    return entry;
}

/* Returns whether it was taken. */
static bool give_up(Hold *hold, LedgerKind kind)
{
    LOCKED(&hold->bank->lock);
    if (!hold->is_taken)
        return false;
    hold->is_taken = false;
    LedgerEntry *entry =
        kind == LEDGER_SANDBOX ? bill_time(hold) : ledger_entry_new(kind, &hold->spender);
    if (kind == LEDGER_SANDBOX)
        g_queue_unlink(&hold->bank->running, &hold->link);
    else if (kind == LEDGER_BUILD)
        entry->amount = -hold->fixed;
    change(hold, 0, 0, hold->reserved, entry);
    return true;
}

void hold_release(Hold *hold)
{
    if (give_up(hold, hold->cover.pays_for_time ? LEDGER_SANDBOX : LEDGER_RELEASE))
        write_down(hold);
}

void hold_charge_build(Hold *hold)
{
    if (give_up(hold, LEDGER_BUILD))
        write_down(hold);
}

/* What is available pays first, and then the hold. Past both the work still goes on, and the
 * balance goes below zero. */
void holds_charge_time(Bank *bank)
{
    LOCKED(&bank->lock);
    for (const GList *each = bank->running.head; each; each = each->next) {
        Hold *hold = each->data;
        LedgerEntry *entry = bill_time(hold);
        gint64 wanted = hold->cover.fixed - hold->fixed - entry->amount;
        gint64 added = CLAMP(account_available(hold->account), 0, wanted);
        change(hold, MAX(hold->fixed + entry->amount + added, 0), hold->for_calls, hold->reserved,
               entry);
    }
}

gint64 hold_credits_for(const Hold *hold, gint64 cost)
{
    return round_up((double)cost * (double)hold->rates.per_dollar / CREDIT);
}

gint64 hold_room(const Hold *hold)
{
    if (!hold->account->is_limited)
        return UNBOUNDED;
    return MAX(hold->for_calls - hold->reserved, 0) + MAX(account_available(hold->account), 0);
}

void hold_reserve(Hold *hold, gint64 amount)
{
    hold->account->calls++;
    change(hold, hold->fixed, hold->for_calls, hold->reserved + amount, NULL);
}

void hold_settle(Hold *hold, gint64 amount, LedgerEntry *charge)
{
    gint64 cost = charge ? -charge->amount : 0;
    hold->account->calls--;
    hold->cover.for_calls = MAX(hold->cover.for_calls - cost, 0);
    change(hold, hold->fixed, MAX(hold->for_calls - cost, 0), hold->reserved - amount, charge);
    account_wake(hold->account);
}
