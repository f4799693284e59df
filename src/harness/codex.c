#include "harness/codex.h"

#include <string.h>

#include "base/string_sets.h"
#include "harness/codex_items.h"
#include "harness/codex_requests.h"
#include "harness/codex_setup.h"
#include "harness/held.h"
#include "wire/tree.h"

#define END_COMMANDS "thread/backgroundTerminals/clean"
#define UUID_LENGTH 36

/* One turn of ours can span several of Codex's: a question that it asks in passing is answered by a
 * further message. */
typedef struct {
    Rpc rpc;
    Items *items;
    json_t *opening; /* The parameters of thread/start, or of thread/resume. */
    json_t *input;   /* The prompt, until there is a thread to give it to. */
    json_t *changes; /* The fileChange items under way, by id. Their approval names only that. */
    json_t *usage;
    char *thread, *model;
    /* The ids of Codex's turns. One can complete before the reply that names it has come. */
    char *running, *completed;
    char *failure;
    int turn, retries;
    bool is_initialized, is_stopping, asks;
} Codex;

static void *open_state(const Harness *harness, const AgentOptions *options)
{
    Codex *codex = g_new0(Codex, 1);
    codex->rpc = rpc_new();
    codex->items = items_new();
    codex->changes = json_object();
    codex->asks = options->asks;
    codex->opening = json_pack("{so so so ss ss ss}", "cwd", json_text(options->folder), "model",
                               json_text(options->model), "developerInstructions",
                               json_text(options->management->system_prompt), "sandbox",
                               "danger-full-access", "approvalPolicy",
                               options->asks ? "untrusted" : "never", "approvalsReviewer", "user");
    /* The older kind of history is all in the one file that is saved. */
    json_object_update_new(codex->opening,
                           options->resumes ? json_pack("{ss sb}", "threadId", options->session_id,
                                                        "excludeTurns", true)
                                            : json_pack("{ss}", "historyMode", "legacy"));
    return codex;
}

static void close_state(void *state)
{
    g_autofree Codex *codex = state;
    rpc_clear(&codex->rpc);
    items_free(codex->items);
    json_decref(codex->opening);
    json_decref(codex->input);
    json_decref(codex->changes);
    json_decref(codex->usage);
    g_free(codex->thread);
    g_free(codex->model);
    g_free(codex->running);
    g_free(codex->completed);
    g_free(codex->failure);
}

static void end_turn(Codex *codex, const char *failure, Exchange *exchange)
{
    g_clear_pointer(&codex->input, json_decref);
    json_object_clear(codex->rpc.held);
    json_object_clear(codex->changes);
    exchange_report_context(exchange, codex->model,
                            json_get_number(json_object_get(codex->usage, "last"), "inputTokens"),
                            json_get_number(codex->usage, "modelContextWindow"));
    items_end_turn(codex->items, codex->turn, failure, exchange);
}

static bool has_failed(Codex *codex, const json_t *reply, Exchange *exchange)
{
    g_autofree char *failure = rpc_failure(reply);
    if (failure)
        end_turn(codex, failure, exchange);
    return failure != NULL;
}

/* Takes `input`. It joins the turn that is running, if one is. */
static void say(Codex *codex, json_t *input, Exchange *exchange)
{
    rpc_call(&codex->rpc, "turn/start",
             json_pack("{ss? so}", "threadId", codex->thread, "input", input), exchange);
}

static json_t *input_of(const char *text)
{
    return json_pack("[{ss so}]", "type", "text", "text", json_text(text));
}

/* Takes the next step towards giving it the prompt. */
static void advance(Codex *codex, Exchange *exchange)
{
    if (!codex->input || (!codex->thread && rpc_awaits(&codex->rpc, NULL)))
        return;
    if (!codex->is_initialized) {
        rpc_call(&codex->rpc, "initialize",
                 json_pack("{s{ss ss} s{sb}}", "clientInfo", "name", "paddock", "version",
                           PADDOCK_VERSION, "capabilities", "experimentalApi", true),
                 exchange);
    } else if (!codex->thread) {
        rpc_call(&codex->rpc,
                 json_object_get(codex->opening, "threadId") ? "thread/resume" : "thread/start",
                 json_incref(codex->opening), exchange);
    } else {
        exchange_begin(exchange, ++codex->turn, codex->model, NULL);
        say(codex, g_steal_pointer(&codex->input), exchange);
    }
}

static void send_prompt(void *state, const Prompt *prompt, Exchange *exchange)
{
    Codex *codex = state;
    json_decref(codex->input);
    codex->input = input_of(prompt->text);
    for (size_t i = 0; i < prompt->attachment_count; i++)
        if (attachment_is_image(&prompt->attachments[i]))
            json_array_append_new(codex->input, json_pack("{ss so}", "type", "localImage", "path",
                                                          json_text(prompt->attachments[i].path)));
    g_clear_pointer(&codex->failure, g_free);
    codex->is_stopping = false;
    codex->retries = 0;
    advance(codex, exchange);
}

