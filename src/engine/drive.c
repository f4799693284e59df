#include "engine/drive.h"

#include "engine/agents.h"
#include "engine/attachments.h"
#include "engine/conversation.h"

static void note_trouble(const Work *work)
{
    g_autofree char *trouble = grant_trouble(work->grant);
    GError *cause = trouble ? g_error_new_literal(PADDOCK_ERROR, ERROR_FAILED, trouble) : NULL;
    work_note_failure(work, &cause);
}

/* So that a block or a kill is in the log before the result that it explains. */
static void observe_item(const Box *box, const json_t *message)
{
    const char *tool =
        json_get_string(json_array_get(json_object_get(message, "content"), 0), "tool_name");
    if (!json_has_string(message, "item_kind", "tool_result"))
        return;
    ward_check(box->ward);
    if (tool)
        guard_observe_tool(box->guard, tool);
}

/* At once, or a first turn that is cut would leave nothing to resume by. */
static void note_agent_session(const Work *work, const char *id)
{
    if (!id || g_str_equal(id, work->session->agent_session_id))
        return;
    string_replace(&work->session->agent_session_id, id);
    store_set_agent_session(work->turn->workspace->engine->store, work->session, NULL);
}

static void emit(void *data, EventType type, json_t *message)
{
    const Work *work = data;
    note_agent_session(work,
                       json_get_string(json_object_get(message, "metadata"), "_agent_session_id"));
    if (type == EVENT_API_RETRY)
        note_trouble(work);
    else if (type == EVENT_ITEM_COMPLETED)
        observe_item(work->lease->box, message);
    if (type == EVENT_API_RETRY && work->turn->error)
        json_decref(message);
    else
        work_log(work, type, message);
}

static const Answer *take_answer(void *data)
{
    return requests_take(&((Work *)data)->turn->requests);
}

static bool is_waiting(void *data)
{
    Turn *turn = ((Work *)data)->turn;
    return requests_have(&turn->requests, NULL) || g_atomic_int_get(&turn->is_serving);
}

static AgentOptions options_for(const Work *work)
{
    const Turn *turn = work->turn;
    const Box *box = work->lease->box;
    return (AgentOptions){
        .management = &box->management,
        .session_id = work->session->agent_session_id,
        .file_key = work->session->file_key,
        .folder = box->directory,
        .model = work->session->model,
        .token = work->grant->token,
        .vendors = upstreams_available(turn->harness->vendors, caller_variables(turn->caller),
                                       turn->caller->settings, NULL),
        .asks = turn->asks,
    };
}

/* Puts in place what a new process reads as it starts, and returns its variables. */
static char **prepare(const Work *work, AgentOptions *options, GError **error)
{
    const Turn *turn = work->turn;
    Box *box = work->lease->box;
    if (!agents_send_program(box, turn->harness->program, turn->caller, error))
        return NULL;
    g_autoptr(json_t) left_out = agents_furnish(work->lease, turn->harness, turn->caller, error);
    if (!left_out ||
        !conversation_restore(work->lease, turn->harness, work->session, &options->resumes, error))
        return NULL;
    if (json_array_size(left_out) && !options->resumes)
        workspace_log(turn->workspace, "capture", json_pack("{sO}", "left_out", left_out));
    return grant_set_variables(work->grant, g_strdupv(box->environment));
}

static Agent *find_agent(const Work *work, GError **error)
{
    Box *box = work->lease->box;
    AgentOptions options = options_for(work);
    g_autoptr(Agent) waiting = box_take_agent(box, work->session->id);
    if (waiting && agent_is_ready_for(waiting, &options))
        return g_steal_pointer(&waiting);
    g_clear_pointer(&waiting, agent_free);
    g_auto(GStrv) environment = prepare(work, &options, error);
    return environment
               ? agent_start(box->sandbox, work->turn->harness, &options, environment, error)
               : NULL;
}

static json_t *converse(Work *work, GError **error)
{
    Turn *turn = work->turn;
    g_autoptr(Agent) agent = find_agent(work, error);
    if (!agent)
        return NULL;
    g_autofree char *text = attachments_mention(turn->prompt, work->attachments);
    AgentTurn spec = {
        .prompt = {text, (const Attachment *)work->attachments->data, work->attachments->len},
        .emit = emit,
        .take_answer = take_answer,
        .is_waiting = is_waiting,
        .data = work,
        .stop_flag = turn->stop,
        .answer_flag = turn->requests.flag,
        .silence_ms = turn->caller->settings->silence_seconds * (gint64)1000,
    };
    json_t *ending = agent_run_turn(agent, &spec, error);
    note_agent_session(work, agent_session_id(agent));
    if (ending)
        box_keep_agent(work->lease->box, work->session->id, g_steal_pointer(&agent));
    if (json_get_string(ending, "error_message"))
        fail(error, ERROR_FAILED, "%s: %s", turn->harness->title,
             json_get_string(ending, "error_message"));
    return ending;
}

static bool host_terminal(Work *work, GError **error)
{
    Turn *turn = work->turn;
    const Harness *harness = turn->harness;
    Box *box = work->lease->box;
    agent_free(box_take_agent(box, work->session->id));
    AgentOptions options = options_for(work);
    options.terminal_arguments = console_arguments(turn->console);
    g_auto(GStrv) environment = prepare(work, &options, error);
    if (!environment)
        return false;
    g_autoptr(Snapshot) before = conversation_survey(work->lease, harness);
    g_auto(GStrv) argv = harness->command(harness, &options, &environment);
    ProcessSpec spec = {box->directory, (const char *const *)argv,
                        (const char *const *)environment};
    bool ran =
        console_run(turn->console, box->sandbox, &spec, turn->stop, &turn->exit_status, error);
    g_autofree char *latest = conversation_find_latest(work->lease, harness, work->session, before);
    note_agent_session(work, latest);
    return ran;
}

/* A terminal interface that was cut never got as far as being asked for its id. */
static void find_cut_session(const Work *work)
{
    const SessionRow *session = work->session;
    if (!session->turn_count || session->conversation_tree ||
        !g_str_equal(session->agent_session_id, session->file_key))
        return;
    g_autoptr(Snapshot) nothing = snapshot_empty();
    g_autofree char *latest =
        conversation_find_latest(work->lease, work->turn->harness, session, nothing);
    note_agent_session(work, latest);
}

json_t *drive_agent(Work *work)
{
    Turn *turn = work->turn;
    find_cut_session(work);
    GError *cause = NULL;
    json_t *ending = NULL;
    if (turn->console && !flag_is_raised(turn->stop))
        host_terminal(work, &cause);
    else if (!flag_is_raised(turn->stop))
        ending = converse(work, &cause);
    ward_check(work->lease->box->ward);

    /* The gateway's words are the clearer, and it may be what stopped the turn. */
    if (!turn->console && (cause || flag_is_raised(turn->stop)))
        note_trouble(work);
    turn->was_answered = grant_was_answered(work->grant);
    turn->was_stopped = !turn->error && flag_is_raised(turn->stop);
    if (turn->was_stopped)
        g_clear_error(&cause);
    work_note_failure(work, &cause);
    return ending;
}
