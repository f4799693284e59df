#include "account/purse.h"

gint64 budget_from(const json_t *dollars)
{
    return json_is_number(dollars) ? (gint64)(json_number_value(dollars) * MILLIONTHS + 0.5)
                                   : UNBOUNDED;
}

Purse *purse_of(Bank *bank, const char *workspace_id, GError **error)
{
    LOCKED(&bank->lock);
    Purse *purse = g_hash_table_lookup(bank->purses, workspace_id);
    if (purse)
        return purse_ref(purse);
    g_autoptr(json_t) row = store_spending(bank->store, workspace_id, error);
    if (!row)
        return NULL;
    g_autoptr(json_t) choices = json_loads(json_get_string(row, "choices"), 0, NULL);
    purse = g_atomic_rc_box_new(Purse);
    *purse =
        (Purse){budget_from(json_object_get(choices, "budget")), json_get_integer(row, "spent"),
                .needs = json_get_integer(row, "needs"), .growth = json_get_integer(row, "growth")};
    g_hash_table_insert(bank->purses, g_strdup(workspace_id), purse);
    return purse_ref(purse);
}

Purse *purse_ref(Purse *purse)
{
    return g_atomic_rc_box_acquire(purse);
}

void purse_unref(Purse *purse)
{
    if (purse)
        g_atomic_rc_box_release_full(purse, NULL);
}

void purse_forget(Bank *bank, const char *workspace_id)
{
    LOCKED(&bank->lock);
    g_hash_table_remove(bank->purses, workspace_id);
}

Purse purse_read(Bank *bank, const Purse *purse)
{
    LOCKED(&bank->lock);
    return *purse;
}

void purse_set_budget(Bank *bank, Purse *purse, gint64 budget)
{
    LOCKED(&bank->lock);
    purse->budget = budget;
}

char *purse_explain(const Purse *purse, gint64 needs, const char *workspace)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "the budget of $%g is %s", (double)purse->budget / MILLIONTHS,
                    purse->spent ? "spent" : "too small");
    g_string_append_printf(text, ": model calls have cost $%.4g",
                           (double)purse->spent / MILLIONTHS);
    if (needs)
        g_string_append_printf(text, ", and the next needs $%.4g", (double)needs / MILLIONTHS);
    if (workspace)
        g_string_append_printf(
            text, ". An owner or admin can raise it with `paddock credits extend %s` or --budget",
            workspace);
    else
        g_string_append(text, ". Raise it with --budget");
    return g_string_free(text, FALSE);
}
