#include "engine/budget.h"

#include "engine/amend.h"
#include "engine/choices.h"
#include "engine/states.h"
#include "store/audit.h"

static double in_dollars(gint64 millionths)
{
    return (double)millionths / MILLIONTHS;
}

bool budget_choose(json_t *choices, const Caller *caller, GError **error)
{
    gint64 usual = caller->settings->credits.budget;
    const json_t *asked = json_object_get(choices, "budget");
    if (!usual || json_get_string(choices, "own_login"))
        return true;
    if (!asked)
        return json_object_set_new(choices, "budget", json_real(in_dollars(usual))) == 0;
    return caller->role >= ROLE_ADMIN || json_number_value(asked) <= in_dollars(usual) ||
           fail(error, ERROR_FORBIDDEN, "only an owner or admin can give a budget above $%g",
                in_dollars(usual));
}

static void note_extension(const Workspace *workspace, const Caller *caller, gint64 from, gint64 to)
{
    json_t *details =
        json_pack("{sf sf}", "previous_usd", in_dollars(from), "budget_usd", in_dollars(to));
    json_t *audited = json_copy(details);
    g_autoptr(WorkspaceRow) row = store_workspace(workspace->engine->store, workspace->id, NULL);
    json_object_update_new(audited, json_pack("{ss? ss}", "workspace", row ? row->name : NULL,
                                              "workspace_id", workspace->id));
    json_object_set_new(
        details, "text",
        json_sprintf("The budget is extended from $%g to $%g.", in_dollars(from), in_dollars(to)));
    workspace_log(workspace, "budget.extended", details);
    audit_add(workspace->engine->store, caller->team_id, caller->person_id, "budget.extended",
              audited);
}

/* The workspace's lock must be held. */
static bool replace(Workspace *workspace, const Caller *caller, Purse *purse, json_t *dollars,
                    GError **error)
{
    Bank *bank = workspace->engine->bank;
    gint64 from = purse_read(bank, purse).budget;
    if (from != UNBOUNDED && json_number_value(dollars) > in_dollars(from) + 0.5 / MILLIONTHS &&
        caller->role < ROLE_ADMIN)
        return fail(error, ERROR_FORBIDDEN,
                    "only an owner or admin can raise a budget, and this one is $%g. Ask one for "
                    "`paddock credits extend`",
                    in_dollars(from));
    if (!workspace_amend_locked(workspace, "budget", dollars, error))
        return false;
    gint64 to = budget_from(dollars);
    purse_set_budget(bank, purse, to);
    if (to > from)
        note_extension(workspace, caller, from, to);
    return true;
}

bool budget_change(Workspace *workspace, const Caller *caller, json_t *dollars, GError **error)
{
    if (!json_is_number(dollars))
        return true;
    LOCKED(&workspace->lock);
    g_autoptr(Purse) purse = purse_of(workspace->engine->bank, workspace->id, error);
    return purse && replace(workspace, caller, purse, dollars, error);
}

bool budget_extend(Workspace *workspace, const Caller *caller, const json_t *dollars,
                   GError **error)
{
    double asked = json_number_value(dollars);
    if (json_is_number(dollars) && (asked * MILLIONTHS < 1 || asked > BUDGET_MOST))
        return fail(error, ERROR_INVALID, "\"usd\" must be more than 0, and at most a billion");
    LOCKED(&workspace->lock);
    g_autoptr(Purse) purse = purse_of(workspace->engine->bank, workspace->id, error);
    if (!purse)
        return false;
    Purse now = purse_read(workspace->engine->bank, purse);
    if (now.budget == UNBOUNDED)
        return fail(error, ERROR_CONFLICT,
                    "this workspace has no budget, so it needs no extension");
    gint64 again = MAX(now.budget, 2 * now.needs);
    gint64 extended = json_is_number(dollars)
                          ? now.budget + budget_from(dollars)
                          : MAX(now.budget, now.spent) + (again ? again : (gint64)MILLIONTHS);
    g_autoptr(json_t) total = json_real(in_dollars(extended));
    return replace(workspace, caller, purse, total, error);
}

/* Why the workspace waits for an extension, with its purse in `*ret`. NULL if it does not. */
static char *explain_wait(Bank *bank, const WorkspaceRow *row, Purse *ret)
{
    g_autoptr(Purse) purse = purse_of(bank, row->id, NULL);
    if (!purse)
        return NULL;
    *ret = purse_read(bank, purse);
    return purse_is_short(ret) ? purse_explain(ret, ret->needs, row->name) : NULL;
}

bool budget_check_round(const Workspace *workspace, GError **error)
{
    g_autoptr(WorkspaceRow) row = store_workspace(workspace->engine->store, workspace->id, error);
    Purse purse;
    g_autofree char *why = row ? explain_wait(workspace->engine->bank, row, &purse) : NULL;
    return row && (!why || fail(error, ERROR_OUT_OF_CREDITS, "%s", why));
}

bool budget_check_fork(const Workspace *workspace, const Caller *caller, GError **error)
{
    return caller->role >= ROLE_ADMIN || budget_check_round(workspace, error);
}

json_t *budget_request(Engine *engine, const WorkspaceRow *row)
{
    g_autoptr(json_t) choices = choices_of(row);
    Purse purse;
    g_autofree char *why = json_object_get(choices, "budget") && state_check_startable(row, NULL)
                               ? explain_wait(engine->bank, row, &purse)
                               : NULL;
    if (!why)
        return NULL;
    return json_pack("{ss ss ss ss sf sf sf so}", "request_id", "budget", "type", "extension",
                     "asked_by", "paddock", "session_id", row->id, "budget_usd",
                     in_dollars(purse.budget), "spent_usd", in_dollars(purse.spent), "needs_usd",
                     in_dollars(purse.needs), "text",
                     json_sprintf("Waiting for an extension, because %s.", why));
}
