#include "harness/acp.h"

#include "base/string_sets.h"
#include "harness/acp_requests.h"
#include "harness/setup.h"

#define PROTOCOL_VERSION 1
#define PROMPT "session/prompt"

typedef struct {
    Rpc rpc;
    AcpItems shown;
    AcpRequests requests;
    json_t *capabilities; /* Once it is initialized. */
    json_t *blocks;       /* The prompt, until there is a session to give it to. */
    json_t *servers;      /* For MCP. None, if its own settings have them. */
    char *folder, *wanted_model, *model;
    char *earlier; /* The session to resume. */
    char *session;
    char *system_prompt; /* Of an agent that has no managed settings to hold it. */
    double context_used, context_size;
    int turn;
    bool must_list;
    bool may_have_forgotten; /* Its files are not saved. */
    char *model_option;      /* The id of its setting for the model, if it has one. */
} Acp;

void *acp_open(const Harness *harness, const AgentOptions *options)
{
    Acp *acp = g_new0(Acp, 1);
    acp->rpc = rpc_new();
    acp->shown = (AcpItems){items_new(), json_object()};
    acp->requests = (AcpRequests){&acp->rpc, &acp->shown, json_array(), options->asks};
    acp->folder = g_strdup(options->folder);
    acp->wanted_model = g_strdup(options->model);
    acp->must_list = options->resumes && harness->resumes_latest;
    acp->may_have_forgotten = !harness->conversation_folder;
    if (options->resumes && !harness->resumes_latest &&
        !g_str_equal(options->session_id, options->file_key))
        acp->earlier = g_strdup(options->session_id);
    acp->servers = json_array();
    if (!harness->manage) {
        json_array_append_new(acp->servers, json_pack("{ss ss so s[]}", "name", MCP_SERVER,
                                                      "command", SANDBOX_GUEST, "args",
                                                      setup_mcp_arguments(options), "env"));
        acp->system_prompt = g_strdup(options->management->system_prompt);
        acp->requests.policy = policy_ref((Policy *)options->management->policy);
    }
    return acp;
}

void acp_close(void *state)
{
    g_autofree Acp *acp = state;
    rpc_clear(&acp->rpc);
    items_free(acp->shown.items);
    json_decref(acp->shown.calls);
    json_decref(acp->capabilities);
    json_decref(acp->blocks);
    json_decref(acp->servers);
    json_decref(acp->requests.early);
    policy_unref(acp->requests.policy);
    char *texts[] = {acp->folder,  acp->wanted_model,  acp->model,       acp->earlier,
                     acp->session, acp->system_prompt, acp->model_option};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
}

static void end_turn(Acp *acp, const char *failure, Exchange *exchange)
{
    g_clear_pointer(&acp->blocks, json_decref);
    json_object_clear(acp->shown.calls);
    acp_requests_cancel(&acp->requests, exchange);
    if (!failure)
        acp_items_close_texts(&acp->shown, exchange);
    exchange_report_context(exchange, acp->model, acp->context_used, acp->context_size);
    items_end_turn(acp->shown.items, acp->turn, failure, exchange);
}

static bool has_failed(Acp *acp, const json_t *reply, Exchange *exchange)
{
    g_autofree char *failure = rpc_failure(reply);
    if (failure)
        end_turn(acp, failure, exchange);
    return failure != NULL;
}

static json_t *text_block(const char *text)
{
    return json_pack("{ss so}", "type", "text", "text", json_text(text));
}

static void open_session(Acp *acp, Exchange *exchange)
{
    const json_t *can = json_object_get(acp->capabilities, "sessionCapabilities");
    /* Loading also sends the whole conversation back. */
    const char *method = json_is_object(json_object_get(can, "resume"))    ? "session/resume"
                         : json_get_flag(acp->capabilities, "loadSession") ? "session/load"
                                                                           : NULL;
    if (!method)
        g_clear_pointer(&acp->earlier, g_free);
    rpc_call(&acp->rpc, acp->earlier ? method : "session/new",
             json_pack("{so sO ss*}", "cwd", json_text(acp->folder), "mcpServers", acp->servers,
                       "sessionId", acp->earlier),
             exchange);
}

