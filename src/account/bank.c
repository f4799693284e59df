#include "account/bank.h"

#include "account/hold.h"
#include "account/purse.h"
#include "base/pulse.h"
#include "wire/scope.h"

/* The most that kill -9 leaves unpaid of a sandbox's time. */
#define TICK_MS 60000
/* The most that a power cut takes from the ledger. */
#define SYNC_DELAY_MS 1000

static void account_free(void *data)
{
    g_autofree Account *account = data;
    g_array_unref(account->waiters);
}

Account *bank_account(Bank *bank, const char *team_id)
{
    Account *account = g_hash_table_lookup(bank->accounts, team_id);
    if (!account) {
        account = g_new0(Account, 1);
        account->waiters = g_array_new(FALSE, FALSE, sizeof(int));
        g_hash_table_insert(bank->accounts, g_strdup(team_id), account);
    }
    return account;
}

gint64 account_available(const Account *account)
{
    return account->is_limited ? account->balance - account->held : UNBOUNDED;
}

void account_wake(const Account *account)
{
    for (guint i = 0; i < account->waiters->len; i++)
        flag_raise(g_array_index(account->waiters, int, i));
}

bool account_await(Bank *bank, Account *account, const Wait *wait)
{
    auto_close int flag = flag_new();
    g_array_append_val(account->waiters, flag);
    pthread_mutex_unlock(&bank->lock);
    bool was_woken = io_wait(flag, POLLIN, wait);
    pthread_mutex_lock(&bank->lock);
    for (guint i = account->waiters->len; i-- > 0;)
        if (g_array_index(account->waiters, int, i) == flag)
            g_array_remove_index(account->waiters, i);
    return was_woken;
}

void bank_post(Bank *bank, Account *account, LedgerEntry *entry)
{
    account->balance += entry->amount;
    bank->totals.charged[entry->kind] -= entry->amount;
    g_ptr_array_add(bank->unwritten, entry);
    flag_raise(bank->has_entries);
    account_wake(account);
}

bool bank_flush(Bank *bank, GError **error)
{
    LOCKED(&bank->writing);
    g_autoptr(GPtrArray) entries = g_ptr_array_new();
    {
        LOCKED(&bank->lock);
        g_ptr_array_extend(entries, bank->unwritten, NULL, NULL);
    }
    if (entries->len && !ledger_append(bank->store, entries, error))
        return false;
    LOCKED(&bank->lock);
    g_ptr_array_remove_range(bank->unwritten, 0, entries->len);
    return true;
}

static void keep_books(void *data)
{
    Bank *bank = data;
    pulse_set(0);
    for (Wait tick = wait_for(TICK_MS, bank->stop); !flag_is_raised(bank->stop);) {
        io_wait(bank->has_entries, POLLIN, &tick);
        if (!wait_timeout(&tick)) {
            holds_charge_time(bank);
            tick = wait_for(TICK_MS, bank->stop);
        }
        if (!flag_is_raised(bank->has_entries) ||
            io_wait(bank->stop, POLLIN, &(Wait){now_ms() + SYNC_DELAY_MS, -1}))
            continue;
        flag_lower(bank->has_entries);
        if (!bank_flush(bank, NULL) || !ledger_sync(bank->store, NULL))
            flag_raise(bank->has_entries);
    }
}

Bank *bank_open(Store *store, GError **error)
{
    /* A full disk must not keep the engine from starting. Those holds count for nothing here, and
     * the next start tries again. */
    ledger_release_all(store, NULL);
    g_autoptr(json_t) rows = ledger_accounts(store, error);
    if (!rows)
        return NULL;
    Bank *bank = g_new(Bank, 1);
    *bank = (Bank){
        store,
        .stop = flag_new(),
        .has_entries = flag_new(),
        .accounts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, account_free),
        .purses =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)purse_unref),
        .unwritten = g_ptr_array_new_with_free_func((GDestroyNotify)ledger_entry_free),
    };
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        Account *account = bank_account(bank, json_get_string(row, "team_id"));
        account->balance = json_get_integer(row, "balance");
        account->is_capped = json_has_string(row, "setting", "cap");
        account->is_limited = account->is_capped || json_has_string(row, "setting", "set");
    }
    workers_start(&bank->bookkeeper, keep_books, bank);
    return bank;
}

void bank_close(Bank *bank)
{
    if (!bank)
        return;
    flag_raise(bank->stop);
    workers_wait(&bank->bookkeeper);
    g_autoptr(GError) error = NULL;
    if (!bank_flush(bank, &error))
        g_warning("the ledger lacks %u entries: %s", bank->unwritten->len, error->message);
    close(bank->stop);
    close(bank->has_entries);
    g_hash_table_unref(bank->accounts);
    g_hash_table_unref(bank->purses);
    g_ptr_array_unref(bank->unwritten);
    g_free(bank);
}

static bool post_balance(Bank *bank, const Spender *setter, bool is_operator, gint64 balance,
                         GError **error)
{
    LOCKED(&bank->lock);
    Account *account = bank_account(bank, setter->team_id);
    if (account->is_capped && !is_operator && balance > account->balance)
        return fail(error, ERROR_FORBIDDEN,
                    "the server's operator has set this team's balance, so only they can raise it");
    account->is_limited = balance != UNBOUNDED;
    account->is_capped = account->is_limited && (account->is_capped || is_operator);
    LedgerKind kind = account->is_capped ? LEDGER_CAP : LEDGER_SET;
    LedgerEntry *entry = ledger_entry_new(account->is_limited ? kind : LEDGER_UNLIMIT, setter);
    entry->amount = account->is_limited ? balance - account->balance : 0;
    bank_post(bank, account, entry);
    return true;
}

bool bank_set(Bank *bank, const Spender *setter, bool is_operator, gint64 balance, GError **error)
{
    return post_balance(bank, setter, is_operator, balance, error) &&
           ((bank_flush(bank, error) && ledger_sync(bank->store, error)) ||
            fail_prefix(error, "the balance is in force, but not yet on disk"));
}

json_t *bank_describe(Bank *bank, const char *team_id)
{
    LOCKED(&bank->lock);
    const Account *account = bank_account(bank, team_id);
    bool is_limited = account->is_limited;
    return json_pack("{sb sb so? sf so?}", "limited", is_limited, "capped", account->is_capped,
                     "balance", is_limited ? json_real(in_credits(account->balance)) : NULL, "held",
                     in_credits(account->held), "available",
                     is_limited ? json_real(in_credits(MAX(account_available(account), 0))) : NULL);
}

Totals bank_totals(Bank *bank)
{
    LOCKED(&bank->lock);
    return bank->totals;
}