static void on_initialized(void *state, const json_t *reply, Exchange *exchange)
{
    Codex *codex = state;
    if (has_failed(codex, reply, exchange))
        return;
    codex->is_initialized = true;
    rpc_notify("initialized", NULL, exchange);
    advance(codex, exchange);
}

static void on_thread(void *state, const json_t *reply, Exchange *exchange)
{
    Codex *codex = state;
    const char *id = json_get_string(json_object_get(rpc_result(reply), "thread"), "id");
    if (has_failed(codex, reply, exchange))
        return;
    if (!exchange_name_session(exchange, id)) {
        end_turn(codex, "it gave its session no usable id", exchange);
        return;
    }
    codex->thread = g_strdup(id);
    codex->model = g_strdup(json_get_string(rpc_result(reply), "model"));
    advance(codex, exchange);
}

/* Commands outlive Codex's turn, even an interrupted one, so ours ends when they have. */
static void end_if_idle(Codex *codex, Exchange *exchange)
{
    bool awaits_person =
        json_object_size(codex->rpc.held) && !codex->is_stopping && !codex->failure;
    if (!codex->running && !awaits_person && !rpc_awaits(&codex->rpc, "turn/start") &&
        !rpc_awaits(&codex->rpc, END_COMMANDS))
        rpc_call(&codex->rpc, END_COMMANDS, json_pack("{ss?}", "threadId", codex->thread),
                 exchange);
}

static void on_commands_ended(void *state, const json_t *reply, Exchange *exchange)
{
    Codex *codex = state;
    end_turn(codex, codex->failure, exchange);
}

static void on_turn(void *state, const json_t *reply, Exchange *exchange)
{
    Codex *codex = state;
    const char *id = json_get_string(json_object_get(rpc_result(reply), "turn"), "id");
    if (id && g_strcmp0(id, codex->completed) != 0) {
        string_replace(&codex->running, id);
    } else if (!codex->running && !codex->failure) {
        codex->failure = rpc_failure(reply);
    }
    end_if_idle(codex, exchange);
}

static bool is_ours(const Codex *codex, const json_t *line)
{
    return codex->thread && json_has_string(rpc_params(line), "threadId", codex->thread);
}

static void on_turn_completed(void *state, const json_t *line, Exchange *exchange)
{
    Codex *codex = state;
    const json_t *turn = json_object_get(rpc_params(line), "turn");
    if (!is_ours(codex, line) || !(codex->running || rpc_awaits(&codex->rpc, "turn/start")))
        return;
    string_replace(&codex->completed, json_get_string(turn, "id"));
    if (g_strcmp0(codex->completed, codex->running) == 0)
        g_clear_pointer(&codex->running, g_free);
    const char *said = json_get_string(json_object_get(turn, "error"), "message");
    if (!json_has_string(turn, "status", "completed") && !codex->failure)
        codex->failure = g_strdup(said ? said : "the turn was cut short");
    end_if_idle(codex, exchange);
}

static void interrupt(void *state, Exchange *exchange)
{
    Codex *codex = state;
    codex->is_stopping = true;
    if (codex->input)
        end_turn(codex, "stopped", exchange);
    else if (!codex->running)
        end_if_idle(codex, exchange);
    else
        rpc_call(&codex->rpc, "turn/interrupt",
                 json_pack("{ss? ss}", "threadId", codex->thread, "turnId", codex->running),
                 exchange);
}

static void on_item_started(void *state, const json_t *line, Exchange *exchange)
{
    Codex *codex = state;
    json_t *item = json_object_get(rpc_params(line), "item");
    const char *id = json_get_text(item, "id");
    if (json_has_string(item, "type", "fileChange") &&
        held_has_room(codex->changes, OPEN_MAX, id, item))
        json_object_set(codex->changes, id, item);
    codex_item_started(codex->items, item, exchange);
}

static void on_item_completed(void *state, const json_t *line, Exchange *exchange)
{
    Codex *codex = state;
    const json_t *item = json_object_get(rpc_params(line), "item");
    json_object_del(codex->changes, json_get_text(item, "id"));
    if (is_ours(codex, line) && json_array_size(json_object_get(item, "questions")))
        codex_ask_in_passing(&codex->rpc, json_object_get(item, "questions"), exchange);
    else
        codex_item_completed(codex->items, item, is_ours(codex, line), exchange);
}

static void on_delta(void *state, const json_t *line, Exchange *exchange)
{
    Codex *codex = state;
    const char *id = json_get_text(rpc_params(line), "itemId");
    bool is_reasoning = strstr(json_get_text(line, "method"), "reasoning");
    if (!is_ours(codex, line))
        return;
    items_open_text(codex->items, id, is_reasoning ? ITEM_REASONING : ITEM_MESSAGE, exchange);
    items_add(codex->items, id, json_get_string(rpc_params(line), "delta"), exchange);
}

