#include "engine/repair.h"

#include "base/excerpt.h"
#include "engine/budget.h"
#include "engine/check.h"
#include "engine/decision.h"
#include "engine/evidence.h"
#include "engine/queue.h"
#include "engine/receipt.h"
#include "store/checks.h"

#define KEEP_TESTS "Do not weaken, skip or remove a test, or change how the tests are run."

#define YES "^(y|yes|ok)(,? please)?$"
/* Any other answer is an instruction, and starts a repair. */
#define NO "^(n|no|nope|no thanks|no thank you|not now|deny|stop|cancel|skip|don'?t)([,.:;!].*)?$"

typedef struct {
    const char *label;
    const char *guidance; /* For the agent. NULL for no repair. */
} Option;

/* The first is what a yes means. */
static const struct {
    const char *decision, *doubt;
    Option options[4];
} questions[] = {
    {DECISION_SUSPECT_TEST,
     "The test itself may be at fault.",
     {{"Repair the code, and leave the tests", KEEP_TESTS},
      {"Correct the test", "The person has agreed that the failing test may be corrected."},
      {"Leave it"}}},
    {DECISION_OUT_OF_SCOPE,
     "The repair would go beyond the task.",
     {{"Repair it all the same",
       "The person has agreed to a repair that goes beyond the task. " KEEP_TESTS},
      {"Leave it"}}},
};

static size_t question_of(const json_t *repair)
{
    return json_has_string(repair, "decision", questions[0].decision) ? 0 : 1;
}

/* Takes `text`. */
static void note(const Workspace *workspace, json_t *check, const char *state, json_t *text)
{
    if (!json_is_object(json_object_get(check, "repair")))
        json_object_set_new(check, "repair", json_object());
    json_t *repair = json_object_get(check, "repair");
    json_object_update_new(repair, json_pack("{ss so}", "state", state, "text", text));
    store_end_check(workspace->engine->store, check, NULL);
    g_autofree char *kind = g_strconcat("repair.", state, NULL);
    json_t *details = json_deep_copy(repair);
    json_object_set_new(details, "check_id", json_deep_copy(json_object_get(check, "check_id")));
    workspace_log(workspace, kind, details);
}

void repair_decline(const Workspace *workspace, json_t *check)
{
    note(workspace, check, "declined", json_string("The failure is left as it is."));
}

void repair_note_message(const Turn *turn)
{
    Store *store = turn->workspace->engine->store;
    /* The latest alone may be no more than "go on". */
    g_auto(Task) earlier = store_task(store, turn->session_id);
    g_autofree char *all = g_strjoin("\n\n", earlier.text ? earlier.text : "", turn->prompt, NULL);
    g_auto(Task) task = {g_strchug(excerpt_of(all, strlen(all))), turn->asks};
    store_set_task(store, turn->session_id, &task, NULL);
    /* Also one about another draft, which would stand again if that came back. */
    g_autoptr(json_t) checks = store_questioned_checks(store, turn->workspace->id, NULL);
    for (size_t i = 0; i < json_array_size(checks); i++)
        note(turn->workspace, json_array_get(checks, i), "withdrawn",
             json_string("A new message takes the place of an answer."));
}

static void note_spent(Turn *turn)
{
    guint rounds = turn->caller->settings->repair_rounds;
    note(turn->workspace, turn->check, "spent",
         rounds
             ? json_sprintf(
                   "No more repairs: a message permits %u. Another message permits as many again.",
                   rounds)
             : json_string("Repair is turned off, by `rounds` under [repair] in " SETTINGS_FILE
                           "."));
}

bool repair_is_alone(Turn *turn)
{
    g_autoptr(GPtrArray) turns = turns_list(turn->workspace, NULL);
    bool is_alone = true;
    for (guint i = 0; i < turns->len; i++)
        is_alone &= !((Turn *)turns->pdata[i])->is_at_work;
    if (!is_alone)
        note(turn->workspace, turn->check, "undecided",
             json_string("No repair was started, because another agent is at work here, and the "
                         "draft may hold half of its work. `paddock verify --repair` starts one."));
    return is_alone;
}

bool repair_consider(Turn *turn)
{
    const Workspace *workspace = turn->workspace;
    g_auto(Task) task = store_task(workspace->engine->store, turn->session_id);
    if (!task.text) {
        note(workspace, turn->check, "spent",
             json_string("No repair was started: only a message permits one, and this session has "
                         "had no message in this workspace."));
        return false;
    }
    if (task.rounds >= turn->caller->settings->repair_rounds) {
        note_spent(turn);
        return false;
    }
    g_autoptr(GError) cause = NULL;
    if (!budget_check_round(workspace, &cause)) {
        note(workspace, turn->check, "undecided",
             json_sprintf(
                 "No repair was started, because %s. `paddock verify --repair` then starts one.",
                 cause->message));
        return false;
    }
    json_t *decision = decision_make(turn, turn->check, &cause);
    if (!decision && flag_is_raised(turn->stop))
        return false;
    if (!decision) {
        g_autofree char *text =
            g_strdup_printf("No repair was started, because the decision engine gave no decision: "
                            "%s. A message asks the agent for one.",
                            cause->message);
        note(workspace, turn->check, "undecided", json_text(text));
        return false;
    }
    json_object_set_new(decision, "session_id", json_string(turn->session_id));
    json_object_set_new(turn->check, "repair", decision);
    if (json_has_string(decision, "decision", DECISION_REPAIR))
        return true;
    note(workspace, turn->check, "asked",
         json_sprintf("%s %s", questions[question_of(decision)].doubt,
                      json_get_string(decision, "reason")));
    return false;
}

