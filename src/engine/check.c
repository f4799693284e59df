#include "engine/check.h"

#include "base/ids.h"
#include "engine/approval.h"
#include "engine/choices.h"
#include "engine/decisive.h"
#include "engine/evidence.h"
#include "engine/placement.h"
#include "engine/prepare.h"
#include "engine/services.h"
#include "engine/toolset.h"
#include "store/checks.h"

#define CUT_SHORT "The engine stopped during the check. Run it again."

typedef struct {
    Workspace *workspace;
    const Caller *caller;
    WorkspaceRow *row;
    Repo *repo;
    json_t *environment;
    json_t *record, *steps; /* The second is a member of the first. */
    Scratch *scratch;
    Place *place; /* For its build too. */
    Box *box;
} Check;

static void clear_away(void *box)
{
    box_unref(box);
}

static void check_clear(Check *check)
{
    if (check->box) {
        sandbox_kill(check->box->sandbox);
        check->box->trash = g_steal_pointer(&check->scratch);
        check->box->place = g_steal_pointer(&check->place);
        workers_start(&check->workspace->engine->removals, clear_away, check->box);
    }
    place_free(check->place);
    scratch_free(check->scratch);
    json_decref(check->record);
    json_decref(check->environment);
    repo_free(check->repo);
    workspace_row_free(check->row);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Check, check_clear)

StepSpec check_step(const json_t *environment, const char *role, const char *command,
                    const Settings *settings)
{
    guint seconds = (guint)json_get_integer(environment, "timeout");
    return (StepSpec){role, command, json_get_string(environment, "folder"),
                      seconds ? seconds : settings->command_seconds, settings->check_output_max};
}

/* Stops at the first that fails, since those after it usually need it. */
static bool run_commands(Box *box, const json_t *environment, const char *role,
                         const Caller *caller, json_t *steps, GError **error)
{
    const json_t *commands = json_object_get(environment, "checks");
    for (size_t i = 0; i < json_array_size(commands); i++) {
        StepSpec step = check_step(
            environment, role, json_string_value(json_array_get(commands, i)), caller->settings);
        g_autoptr(json_t) result = step_run(box, &step, &caller->wait, error);
        if (!step_require(result, steps, error))
            return false;
    }
    return true;
}

static json_t *describe_image(const Check *check, const json_t *choices)
{
    const WorkspaceRow *row = check->row;
    g_autoptr(json_t) commands = json_copy(json_object_get(check->environment, "setup"));
    json_array_extend(commands, json_object_get(check->environment, "checks"));
    const char *name = json_get_string(choices, "image");
    return json_pack(
        "{ss ss? so?}", "name", name ? name : HOST_IMAGE, "image_id", row->image_id, "tools",
        placement_has_host_tools(row) ? toolset_describe(check->caller, commands) : NULL);
}

static json_t *read_only_mounts(const json_t *choices)
{
    const json_t *mounts = json_object_get(choices, "mount");
    json_t *targets = json_array();
    for (size_t i = 0; i < json_array_size(mounts); i++)
        if (!json_get_flag(json_array_get(mounts, i), "writable"))
            json_array_append(targets, json_object_get(json_array_get(mounts, i), "target"));
    return targets;
}

/* It is inconclusive from the start, so that nothing but its end can make it anything else. */
static json_t *record_new(const Check *check, bool is_cold)
{
    const WorkspaceRow *row = check->row;
    g_autoptr(json_t) choices = choices_of(row);
    g_autofree char *id = id_new(), *now = timestamp_now();
    json_t *record =
        json_pack("{ss ss ss s{ss ss} ss ss ss? sO ss sb sn sn s[] s[] si sn}", "check_id", id,
                  "workspace_id", row->id, "result", RESULT_INCONCLUSIVE, "obstacle", "cause",
                  "engine", "text", CUT_SHORT, "tree", row->draft_tree, "base_tree", row->base_tree,
                  "base_commit", row->head_in_mirror ? row->head : NULL, "environment",
                  check->environment, "started_at", now, "cold", is_cold, "duration_ms", "prepared",
                  "steps", "decisive_files", "decisive_count", 0, "repair");
    json_object_update_new(record, json_pack("{ss so so so so}", "provider", row->provider, "image",
                                             describe_image(check, choices), "includes",
                                             json_array(), "mounts", read_only_mounts(choices),
                                             "env", choices_variable_names(row)));
    json_array_extend(json_object_get(record, "includes"), json_object_get(choices, "include"));
    return record;
}

static bool begin(Check *check, bool is_cold, GError **error)
{
    Engine *engine = check->workspace->engine;
    check->row = store_workspace(engine->store, check->workspace->id, error);
    check->environment = check->row ? approval_require(engine, check->row, error) : NULL;
    check->repo = check->environment ? origin_open_repo(engine, check->row, error) : NULL;
    if (!check->repo)
        return false;
    check->record = record_new(check, is_cold);
    check->steps = json_object_get(check->record, "steps");
    if (!store_begin_check(engine->store, check->row->id, check->record, error))
        return false;
    workspace_log(check->workspace, "check.started",
                  json_pack("{sO ss so}", "check_id", json_object_get(check->record, "check_id"),
                            "tree", check->row->draft_tree, "text",
                            json_sprintf("Checking draft %.12s in a clean sandbox.",
                                         check->row->draft_tree)));
    return true;
}

