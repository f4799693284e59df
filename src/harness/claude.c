#include "harness/claude.h"

#include <string.h>

#include "base/ids.h"
#include "base/string_sets.h"
#include "harness/claude_items.h"
#include "harness/claude_setup.h"
#include "harness/exchange.h"
#include "harness/held.h"
#include "wire/tree.h"

#define QUESTION_TOOL "AskUserQuestion"

typedef struct {
    ClaudeItems *items;
    char *prompt_id;
    json_t *answer;   /* The model's latest message. */
    json_t *requests; /* Those that await a person, by id. */
    int turn;         /* Within this process. */
    bool turn_has_started, asks;
} Claude;

static void *open_state(const Harness *harness, const AgentOptions *options)
{
    Claude *claude = g_new0(Claude, 1);
    claude->items = claude_items_new();
    claude->requests = json_object();
    claude->asks = options->asks;
    return claude;
}

static void close_state(void *state)
{
    g_autofree Claude *claude = state;
    claude_items_free(claude->items);
    json_decref(claude->answer);
    json_decref(claude->requests);
    g_free(claude->prompt_id);
}

static json_t *content_of(const Prompt *prompt)
{
    g_autoptr(json_t) blocks = json_array();
    for (size_t i = 0; i < prompt->attachment_count; i++) {
        const Attachment *file = &prompt->attachments[i];
        if (attachment_is_image(file))
            json_array_append_new(blocks, json_pack("{ss s{ss ss ss}}", "type", "image", "source",
                                                    "type", "base64", "media_type", file->mime_type,
                                                    "data", file->base64));
    }
    if (!json_array_size(blocks))
        return json_text(prompt->text);
    json_array_append_new(blocks,
                          json_pack("{ss so}", "type", "text", "text", json_text(prompt->text)));
    return g_steal_pointer(&blocks);
}

static void send_prompt(void *state, const Prompt *prompt, Exchange *exchange)
{
    Claude *claude = state;
    g_free(claude->prompt_id);
    claude->prompt_id = id_new();
    claude->turn++;
    claude->turn_has_started = false;
    json_object_clear(claude->requests);
    exchange_send(exchange, json_pack("{ss ss s{ss so}}", "type", "user", "uuid", claude->prompt_id,
                                      "message", "role", "user", "content", content_of(prompt)));
}

static void interrupt(void *state, Exchange *exchange)
{
    g_autofree char *id = id_new();
    exchange_send(exchange, json_pack("{ss ss s{ss}}", "type", "control_request", "request_id", id,
                                      "request", "subtype", "interrupt"));
}

static void on_system(Claude *claude, const json_t *line, Exchange *exchange)
{
    if (json_has_string(line, "subtype", "api_retry")) {
        exchange_note(exchange, EVENT_API_RETRY,
                      json_pick(line, STRV("attempt", "max_retries", "retry_delay_ms",
                                           "error_status", "error")));
    } else if (json_has_string(line, "subtype", "init") && !claude->turn_has_started) {
        claude->turn_has_started = true;
        exchange_begin(exchange, claude->turn, json_get_string(line, "model"),
                       json_object_get(line, "tools"));
    }
}

/* Claude Code can begin a turn by itself, as when a task that it started has ended. */
static bool ends_our_turn(const Claude *claude, const json_t *result)
{
    return json_list_has(json_object_get(result, "user_message_uuids"), claude->prompt_id) ||
           !json_is_object(json_object_get(result, "origin"));
}

/* What the last call was sent is what the context holds. Asking `/context` for its parts would
 * take two dozen more calls. */
static void report_context(const json_t *result, const json_t *answer, Exchange *exchange)
{
    const char *model = json_get_string(answer, "model");
    const json_t *about = json_object_get(json_object_get(result, "modelUsage"), model);
    double used = 0;
    for (const char *const *key =
             STRV("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens");
         *key; key++)
        used += json_get_number(json_object_get(answer, "usage"), *key);
    exchange_report_context(exchange, model, used, json_get_number(about, "contextWindow"));
}

static void on_result(Claude *claude, const json_t *line, Exchange *exchange)
{
    claude_items_abandon(claude->items, exchange);
    if (!ends_our_turn(claude, line))
        return;
    report_context(line, claude->answer, exchange);
    const char *text = json_get_string(line, "result");
    if (!text)
        text = json_string_value(json_array_get(json_object_get(line, "errors"), 0));
    /* The subtype says "success" even for an API error. */
    const char *failure = text ? text : "the turn failed";
    exchange_end(exchange, claude->turn, text, json_get_flag(line, "is_error") ? failure : NULL);
    json_object_update_new(json_object_get(exchange->ending, "metadata"),
                           json_pick(line, STRV("num_turns", "duration_api_ms")));
}

/* Takes `verdict`. */
static void respond(const char *id, json_t *verdict, Exchange *exchange)
{
    exchange_send(exchange, json_pack("{ss s{ss ss so}}", "type", "control_response", "response",
                                      "subtype", "success", "request_id", id, "response", verdict));
}

