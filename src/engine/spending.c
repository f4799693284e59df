#include "engine/spending.h"

#include "engine/budget.h"
#include "engine/gates.h"

bool spending_admit(const Workspace *workspace, const Caller *caller, GError **error)
{
    return bank_admits(workspace->engine->bank, caller->team_id, "new work", 0, error);
}

bool spending_admit_start(Engine *engine, const Caller *caller, GError **error)
{
    Cover cover = sandbox_cover(caller, PURPOSE_WORK, 1);
    return bank_admits(engine->bank, caller->team_id, "a sandbox", cover.fixed + cover.for_calls,
                       error);
}

bool spending_admit_check(const Workspace *workspace, const Caller *caller, GError **error)
{
    Bank *bank = workspace->engine->bank;
    g_autoptr(Purse) purse = purse_of(bank, workspace->id, error);
    if (!purse)
        return false;
    Cover cover = sandbox_cover(caller, PURPOSE_CHECK, purse_read(bank, purse).growth);
    return bank_admits(bank, caller->team_id, "a check", cover.fixed + cover.for_calls, error);
}

bool spending_begin_round(const Workspace *workspace, const Caller *caller, Grant *grant,
                          const char *model, GError **error)
{
    const Gate *gate = grant->gate;
    const CreditSettings *rates = &caller->settings->credits;
    if (!budget_check_round(workspace, error))
        return false;
    /* It cannot cost more than its budget has left. */
    Purse purse = purse_read(workspace->engine->bank, gate->purse);
    double left = (double)(purse.budget - purse.spent) * in_credits(rates->per_dollar);
    Cover cover = {"an agent's turn",
                   .for_calls = (gint64)CLAMP(left, 0, (double)rates->hold_turn)};
    Spender spender = {gate->spender.team_id, caller->person_id, workspace->id};
    g_autoptr(Hold) hold = hold_new(workspace->engine->bank, &spender, rates, &cover);
    if (!hold_take(hold, error))
        return false;
    grant_begin_round(grant, hold, caller->role == ROLE_OPERATOR ? model : NULL);
    return true;
}

Hold *spending_hold_build(Engine *engine, const Caller *caller, const WorkspaceRow *row,
                          GError **error)
{
    const CreditSettings *rates = &caller->settings->credits;
    Spender spender = {row->team_id, caller->person_id, row->name ? row->id : NULL};
    g_autoptr(Hold) hold =
        hold_new(engine->bank, &spender, rates, &(Cover){"an environment's build", rates->build});
    return hold_take(hold, error) ? g_steal_pointer(&hold) : NULL;
}