static bool carry_out(Check *check, GError **error)
{
    Engine *engine = check->workspace->engine;
    Caller placed = *check->caller;
    placed.has_place = true;
    const Caller *caller = &placed;
    const json_t *environment = check->environment;
    Preparation preparation = {engine,      caller,      check->row,
                               check->repo, environment, json_get_flag(check->record, "cold"),
                               check->steps};
    g_autoptr(Layer) layer = NULL;
    if (!prepare_layer(&preparation, &layer, error))
        return false;
    if (layer)
        json_object_set_new(check->record, "prepared",
                            json_pack("{so sb}", "key",
                                      json_stringn(layer->name, strcspn(layer->name, ".")),
                                      "reused", !json_array_size(check->steps)));
    check->scratch = scratch_new(engine->scratch, error);
    if (!check->scratch)
        return false;
    g_autofree char *folder = g_build_filename(check->scratch->path, "sandbox", NULL);
    BoxSpec spec = {
        check->row,    check->repo, folder, .purpose = PURPOSE_CHECK, .environment = environment,
        .layer = layer};
    check->box = box_start(engine, caller, &spec, error);
    return check->box && services_start(check->box, environment, caller, check->steps, error) &&
           run_commands(check->box, environment, "check", caller, check->steps, error);
}

/* NULL if it is the draft that has failed. */
static json_t *find_obstacle(const json_t *steps, const GError *cause)
{
    const json_t *failed = evidence_failed_step(steps);
    json_t *own = json_object_get(failed, "obstacle");
    if (json_is_object(own))
        return json_deep_copy(own);
    if (json_has_string(failed, "role", "check"))
        return NULL;
    if (failed)
        return json_pack("{sO so}", "cause", json_object_get(failed, "role"), "text",
                         json_sprintf("The environment's %s failed. Mend what its output names, or "
                                      "change it with `paddock env set`.",
                                      json_get_string(failed, "role")));
    if (error_is(cause, ERROR_CANCELLED))
        return json_pack("{ss ss}", "cause", "stopped", "text", "The check was stopped.");
    if (error_is(cause, ERROR_TOO_MANY))
        return json_pack("{ss so}", "cause", "room", "text",
                         json_sprintf("The check did not run: %s.", cause->message));
    if (error_is(cause, ERROR_OUT_OF_CREDITS))
        return json_pack("{ss so}", "cause", "credits", "text",
                         json_sprintf("The team is %s.", cause->message));
    g_autofree char *text =
        g_strdup_printf("The sandbox broke: %s. `paddock doctor` may say why.", cause->message);
    return json_pack("{ss so}", "cause", "sandbox", "text", json_text(text));
}

static bool conclude(Engine *engine, const json_t *record, GError **error)
{
    if (!store_end_check(engine->store, record, error))
        return false;
    g_autoptr(Workspace) workspace = workspace_get(engine, json_get_string(record, "workspace_id"));
    workspace_log(workspace, "check.ended", json_pack("{so}", "check", json_deep_copy(record)));
    return true;
}

json_t *check_run(Workspace *workspace, const Caller *caller, bool is_cold, GError **error)
{
    g_auto(Check) check = {workspace, caller};
    if (!begin(&check, is_cold, error))
        return NULL;
    g_autoptr(GError) cause = NULL;
    check.place = place_take(workspace->engine, caller, ROOM_CHECK, workspace->id, &cause);
    gint64 started = now_ms();
    bool has_passed = check.place && carry_out(&check, &cause);
    json_t *obstacle = has_passed ? NULL : find_obstacle(check.steps, cause);
    Git git = repo_git(check.repo, &wait_forever);
    g_autoptr(GError) unread = NULL;
    /* Without that list the record would claim that no test has changed. */
    if (json_object_update_new(check.record,
                               decisive_find(&git, check.row, check.environment, &unread)) &&
        !obstacle)
        obstacle = find_obstacle(NULL, unread);
    json_object_update_new(check.record, json_pack("{ss so? sI}", "result",
                                                   obstacle     ? RESULT_INCONCLUSIVE
                                                   : has_passed ? RESULT_PASSED
                                                                : RESULT_FAILED,
                                                   "obstacle", obstacle, "duration_ms",
                                                   (json_int_t)(now_ms() - started)));
    return conclude(workspace->engine, check.record, error) ? json_incref(check.record) : NULL;
}

void check_abandon(Engine *engine, const json_t *record)
{
    conclude(engine, record, NULL);
}

json_t *check_rehearse(const Lease *lease, const Caller *caller, GError **error)
{
    Engine *engine = lease->workspace->engine;
    g_autoptr(WorkspaceRow) row = store_workspace(engine->store, lease->workspace->id, error);
    g_autoptr(json_t) environment = row ? approval_require(engine, row, error) : NULL;
    if (!environment)
        return NULL;
    g_autoptr(json_t) steps = json_array();
    g_autoptr(GError) cause = NULL;
    bool has_passed = run_commands(lease->box, environment, "test", caller, steps, &cause);
    if (!has_passed && !evidence_failed_step(steps)) {
        fail_with(error, &cause);
        return NULL;
    }
    json_t *report = json_pack("{sb sO}", "passed", has_passed, "steps", steps);
    workspace_log(lease->workspace, "test.ended", json_deep_copy(report));
    return report;
}
