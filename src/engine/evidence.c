#include "engine/evidence.h"

#include "engine/approval.h"
#include "engine/choices.h"
#include "engine/step.h"
#include "store/checks.h"

static bool find_for(Engine *engine, const WorkspaceRow *row, const json_t *environment,
                     json_t **ret, GError **error)
{
    const char *id = json_get_string(environment, "id");
    if (!store_find_check(engine->store, row->id, row->draft_tree, id, ret, error))
        return false;
    const char *because = !json_has_string(*ret, "tree", row->draft_tree) ? "draft"
                          : !json_has_string(json_object_get(*ret, "environment"), "id", id)
                              ? "environment"
                              : NULL;
    if (*ret && because)
        json_object_update_new(*ret,
                               json_pack("{ss ss sO}", "result", RESULT_STALE, "stale_because",
                                         because, "result_then", json_object_get(*ret, "result")));
    return true;
}

bool evidence_find(Engine *engine, const WorkspaceRow *row, json_t **ret, GError **error)
{
    g_autoptr(json_t) environment = NULL;
    return approval_find(engine, row, &environment, error) &&
           find_for(engine, row, environment, ret, error);
}

json_t *evidence_now(const Workspace *workspace)
{
    g_autoptr(WorkspaceRow) row = store_workspace(workspace->engine->store, workspace->id, NULL);
    json_t *record = NULL;
    return row && evidence_find(workspace->engine, row, &record, NULL) ? record : NULL;
}

static const char *shortfall(const json_t *record)
{
    if (!record)
        return "it has not been checked";
    if (json_has_string(record, "result", RESULT_STALE))
        return json_has_string(record, "stale_because", "draft")
                   ? "its check is stale: the draft has changed since"
                   : "its check is stale: the environment has changed since";
    return json_has_string(record, "result", RESULT_FAILED) ? "its check failed"
                                                            : "its check was inconclusive";
}

bool evidence_demand(Engine *engine, const WorkspaceRow *row, Demand demand, const char *verb,
                     json_t **ret, GError **error)
{
    g_autoptr(json_t) environment = NULL, record = NULL, choices = choices_of(row);
    if (demand.tree && !g_str_equal(demand.tree, row->draft_tree))
        return fail(error, ERROR_CONFLICT,
                    "the draft was not %s, because it has changed since it was reviewed", verb);
    if (g_str_equal(row->draft_tree, row->base_tree) && !demand.includes_base)
        return true;
    if (!approval_find(engine, row, &environment, error))
        return false;
    if (!environment && !demand.is_required && !json_get_flag(choices, "require_check"))
        return true;
    if (!find_for(engine, row, environment, &record, error))
        return false;
    if (!demand.is_waived && !json_has_string(record, "result", RESULT_PASSED))
        return fail(error, ERROR_CONFLICT,
                    "the draft was not %1$s, because %2$s. Run `paddock %3$s %4$s`, or go without "
                    "a check by --unchecked",
                    verb,
                    environment ? shortfall(record)
                                : "a check is required and no environment is approved",
                    environment ? "verify" : "env propose", row->name);
    *ret = record ? g_steal_pointer(&record) : json_null();
    return true;
}

const json_t *evidence_failed_step(const json_t *steps)
{
    const json_t *last = json_array_get(steps, json_array_size(steps) - 1);
    return step_passed(last) ? NULL : last;
}
