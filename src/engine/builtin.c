#include "engine/builtin.h"

#include "engine/attachments.h"
#include "engine/builtin_memory.h"
#include "engine/builtin_model.h"
#include "engine/builtin_tools.h"
#include "engine/choices.h"
#include "harness/builtin/text.h"

/* Of a tool's result, and of a file of rules. With a small context each may have this share. */
#define RESULT_BYTES_MAX ((size_t)48 << 10)
#define RESULT_SHARE 6
/* Answers in a row that end at the limit on tokens. */
#define TRUNCATIONS_MAX 3

#define GO_ON "[Your answer was cut at its length limit. Go on from there, and be brief.]"
#define NOT_MADE "The turn was stopped, so this call was not made."

extern const char data_builtin_prompt[];

typedef struct {
    Work *work;
    Exchange exchange;
    Items *items;
    Memory memory;
    Toolbox toolbox;
    Counsel counsel;
    GString *instructions;
} Run;

static void run_clear(Run *run)
{
    items_free(run->items);
    memory_clear(&run->memory);
    policy_unref(run->toolbox.policy);
    g_free(run->toolbox.folder);
    model_free(run->counsel.model);
    json_decref(run->counsel.tools);
    g_string_free(run->instructions, TRUE);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, run_clear)

static void emit(void *data, EventType type, json_t *message)
{
    const Work *work = data;
    if (!json_object_get(message, "metadata"))
        json_object_set_new(message, "metadata", json_object());
    json_object_set_new(json_object_get(message, "metadata"), "_agent_session_id",
                        json_string(work->session->agent_session_id));
    work_log(work, type, message);
}

static bool is_stopped(const Run *run)
{
    return flag_is_raised(run->work->turn->stop);
}

/* Nothing here changes from turn to turn, such as a date, so the provider's cache holds. */
static void write_instructions(Run *run, const json_t *choices, const char *project)
{
    guint seconds = run->work->turn->caller->settings->command_seconds;
    g_string_printf(run->instructions,
                    "%s\nThe project is at %s. Commands and relative paths start in %s. A command "
                    "has %u seconds, or up to %u with `timeout`.\n",
                    data_builtin_prompt, project, run->toolbox.folder, seconds, 2 * seconds);
    memory_add_rules(&run->memory, run->instructions, run->toolbox.result_max);
    if (json_get_string(choices, "system_prompt"))
        g_string_append_printf(run->instructions, "\nThe user's instructions:\n\n%s\n",
                               json_get_string(choices, "system_prompt"));
}

static bool prepare(Run *run, GError **error)
{
    Work *work = run->work;
    const Caller *caller = work->turn->caller;
    const Settings *settings = caller->settings;
    if (!memory_open(&run->memory, work, error))
        return false;
    g_autoptr(json_t) choices = choices_of(run->memory.row);
    g_autofree char *project = choices_project(choices);
    run->toolbox = (Toolbox){
        work, &run->exchange, policy_parse(json_object_get(choices, "policy"), error),
        g_build_filename(project, run->memory.row->subfolder, NULL),
        MIN(RESULT_BYTES_MAX, (size_t)settings->builtin_context * BYTES_PER_TOKEN / RESULT_SHARE)};
    Model *model =
        run->toolbox.policy ? model_open(work->grant, settings, work->session->model, error) : NULL;
    run->counsel.model = model;
    if (!model || !grant_check_model(work->grant, model->name, error))
        return false;
    write_instructions(run, choices, project);
    run->counsel = (Counsel){.model = model,
                             .wait = &caller->wait,
                             .items = run->items,
                             .exchange = &run->exchange,
                             .history = &run->memory.history,
                             .instructions = run->instructions->str,
                             .tools = toolbox_offer(&run->toolbox),
                             .context_tokens = settings->builtin_context,
                             .retries_max = settings->builtin_retries};
    counsel_prepare(&run->counsel);
    return true;
}

static void begin(Run *run, int number)
{
    const Work *work = run->work;
    const json_t *tools = run->counsel.tools;
    g_autoptr(json_t) names = json_array();
    for (size_t i = 0; i < json_array_size(tools); i++)
        json_array_append(names, json_object_get(json_array_get(tools, i), "name"));
    exchange_begin(&run->exchange, number, run->counsel.model->name, names);
    g_autofree char *text = attachments_mention(work->turn->prompt, work->attachments);
    history_add_prompt(
        &run->memory.history,
        &(Prompt){text, (const Attachment *)work->attachments->data, work->attachments->len});
}