static json_t *consent(const json_t *request, const Answer *answer)
{
    json_t *given = json_object_get(request, "input");
    json_t *input = json_is_object(given) ? json_copy(given) : json_object();
    if (json_has_string(request, "tool_name", QUESTION_TOOL)) {
        const json_t *questions = json_object_get(input, "questions");
        json_t *answers = json_object();
        for (size_t i = 0; i < json_array_size(questions); i++)
            json_object_set_new(answers, json_get_text(json_array_get(questions, i), "question"),
                                json_text(answer_text(answer, i)));
        json_object_set_new(input, "answers", answers);
    }
    return json_pack("{ss so}", "behavior", "allow", "updatedInput", input);
}

static void send_answer(void *state, const Answer *answer, Exchange *exchange)
{
    Claude *claude = state;
    const json_t *request = json_object_get(claude->requests, answer->request_id);
    if (!request)
        return;
    g_autofree char *reason = answer_denial(answer);
    respond(answer->request_id,
            answer->allows ? consent(request, answer)
                           : json_pack("{ss so}", "behavior", "deny", "message", json_text(reason)),
            exchange);
    json_object_del(claude->requests, answer->request_id);
}

static void on_control_request(Claude *claude, const json_t *line, Exchange *exchange)
{
    const char *id = json_get_text(line, "request_id");
    json_t *request = json_object_get(line, "request");
    json_t *input = json_object_get(request, "input");
    bool is_question = json_has_string(request, "tool_name", QUESTION_TOOL);
    /* Silence would leave it waiting. */
    if (!json_has_string(request, "subtype", "can_use_tool") ||
        !held_has_room(claude->requests, REQUESTS_MAX, id, request)) {
        exchange_send(exchange,
                      json_pack("{ss s{ss ss ss}}", "type", "control_response", "response",
                                "subtype", "error", "request_id", id, "error", "Not supported."));
    } else if (!is_question && !claude->asks) {
        respond(id, consent(request, NULL), exchange);
    } else {
        json_object_set(claude->requests, id, request);
        if (is_question)
            exchange_ask_questions(exchange, id, json_object_get(input, "questions"));
        else
            exchange_ask_permission(exchange, id, json_get_text(request, "tool_name"), input);
    }
}

static void on_assistant(Claude *claude, const json_t *line, Exchange *exchange)
{
    if (!json_get_string(line, "parent_tool_use_id")) {
        json_decref(claude->answer);
        claude->answer = json_pick(json_object_get(line, "message"), STRV("model", "usage"));
    }
    claude_items_assistant(claude->items, line, exchange);
}

static void receive(void *state, const json_t *line, Exchange *exchange)
{
    Claude *claude = state;
    /* It changes with /clear. */
    const char *session = json_get_string(line, "session_id");
    if (session && g_uuid_string_is_valid(session) &&
        (json_has_string(line, "type", "result") || json_has_string(line, "subtype", "init")))
        exchange_name_session(exchange, session);

    if (json_has_string(line, "type", "stream_event"))
        claude_items_stream_event(claude->items, line, exchange);
    else if (json_has_string(line, "type", "assistant"))
        on_assistant(claude, line, exchange);
    else if (json_has_string(line, "type", "user"))
        claude_items_user(claude->items, line, exchange);
    else if (json_has_string(line, "type", "system"))
        on_system(claude, line, exchange);
    else if (json_has_string(line, "type", "result"))
        on_result(claude, line, exchange);
    else if (json_has_string(line, "type", "control_request"))
        on_control_request(claude, line, exchange);
}

/* PROJECT/ID.jsonl. What is in the folder PROJECT/ID is its sub-agents'. */
static char *session_of_file(const char *path)
{
    const char *leaf = path_leaf(path);
    g_autofree char *id = g_strndup(leaf, strcspn(leaf, "."));
    return g_str_has_suffix(leaf, ".jsonl") && g_uuid_string_is_valid(id) ? g_steal_pointer(&id)
                                                                          : NULL;
}

static const PersonalFiles personal_files[] = {
    {"CLAUDE_CONFIG_DIR", "", ".claude",
     STRV("CLAUDE.md", "rules", "skills", "commands", "agents", "output-styles")},
    {NULL},
};

const Harness claude_harness = {
    .name = "claude-code",
    .title = "Claude Code",
    .program = "claude",
    .how_to_install = "npm install -g @anthropic-ai/claude-code",
    .vendors = 1 << VENDOR_ANTHROPIC,
    .login_hosts = STRV("api.anthropic.com", "platform.claude.com", "claude.ai"),
    .personal_files = personal_files,
    .conversation_folder = ".claude/projects",
    .session_of_file = session_of_file,
    .manage = claude_manage,
    .command = claude_command,
    .open = open_state,
    .close = close_state,
    .prompt = send_prompt,
    .answer = send_answer,
    .interrupt = interrupt,
    .receive = receive,
};