static void choose_model(Acp *acp, Exchange *exchange)
{
    rpc_call(&acp->rpc, acp->model_option ? "session/set_config_option" : "session/set_model",
             json_pack("{ss ss* so}", "sessionId", acp->session, "configId", acp->model_option,
                       acp->model_option ? "value" : "modelId", json_text(acp->wanted_model)),
             exchange);
}

static void give_prompt(Acp *acp, Exchange *exchange)
{
    json_t *blocks = g_steal_pointer(&acp->blocks);
    /* The text is first, and names the pictures. */
    while (json_array_size(blocks) > 1 &&
           !json_get_flag(json_object_get(acp->capabilities, "promptCapabilities"), "image"))
        json_array_remove(blocks, 1);
    if (acp->system_prompt && !acp->earlier && !acp->turn)
        json_array_insert_new(blocks, 0, text_block(acp->system_prompt));
    exchange_begin(exchange, ++acp->turn, acp->model, NULL);
    rpc_call(&acp->rpc, PROMPT, json_pack("{ss so}", "sessionId", acp->session, "prompt", blocks),
             exchange);
}

/* Takes the next step towards giving it the prompt. */
static void advance(Acp *acp, Exchange *exchange)
{
    if (!acp->blocks || rpc_awaits(&acp->rpc, NULL))
        return;
    if (!acp->capabilities)
        rpc_call(&acp->rpc, "initialize",
                 json_pack("{si s{s{s{}}} s{ss ss}}", "protocolVersion", PROTOCOL_VERSION,
                           "clientCapabilities", "elicitation", "form", "clientInfo", "name",
                           "paddock", "version", PADDOCK_VERSION),
                 exchange);
    else if (acp->must_list)
        rpc_call(&acp->rpc, "session/list", json_object(), exchange);
    else if (!acp->session)
        open_session(acp, exchange);
    else if (acp->wanted_model && g_strcmp0(acp->wanted_model, acp->model) != 0)
        choose_model(acp, exchange);
    else
        give_prompt(acp, exchange);
}

void acp_prompt(void *state, const Prompt *prompt, Exchange *exchange)
{
    Acp *acp = state;
    json_decref(acp->blocks);
    acp->blocks = json_pack("[o]", text_block(prompt->text));
    for (size_t i = 0; i < prompt->attachment_count; i++) {
        const Attachment *file = &prompt->attachments[i];
        if (attachment_is_image(file))
            json_array_append_new(acp->blocks, json_pack("{ss ss ss}", "type", "image", "mimeType",
                                                         file->mime_type, "data", file->base64));
    }
    advance(acp, exchange);
}

static void on_initialized(void *state, const json_t *reply, Exchange *exchange)
{
    Acp *acp = state;
    if (has_failed(acp, reply, exchange))
        return;
    json_t *capabilities = json_object_get(rpc_result(reply), "agentCapabilities");
    acp->capabilities = capabilities ? json_incref(capabilities) : json_object();
    advance(acp, exchange);
}

static void on_list(void *state, const json_t *reply, Exchange *exchange)
{
    Acp *acp = state;
    if (has_failed(acp, reply, exchange))
        return;
    const json_t *latest = json_array_get(json_object_get(rpc_result(reply), "sessions"), 0);
    acp->earlier = g_strdup(json_get_string(latest, "sessionId"));
    acp->must_list = false;
    advance(acp, exchange);
}