static char *prompt_for(const Turn *turn, const json_t *failed, const char *guidance)
{
    GString *prompt = g_string_new(
        "Paddock's check failed. It ran in a clean sandbox that has only the draft, and so no file "
        "that git ignores or that was not kept.\n\n");
    g_autoptr(json_t) steps = json_pack("[O]", failed);
    g_autofree char *account = receipt_steps(steps);
    g_string_append(prompt, account);
    if (step_passed(turn->retried) &&
        json_equal(json_object_get(turn->retried, "command"), json_object_get(failed, "command")))
        g_string_append(prompt, "\nThat command passes in your own sandbox, so it probably depends "
                                "on something that is not in the draft.\n");
    g_string_append_printf(prompt, "\nFind the cause and repair it. %s",
                           guidance ? guidance : KEEP_TESTS);
    return g_string_free(prompt, FALSE);
}

bool repair_attempt(Turn *turn, const char *guidance)
{
    const Settings *settings = turn->caller->settings;
    turn->repair_round = (int)store_take_round(turn->workspace->engine->store, turn->session_id,
                                               settings->repair_rounds);
    if (!turn->repair_round) {
        note_spent(turn);
        return false;
    }
    g_autoptr(json_t) check = json_incref(turn->check);
    note(turn->workspace, check, "started",
         json_sprintf("Repair %d of %u. %s", turn->repair_round, settings->repair_rounds,
                      guidance ? "You asked for it."
                               : json_get_string(json_object_get(check, "repair"), "reason")));
    const json_t *failed = evidence_failed_step(json_object_get(check, "steps"));
    StepSpec retry = check_step(json_object_get(check, "environment"), "test",
                                json_get_string(failed, "command"), settings);
    g_autofree char *prompt = prompt_for(turn, failed, guidance);
    string_replace(&turn->prompt, prompt);
    g_clear_pointer(&turn->attachments, json_decref);
    g_auto(Task) task = store_task(turn->workspace->engine->store, turn->session_id);
    turn->asks = task.asks;
    turn->retry = &retry;
    turn_run(turn);
    turn->retry = NULL;
    return !turn->error && !turn->was_stopped;
}

json_t *repair_question(const json_t *check)
{
    const json_t *repair = json_object_get(check, "repair");
    if (!json_has_string(check, "result", RESULT_FAILED) ||
        !json_has_string(repair, "state", "asked"))
        return NULL;
    json_t *options = json_array();
    for (const Option *option = questions[question_of(repair)].options; option->label; option++)
        json_array_append_new(options, json_pack("{ss}", "label", option->label));
    return json_pack("{ss ss ss ss s[] s[{ss ss so}]}", "request_id",
                     json_get_string(check, "check_id"), "type", "question", "asked_by", "paddock",
                     "session_id", json_get_string(repair, "session_id"), "answers", "questions",
                     "header", "Repair", "question", json_get_string(repair, "text"), "options",
                     options);
}

bool repair_read_answer(const json_t *check, const char *text, char **ret_guidance, GError **error)
{
    g_autofree char *said = g_strstrip(g_strdup(text)), *word = g_strdup(said);
    for (size_t end = strlen(word); end && strchr(".!)", word[end - 1]);)
        word[--end] = '\0';
    const Option *options = questions[question_of(json_object_get(check, "repair"))].options;
    const Option *chosen = g_regex_match_simple(YES, word, G_REGEX_CASELESS, 0) ? options : NULL;
    for (const Option *option = options; !chosen && option->label; option++)
        if (!g_ascii_strcasecmp(word, option->label) ||
            (word[0] == '1' + (option - options) && !word[1]))
            chosen = option;
    if (!chosen && !word[strspn(word, G_CSET_DIGITS)])
        return fail(error, ERROR_INVALID,
                    "answer with an option's number, yes, no, or what the agent should do");
    if (chosen)
        *ret_guidance = g_strdup(chosen->guidance);
    else if (g_regex_match_simple(NO, word, G_REGEX_CASELESS | G_REGEX_DOTALL, 0))
        *ret_guidance = NULL;
    else
        *ret_guidance = g_strconcat("The person says: ", said, NULL);
    return true;
}
