#include "engine/proof.h"

#include "engine/approval.h"
#include "engine/check.h"
#include "engine/evidence.h"
#include "engine/preview.h"
#include "engine/repair.h"
#include "store/events.h"

/* Whether the turn's check is of the draft as it is now, which somebody else may have changed. */
static bool is_current(const Turn *turn)
{
    g_autoptr(json_t) latest = turn->check ? evidence_now(turn->workspace) : NULL;
    return latest &&
           json_equal(json_object_get(latest, "check_id"),
                      json_object_get(turn->check, "check_id")) &&
           !json_has_string(latest, "result", RESULT_STALE);
}

static bool verify(Turn *turn, GError **error)
{
    json_decref(turn->check);
    turn->check = check_run(turn->workspace, turn->caller, turn->wants_cold_check, error);
    turn->wants_cold_check = false;
    return turn->check != NULL;
}

/* The agent may have had this very draft checked, by its tool. */
static bool verify_unless_done(Turn *turn, GError **error)
{
    return (is_current(turn) && !json_has_string(turn->check, "result", RESULT_INCONCLUSIVE)) ||
           verify(turn, error);
}

static bool repair_and_verify(Turn *turn, const char *guidance)
{
    g_autoptr(json_t) before = json_incref(turn->check);
    return repair_attempt(turn, guidance) &&
           (turn->check == before ? verify : verify_unless_done)(turn, &turn->error);
}

static bool is_repairable(Turn *turn)
{
    return json_has_string(turn->check, "result", RESULT_FAILED) && !flag_is_raised(turn->stop) &&
           is_current(turn) && (turn->kind == TURN_VERIFY || repair_is_alone(turn));
}

/* Asked twice, because a decision can take minutes. */
static void repair_while_failing(Turn *turn)
{
    while (is_repairable(turn) && repair_consider(turn) && is_repairable(turn) &&
           repair_and_verify(turn, NULL))
        continue;
}

static bool has_environment(const Workspace *workspace)
{
    g_autoptr(WorkspaceRow) row = store_workspace(workspace->engine->store, workspace->id, NULL);
    g_autoptr(json_t) environment = NULL;
    return row && approval_find(workspace->engine, row, &environment, NULL) && environment;
}

/* A terminal interface has no message to permit a repair. Its viewer reads the turn's outcome as
 * soon as it has replied, so that must not change afterwards. */
static void run_message(Turn *turn)
{
    if (turn->prompt)
        repair_note_message(turn);
    turn_run(turn);
    turn->will_check = turn->changed_draft && !turn->error && !turn->was_stopped &&
                       has_environment(turn->workspace);
    turn->replied_at = events_last(turn->workspace->engine->store, turn->workspace->id);
    flag_raise(turn->replied);
    g_autoptr(GError) cause = NULL;
    if (turn->will_check && verify_unless_done(turn, turn->console ? &cause : &turn->error) &&
        !turn->console)
        repair_while_failing(turn);
    if (cause)
        workspace_notice(turn->workspace, "The draft was not checked: %s.", cause->message);
}

static void run_verify(Turn *turn)
{
    if (verify(turn, &turn->error) && turn->harness)
        repair_while_failing(turn);
}

/* The answer may have been queued, or given twice. */
static void run_repair(Turn *turn)
{
    g_autofree char *guidance = g_strdup(turn->prompt);
    g_autoptr(json_t) check = evidence_now(turn->workspace), question = repair_question(check);
    if (!json_has_string(question, "session_id", turn->session_id)) {
        fail(&turn->error, ERROR_CONFLICT, "that question no longer stands");
        return;
    }
    turn->check = g_steal_pointer(&check);
    if (repair_and_verify(turn, guidance))
        repair_while_failing(turn);
}

static void run_test(Turn *turn)
{
    g_autoptr(Lease) lease = workspace_lease(turn->workspace, turn->caller, "sh", &turn->error);
    turn->report = lease ? check_rehearse(lease, turn->caller, &turn->error) : NULL;
}

static void run_environment(Turn *turn)
{
    Workspace *workspace = turn->workspace;
    turn->report = approval_review(workspace, turn->caller, &turn->error);
    g_autofree char *words = turn->report ? approval_explain(turn->report) : NULL;
    if (words)
        workspace_log(workspace, "environment.shown",
                      json_pack("{so ss}", "environment", json_deep_copy(turn->report),
                                "description", words));
}

static void run_preview(Turn *turn)
{
    g_autoptr(Preview) preview =
        preview_start(turn->workspace, turn->caller, &(PreviewRequest){0}, &turn->error);
    if (preview && preview_await(preview, &turn->caller->wait, &turn->error))
        turn->report = preview_describe(preview);
}

static const struct {
    const char *word; /* By which a message asks for it. */
    void (*run)(Turn *turn);
} kinds[] = {
    [TURN_MESSAGE] = {NULL, run_message},       [TURN_VERIFY] = {"/verify", run_verify},
    [TURN_TEST] = {"/test", run_test},          [TURN_ENVIRONMENT] = {"/env", run_environment},
    [TURN_PREVIEW] = {"/preview", run_preview}, [TURN_REPAIR] = {NULL, run_repair},
};

TurnKind proof_kind_of(const char *prompt)
{
    g_autofree char *said = prompt ? g_strstrip(g_strdup(prompt)) : NULL;
    for (TurnKind kind = 0; said && kind < G_N_ELEMENTS(kinds); kind++)
        if (g_strcmp0(said, kinds[kind].word) == 0)
            return kind;
    return TURN_MESSAGE;
}

/* An errand that came as a message begins and ends as one, since clients wait for that. */
static void run_as_message(Turn *turn)
{
    Store *store = turn->workspace->engine->store;
    const SessionRow nobody = {turn->session_id, turn->workspace->id};
    store_note_errand(store, nobody.workspace_id, true);
    json_t *metadata = turn_describe_sender(turn);
    json_object_set_new(metadata, "workspace_id", json_string(nobody.workspace_id));
    events_append(store, nobody.workspace_id, EVENT_USER_PROMPT, nobody.id,
                  json_pack("{s[{ss ss}] so}", "content", "type", "text", "text", turn->prompt,
                            "metadata", metadata),
                  NULL);
    gint64 started = now_ms();
    kinds[turn->kind].run(turn);
    g_autoptr(json_t) ending =
        json_pack("{sI so* s{sb sb}}", "duration_ms", (json_int_t)(now_ms() - started),
                  "error_message", turn->error ? json_text(turn->error->message) : NULL, "metadata",
                  "is_error", turn->error != NULL, "stopped", flag_is_raised(turn->stop));
    store_log_ending(store, &nobody, ending, NULL);
    store_note_errand(store, nobody.workspace_id, false);
}

void proof_run(Turn *turn)
{
    if (turn->kind != TURN_MESSAGE)
        flag_raise(turn->begun);
    if (turn->kind != TURN_REPAIR && proof_kind_of(turn->prompt) != TURN_MESSAGE)
        run_as_message(turn);
    else
        kinds[turn->kind].run(turn);
    if (turn->console || !flag_is_raised(turn->stop) || !flag_is_raised(turn->begun))
        return;
    if (error_is(turn->error, ERROR_CANCELLED))
        g_clear_error(&turn->error);
    turn->was_stopped |= !turn->error;
}