static void on_session(void *state, const json_t *reply, Exchange *exchange)
{
    Acp *acp = state;
    const json_t *result = rpc_result(reply), *options = json_object_get(result, "configOptions");
    const char *id = acp->earlier ? acp->earlier : json_get_string(result, "sessionId");
    if (acp->earlier && acp->may_have_forgotten && json_object_get(reply, "error")) {
        g_clear_pointer(&acp->earlier, g_free);
        advance(acp, exchange);
        return;
    }
    if (has_failed(acp, reply, exchange))
        return;
    if (!id) {
        end_turn(acp, "it gave its session no id", exchange);
        return;
    }
    exchange_name_session(exchange, id);
    acp->session = g_strdup(id);
    const char *model = json_get_string(json_object_get(result, "models"), "currentModelId");
    for (size_t i = 0; i < json_array_size(options) && !acp->model_option; i++) {
        const json_t *option = json_array_get(options, i);
        if (json_has_string(option, "category", "model")) {
            acp->model_option = g_strdup(json_get_string(option, "id"));
            model = json_get_string(option, "currentValue");
        }
    }
    acp->model = g_strdup(model);
    advance(acp, exchange);
}

static void on_model(void *state, const json_t *reply, Exchange *exchange)
{
    Acp *acp = state;
    g_autofree char *failure = rpc_failure(reply);
    if (failure) {
        g_autofree char *why =
            g_strdup_printf("cannot choose the model %s: %s", acp->wanted_model, failure);
        end_turn(acp, why, exchange);
        return;
    }
    string_replace(&acp->model, acp->wanted_model);
    advance(acp, exchange);
}

static void on_prompt_answered(void *state, const json_t *reply, Exchange *exchange)
{
    const char *reason = json_get_string(rpc_result(reply), "stopReason");
    g_autofree char *failure = rpc_failure(reply);
    if (!failure && reason && !g_str_equal(reason, "end_turn"))
        failure = g_strdup_printf("the turn was cut short (%s)", reason);
    end_turn(state, failure, exchange);
}

void acp_interrupt(void *state, Exchange *exchange)
{
    Acp *acp = state;
    if (!rpc_awaits(&acp->rpc, PROMPT)) {
        end_turn(acp, "stopped", exchange);
        return;
    }
    rpc_notify("session/cancel", json_pack("{ss}", "sessionId", acp->session), exchange);
    acp_requests_cancel(&acp->requests, exchange);
}

/* What comes outside a prompt is history, which is in the log already. */
static void on_update(void *state, const json_t *line, Exchange *exchange)
{
    Acp *acp = state;
    const json_t *update = json_object_get(rpc_params(line), "update");
    if (!rpc_awaits(&acp->rpc, PROMPT))
        return;
    if (json_has_string(update, "sessionUpdate", "usage_update")) {
        acp->context_used = json_get_number(update, "used");
        acp->context_size = json_get_number(update, "size");
    }
    acp_items_update(&acp->shown, update, exchange);
    acp_requests_resume(&acp->requests, exchange);
}

static void on_retry(void *state, const json_t *line, Exchange *exchange)
{
    exchange_note(exchange, EVENT_API_RETRY,
                  json_pick(rpc_params(line), STRV("attempt", "retry_delay_ms", "error")));
}

static void on_request(void *state, const json_t *line, Exchange *exchange)
{
    Acp *acp = state;
    acp_requests_receive(&acp->requests, line,
                         !json_has_string(rpc_params(line), "sessionId", acp->session), exchange);
}

void acp_answer(void *state, const Answer *answer, Exchange *exchange)
{
    acp_requests_answer(&((Acp *)state)->requests, answer, exchange);
}

static const RpcRoute routes[] = {
    {RPC_REPLY, "initialize", on_initialized},
    {RPC_REPLY, "session/list", on_list},
    {RPC_REPLY, "session/new", on_session},
    {RPC_REPLY, "session/load", on_session},
    {RPC_REPLY, "session/resume", on_session},
    {RPC_REPLY, "session/set_model", on_model},
    {RPC_REPLY, "session/set_config_option", on_model},
    {RPC_REPLY, PROMPT, on_prompt_answered},
    {RPC_NOTICE, "session/update", on_update},
    {RPC_NOTICE, "_paddock/retry", on_retry},
    {RPC_REQUEST, ACP_PERMISSION, on_request},
    {RPC_REQUEST, "elicitation/create", on_request},
    {0},
};

void acp_receive(void *state, const json_t *line, Exchange *exchange)
{
    Acp *acp = state;
    rpc_receive(&acp->rpc, routes, acp, line, exchange);
}