static void on_hook(void *state, const json_t *line, Exchange *exchange)
{
    codex_hook_completed(((Codex *)state)->items, json_object_get(rpc_params(line), "run"),
                         exchange);
}

static void on_usage(void *state, const json_t *line, Exchange *exchange)
{
    Codex *codex = state;
    if (!is_ours(codex, line))
        return;
    json_decref(codex->usage);
    codex->usage = json_incref(json_object_get(rpc_params(line), "tokenUsage"));
    codex->retries = 0;
}

/* An error that is final comes again with the turn's end. */
static void on_error(void *state, const json_t *line, Exchange *exchange)
{
    Codex *codex = state;
    const json_t *error = json_object_get(rpc_params(line), "error");
    void *cause = json_object_iter(json_object_get(error, "codexErrorInfo"));
    const char *details = json_get_string(error, "additionalDetails");
    if (json_get_flag(rpc_params(line), "willRetry"))
        exchange_note(exchange, EVENT_API_RETRY,
                      json_pack("{si sO? ss}", "attempt", ++codex->retries, "error_status",
                                json_object_get(json_object_iter_value(cause), "httpStatusCode"),
                                "error", details ? details : json_get_text(error, "message")));
}

static void on_request(void *state, const json_t *line, Exchange *exchange)
{
    Codex *codex = state;
    codex_ask(&codex->rpc, codex->items, codex->changes, line, codex->asks, exchange);
}

static void send_answer(void *state, const Answer *answer, Exchange *exchange)
{
    Codex *codex = state;
    g_autoptr(json_t) request = rpc_take(&codex->rpc, answer->request_id);
    g_autofree char *message = request ? codex_answer_as_message(request, answer) : NULL;
    if (message)
        say(codex, input_of(message), exchange);
    codex_respond(request, answer, exchange);
    end_if_idle(codex, exchange);
}

static const RpcRoute routes[] = {
    {RPC_REPLY, "initialize", on_initialized},
    {RPC_REPLY, "thread/start", on_thread},
    {RPC_REPLY, "thread/resume", on_thread},
    {RPC_REPLY, "turn/start", on_turn},
    {RPC_REPLY, END_COMMANDS, on_commands_ended},
    {RPC_NOTICE, "turn/completed", on_turn_completed},
    {RPC_NOTICE, "item/started", on_item_started},
    {RPC_NOTICE, "item/completed", on_item_completed},
    {RPC_NOTICE, "item/agentMessage/delta", on_delta},
    {RPC_NOTICE, "item/reasoning/summaryTextDelta", on_delta},
    {RPC_NOTICE, "item/reasoning/textDelta", on_delta},
    {RPC_NOTICE, "hook/completed", on_hook},
    {RPC_NOTICE, "thread/tokenUsage/updated", on_usage},
    {RPC_NOTICE, "error", on_error},
    {RPC_REQUEST, CODEX_COMMAND_APPROVAL, on_request},
    {RPC_REQUEST, "item/fileChange/requestApproval", on_request},
    {RPC_REQUEST, CODEX_QUESTION, on_request},
    {RPC_REQUEST, CODEX_FORM, on_request},
    {0},
};

static void receive(void *state, const json_t *line, Exchange *exchange)
{
    Codex *codex = state;
    rpc_receive(&codex->rpc, routes, codex, line, exchange);
}

/* YEAR/MONTH/DAY/rollout-TIME-ID.jsonl */
static char *session_of_file(const char *path)
{
    const char *leaf = path_leaf(path), *end = strchr(leaf, '.');
    g_autofree char *id =
        end && end - leaf > UUID_LENGTH ? g_strndup(end - UUID_LENGTH, UUID_LENGTH) : NULL;
    return id && g_uuid_string_is_valid(id) ? g_steal_pointer(&id) : NULL;
}

static const PersonalFiles personal_files[] = {
    {"CODEX_HOME", "", ".codex", STRV("AGENTS.md", "AGENTS.override.md", "skills", "prompts")},
    {NULL, NULL, ".agents", STRV("skills")},
    {NULL},
};

const Harness codex_harness = {
    .name = "codex",
    .title = "Codex",
    .program = "codex",
    .how_to_install = "npm install -g @openai/codex",
    .vendors = 1 << VENDOR_OPENAI,
    .login_hosts = STRV("chatgpt.com", "auth.openai.com", "api.openai.com"),
    /* What npm puts on PATH is a script for Node.js, which an image need not have. */
    .companions = STRV("codex-code-mode-host", "../vendor/*/bin/codex*",
                       "../../codex-linux-*/vendor/*/bin/codex*",
                       "../node_modules/@openai/codex-linux-*/vendor/*/bin/codex*"),
    .personal_files = personal_files,
    .conversation_folder = ".codex/sessions",
    .session_of_file = session_of_file,
    .manage = codex_manage,
    .command = codex_command,
    .open = open_state,
    .close = close_state,
    .prompt = send_prompt,
    .answer = send_answer,
    .interrupt = interrupt,
    .receive = receive,
};
