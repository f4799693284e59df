#include "harness/claude.h"

#include <string.h>

#include "base/excerpt.h"
#include "base/ids.h"
#include "base/string_sets.h"
#include "harness/claude_items.h"
#include "harness/claude_policy.h"
#include "harness/claude_usage.h"

/* The first two wake the agent between turns, when its work would be neither shown nor kept. The
 * others move it into a second copy of the project, which would become the draft. */
#define UNFIT_TOOLS "Monitor,ScheduleWakeup,EnterWorktree,ExitWorktree"

typedef struct {
    ClaudeItems *items;
    char *prompt_id;
    json_t *answer; /* The model's latest message. */
    int turn;       /* Within this process. */
    bool turn_has_started;
} Claude;

static char **command(const AgentOptions *options)
{
    g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
    /* The sandbox is the protection, so the agent need not ask before it acts. */
    g_strv_builder_add_many(
        argv, claude_harness.program, "--print", "--verbose", "--input-format", "stream-json",
        "--output-format", "stream-json", "--include-partial-messages",
        "--dangerously-skip-permissions", "--disallowedTools=" UNFIT_TOOLS,
        options->resumes ? "--resume" : "--session-id", options->session_id, NULL);
    g_autofree char *model = options->model ? g_strconcat("--model=", options->model, NULL) : NULL;
    if (model)
        g_strv_builder_add(argv, model);
    return g_strv_builder_end(argv);
}

static void *open_state(void)
{
    Claude *claude = g_new0(Claude, 1);
    claude->items = claude_items_new();
    return claude;
}

static void close_state(void *state)
{
    g_autofree Claude *claude = state;
    claude_items_free(claude->items);
    json_decref(claude->answer);
    g_free(claude->prompt_id);
}

static void prompt(void *state, const char *text, Exchange *exchange)
{
    Claude *claude = state;
    g_free(claude->prompt_id);
    claude->prompt_id = id_new();
    claude->turn++;
    claude->turn_has_started = false;
    exchange_send(exchange, json_pack("{ss ss s{ss ss}}", "type", "user", "uuid", claude->prompt_id,
                                      "message", "role", "user", "content", text));
}

static void interrupt(void *state, Exchange *exchange)
{
    g_autofree char *id = id_new();
    exchange_send(exchange, json_pack("{ss ss s{ss}}", "type", "control_request", "request_id", id,
                                      "request", "subtype", "interrupt"));
}

static json_t *pick(const json_t *source, const char *const *keys)
{
    json_t *picked = json_object();
    for (; *keys; keys++)
        json_object_set(picked, *keys, json_object_get(source, *keys));
    return picked;
}

static void on_system(Claude *claude, const json_t *line, Exchange *exchange)
{
    if (json_has_string(line, "subtype", "api_retry")) {
        json_t *metadata =
            pick(line, STRV("attempt", "max_retries", "retry_delay_ms", "error_status", "error"));
        exchange->emit(exchange->data, EVENT_API_RETRY, json_pack("{so}", "metadata", metadata));
    } else if (json_has_string(line, "subtype", "init") && !claude->turn_has_started) {
        claude->turn_has_started = true;
        json_t *metadata = pick(line, STRV("tools", "model"));
        json_object_set_new(metadata, "turn", json_integer(claude->turn));
        exchange->emit(exchange->data,
                       claude->turn == 1 ? EVENT_SESSION_STARTED : EVENT_TURN_STARTED,
                       json_pack("{so}", "metadata", metadata));
    }
}

/* Claude Code can begin a turn by itself, as when a task that it started has ended. */
static bool ends_our_turn(const Claude *claude, const json_t *result)
{
    const json_t *answered = json_object_get(result, "user_message_uuids");
    for (size_t i = 0; i < json_array_size(answered); i++)
        if (g_strcmp0(json_string_value(json_array_get(answered, i)), claude->prompt_id) == 0)
            return true;
    return !json_is_object(json_object_get(result, "origin"));
}

static void on_result(Claude *claude, const json_t *line, Exchange *exchange)
{
    claude_items_abandon(claude->items, exchange);
    if (!ends_our_turn(claude, line))
        return;
    claude_usage_report(line, claude->answer, claude->turn, exchange);

    /* The subtype says "success" even for an API error. */
    bool failed = json_get_flag(line, "is_error");
    const char *text = json_get_string(line, "result");
    if (!text)
        text = json_string_value(json_array_get(json_object_get(line, "errors"), 0));

    json_t *metadata = pick(line, STRV("num_turns", "duration_api_ms"));
    json_object_set(metadata, "model_usage", json_object_get(line, "modelUsage"));
    json_object_set_new(metadata, "usage",
                        pick(json_object_get(line, "usage"),
                             STRV("input_tokens", "output_tokens", "cache_read_input_tokens",
                                  "cache_creation_input_tokens")));
    json_object_set_new(metadata, "result", json_text(failed ? NULL : text));
    json_object_set_new(metadata, "turn", json_integer(claude->turn));
    exchange->ending = json_pack("{so}", "metadata", metadata);
    if (json_is_number(json_object_get(line, "total_cost_usd")))
        json_object_set(exchange->ending, "cost_usd", json_object_get(line, "total_cost_usd"));
    if (failed) {
        g_autofree char *why =
            text ? excerpt_of(text, strlen(text)) : g_strdup("Claude Code failed");
        json_object_set_new(exchange->ending, "error_message", json_string(why));
    }
}

/* With its prompts off it should ask nothing. If it does, silence would leave it waiting. */
static void on_control_request(const json_t *line, Exchange *exchange)
{
    exchange_send(exchange,
                  json_pack("{ss s{ss ss? ss}}", "type", "control_response", "response", "subtype",
                            "error", "request_id", json_get_string(line, "request_id"), "error",
                            "Nobody can be asked in this sandbox."));
}

static void on_assistant(Claude *claude, const json_t *line, Exchange *exchange)
{
    if (!json_get_string(line, "parent_tool_use_id")) {
        json_decref(claude->answer);
        claude->answer = pick(json_object_get(line, "message"), STRV("model", "usage"));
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
        g_strlcpy(exchange->session_id, session, sizeof exchange->session_id);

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
        on_control_request(line, exchange);
}

static const char *const variables[] = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
    /* Work that went on between turns would be neither shown nor kept. */
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1",
    "CLAUDE_CODE_DISABLE_CRON=1",
    /* Write the conversation before the result, which is when we save it. */
    "CLAUDE_CODE_EAGER_FLUSH=1",
    NULL,
};

const Harness claude_harness = {
    .name = "claude-code",
    .title = "Claude Code",
    .program = "claude",
    .how_to_install = "npm install -g @anthropic-ai/claude-code",
    .variables = variables,
    .conversation_folder = ".claude/projects",
    .manage = claude_manage,
    .command = command,
    .open = open_state,
    .close = close_state,
    .prompt = prompt,
    .interrupt = interrupt,
    .receive = receive,
};