static void make_call(Run *run, json_t *call)
{
    const char *id = json_get_text(call, "id"), *mistake = json_get_string(call, "mistake");
    g_autoptr(GError) cause = NULL;
    g_autofree char *result = NULL;
    if (mistake || is_stopped(run))
        fail(&cause, ERROR_FAILED, "%s", mistake ? mistake : NOT_MADE);
    else
        result = toolbox_call(&run->toolbox, id, json_get_text(call, "name"),
                              json_object_get(call, "input"), &cause);
    g_autofree char *valid = g_utf8_make_valid(result ? result : cause ? cause->message : "", -1);
    g_autofree char *told = text_abridge(valid, run->toolbox.result_max + LINE_SHOWN_MAX);
    json_object_del(call, "mistake");
    history_set_result(&run->memory.history, call, told, !result);
    items_result(run->items, id, valid, !result, &run->exchange);
}

/* In order, since one may build on another. The history is saved before each, so that a turn which
 * is cut knows what it had done, and what it had begun. */
static bool make_calls(Run *run, guint *ret_count, GError **error)
{
    const json_t *messages = run->memory.history.messages;
    const json_t *parts = message_parts(json_array_get(messages, json_array_size(messages) - 1));
    for (size_t i = 0; i < json_array_size(parts); i++) {
        json_t *part = json_array_get(parts, i);
        /* After an empty answer, the last message is one that has been dealt with. */
        if (!part_is(part, "call") || json_object_get(part, "result"))
            continue;
        if (!memory_save(&run->memory, error))
            return false;
        make_call(run, part);
        ++*ret_count;
    }
    const Lease *lease = run->work->lease;
    return !lease || sandbox_is_alive(lease->box->sandbox) ||
           fail(error, ERROR_FAILED,
                "the sandbox ended during the turn. The next message starts it again");
}

static bool take_steps(Run *run, GError **error)
{
    guint limit = run->work->turn->caller->settings->builtin_steps, truncations = 0;
    for (guint step = 0; !is_stopped(run); step++) {
        ReplyEnd end;
        guint calls = 0;
        if (step == limit)
            return fail(error, ERROR_FAILED,
                        "the agent has reached its limit of %u steps for one message. Send another "
                        "to let it go on, or raise `steps` under [builtin] in " SETTINGS_FILE,
                        limit);
        if (!memory_save(&run->memory, error) || !counsel_take(&run->counsel, &end, error) ||
            !make_calls(run, &calls, error))
            return false;
        truncations = end == REPLY_TRUNCATED ? truncations + 1 : 0;
        if (truncations > TRUNCATIONS_MAX)
            return fail(error, ERROR_FAILED,
                        "the answers of %s keep reaching their length limit. Ask for less at once",
                        run->counsel.model->name);
        if (!calls && !truncations)
            return true;
        if (!calls)
            history_add_note(&run->memory.history, GO_ON);
    }
    return fail(error, ERROR_CANCELLED, "the turn was stopped");
}

json_t *builtin_work(Work *work)
{
    Turn *turn = work->turn;
    g_auto(Run) run = {work, {emit, work}, items_new(), .instructions = g_string_new(NULL)};
    int number = (int)work->session->turn_count + 1;
    GError *cause = NULL;
    if (!prepare(&run, &cause)) {
        work_note_failure(work, &cause);
        return NULL;
    }
    begin(&run, number);
    bool is_done = take_steps(&run, &cause);
    turn->was_answered |= grant_was_answered(work->grant);
    turn->was_stopped = !is_done && !turn->error && is_stopped(&run);
    if (turn->was_stopped)
        g_clear_error(&cause);
    work_note_failure(work, &cause);
    memory_save(&run.memory, &cause);
    work_note_failure(work, &cause);

    const Counsel *counsel = &run.counsel;
    if (counsel->model->tokens_used)
        exchange_report_context(&run.exchange, counsel->model->name,
                                (double)counsel->model->tokens_used, counsel->context_tokens);
    items_end_turn(run.items, number, turn->error ? turn->error->message : NULL, &run.exchange);
    return run.exchange.ending;
}
