#include "harness/claude_items.h"

#include <string.h>

#include "base/excerpt.h"
#include "base/ids.h"
#include "base/string_sets.h"

/* Open blocks and unanswered calls are few. An agent that says otherwise is not remembered. */
#define OPEN_MAX 1024
#define SUMMARY_MAX 400

struct ClaudeItems {
    char *streamed_message; /* The id of the message whose blocks arrive as deltas. */
    json_t *blocks;         /* Open ones by index, each as the fields that its events share. */
    json_t *shown; /* The ids of lines that were shown whole, which /compact sends again. */
    json_t *calls; /* By id: {name, summary, input}, until the result comes. */
};

typedef struct {
    const char *name, *kind;
    const char *file_action;
} Tool;

static const Tool tools[] = {
    {"Bash", "bash", NULL},
    {"Shell", "bash", NULL},
    {"Write", "file_change", "write"},
    {"Edit", "file_change", "patch"},
    {"MultiEdit", "file_change", "patch"},
    {"NotebookEdit", "file_change", "patch"},
    {"Read", "file_read", "read"},
    {"Glob", "file_read", "read"},
    {"Grep", "file_read", "read"},
    {"WebSearch", "web", NULL},
    {"WebFetch", "web", NULL},
    {"Agent", "agent", NULL},
    {"Task", "agent", NULL},
    {NULL, "other", NULL},
};

static const struct {
    const char *type, *item_kind, *text_field;
} block_types[] = {
    {"text", "message", "text"},
    {"thinking", "reasoning", "thinking"},
    {"tool_use", "tool_call", "partial_json"},
};

static const Tool *find_tool(const char *name)
{
    const Tool *tool = tools;
    while (tool->name && g_strcmp0(tool->name, name) != 0)
        tool++;
    return tool;
}

ClaudeItems *claude_items_new(void)
{
    ClaudeItems *items = g_new0(ClaudeItems, 1);
    items->blocks = json_object();
    items->shown = json_object();
    items->calls = json_object();
    return items;
}

void claude_items_free(ClaudeItems *items)
{
    g_free(items->streamed_message);
    json_decref(items->blocks);
    json_decref(items->shown);
    json_decref(items->calls);
    g_free(items);
}

static const char *string_or_empty(const json_t *object, const char *key)
{
    const char *text = json_get_string(object, key);
    return text ? text : "";
}

/* The one argument that says most about a call. */
static json_t *summarize(const json_t *input)
{
    for (const char *const *key = STRV("command", "file_path", "notebook_path", "pattern", "path",
                                       "url", "query", "description", "skill");
         *key; key++) {
        const char *text = json_get_string(input, *key);
        if (text)
            return json_text_sized(text, strnlen(text, SUMMARY_MAX));
    }
    return json_string("");
}

static json_t *json_excerpt(const char *text)
{
    g_autofree char *cut = excerpt_of(text, strlen(text));
    return json_string(cut);
}

static void remember_call(ClaudeItems *items, const json_t *block)
{
    const json_t *input = json_object_get(block, "input");
    const char *name = string_or_empty(block, "name");
    const char *command = json_get_string(input, "command");
    g_autofree char *whole = command ? g_strdup(command) : json_to_line(input);
    json_t *call = json_pack("{ss so so}", "name", name, "summary", summarize(input), "input",
                             json_excerpt(whole ? whole : ""));
    for (const char *const *key = STRV("subagent_type", "description", "prompt"); *key; key++)
        if (g_str_equal(find_tool(name)->kind, "agent") && json_get_string(input, *key))
            json_object_set_new(call, *key, json_excerpt(json_get_string(input, *key)));
    if (json_object_size(items->calls) >= OPEN_MAX)
        json_object_clear(items->calls);
    json_object_set_new(items->calls, string_or_empty(block, "id"), call);
}

static int find_block_type(const json_t *block)
{
    for (size_t i = 0; i < G_N_ELEMENTS(block_types); i++)
        if (json_has_string(block, "type", block_types[i].type))
            return (int)i;
    return -1;
}

/* Returns the fields that the item's later events share, or NULL for a block of no interest. */
static json_t *start_item(const json_t *block, Exchange *exchange)
{
    int type = find_block_type(block);
    if (type < 0)
        return NULL;
    bool is_call = json_has_string(block, "type", "tool_use");
    const char *name = string_or_empty(block, "name");
    g_autofree char *id = is_call ? g_strdup(string_or_empty(block, "id")) : id_new();
    json_t *item = json_pack("{ss ss ss*}", "item_id", id, "item_kind", block_types[type].item_kind,
                             "tool_kind", is_call ? find_tool(name)->kind : NULL);
    json_t *message = json_copy(item);
    json_object_set_new(message, "item_status", json_string("in_progress"));
    if (is_call)
        json_object_set_new(
            message, "content",
            json_pack("[{ss ss ss}]", "type", "tool_call", "tool_name", name, "call_id", id));
    exchange->emit(exchange->data, EVENT_ITEM_STARTED, message);
    return item;
}

static void add_text(json_t *item, const json_t *source, Exchange *exchange)
{
    for (size_t i = 0; item && i < G_N_ELEMENTS(block_types); i++) {
        const char *text = string_or_empty(source, block_types[i].text_field);
        if (!*text)
            continue;
        json_t *message = json_copy(item);
        json_object_set_new(message, "delta", json_string(text));
        exchange->emit(exchange->data, EVENT_ITEM_DELTA, message);
    }
}

static void complete_item(const ClaudeItems *items, json_t *item, const char *status,
                          Exchange *exchange)
{
    if (!item)
        return;
    json_t *message = json_copy(item);
    json_object_set_new(message, "item_status", json_string(status));
    json_t *metadata = json_copy(json_object_get(items->calls, json_get_string(item, "item_id")));
    if (metadata) {
        json_object_set(metadata, "tool_name", json_object_get(metadata, "name"));
        json_object_del(metadata, "name");
        json_object_del(metadata, "input");
        json_object_set_new(message, "metadata", metadata);
    }
    exchange->emit(exchange->data, EVENT_ITEM_COMPLETED, message);
}

void claude_items_abandon(ClaudeItems *items, Exchange *exchange)
{
    for (void *each = json_object_iter(items->blocks); each;
         each = json_object_iter_next(items->blocks, each))
        complete_item(items, json_object_iter_value(each), "failed", exchange);
    json_object_clear(items->blocks);
}

static bool is_from_subagent(const json_t *line)
{
    return json_get_string(line, "parent_tool_use_id") != NULL;
}

void claude_items_stream_event(ClaudeItems *items, const json_t *line, Exchange *exchange)
{
    const json_t *event = is_from_subagent(line) ? NULL : json_object_get(line, "event");
    g_autofree char *index = g_strdup_printf("%lld", json_get_integer(event, "index"));
    json_t *item = json_object_get(items->blocks, index);

    if (json_has_string(event, "type", "message_start")) {
        claude_items_abandon(items, exchange);
        g_free(items->streamed_message);
        items->streamed_message =
            g_strdup(json_get_string(json_object_get(event, "message"), "id"));
    } else if (json_has_string(event, "type", "content_block_start") &&
               json_object_size(items->blocks) < OPEN_MAX) {
        const json_t *block = json_object_get(event, "content_block");
        item = start_item(block, exchange);
        add_text(item, block, exchange);
        json_object_set_new(items->blocks, index, item);
    } else if (json_has_string(event, "type", "content_block_delta")) {
        add_text(item, json_object_get(event, "delta"), exchange);
    } else if (json_has_string(event, "type", "content_block_stop")) {
        complete_item(items, item, "completed", exchange);
        json_object_del(items->blocks, index);
    }
}

/* This repeats each streamed block, just before its end, with a call's arguments whole. It is also
 * all that is seen of a sub-agent, of a slash command, and of an answer that was not streamed. */
void claude_items_assistant(ClaudeItems *items, const json_t *line, Exchange *exchange)
{
    const json_t *message = json_object_get(line, "message");
    const json_t *content = json_object_get(message, "content");
    bool was_streamed =
        items->streamed_message && json_has_string(message, "id", items->streamed_message);
    /* An API error comes as text here, and again in the result. */
    bool has_reply = !is_from_subagent(line) && !json_get_string(line, "error");
    const char *id = json_get_string(line, "uuid");
    if (json_object_get(items->shown, id))
        return;
    if (json_object_size(items->shown) < OPEN_MAX && has_reply && !was_streamed)
        json_object_set_new(items->shown, id, json_true());

    for (size_t i = 0; i < json_array_size(content); i++) {
        const json_t *block = json_array_get(content, i);
        bool is_call = json_has_string(block, "type", "tool_use");
        if (is_call)
            remember_call(items, block);
        if (was_streamed || !(is_call || has_reply))
            continue;
        g_autoptr(json_t) item = start_item(block, exchange);
        add_text(item, block, exchange);
        complete_item(items, item, "completed", exchange);
    }
}

static json_t *result_text(const json_t *content)
{
    g_autoptr(GString) text = g_string_new(json_string_value(content));
    for (size_t i = 0; i < json_array_size(content); i++)
        g_string_append_printf(text, "%s%s", text->len ? "\n" : "",
                               string_or_empty(json_array_get(content, i), "text"));
    return json_excerpt(text->str);
}

static void emit_result(ClaudeItems *items, const json_t *block, Exchange *exchange)
{
    const char *id = string_or_empty(block, "tool_use_id");
    const json_t *call = json_object_get(items->calls, id);
    const Tool *tool = find_tool(json_get_string(call, "name"));
    bool failed = json_get_flag(block, "is_error");
    json_t *part = json_pack("{ss ss ss}", "type", tool->file_action ? "file_ref" : "tool_result",
                             "tool_name", string_or_empty(call, "name"), "call_id", id);
    if (tool->file_action) {
        json_object_set_new(part, "file_path", json_string(string_or_empty(call, "summary")));
        json_object_set_new(part, "file_action", json_string(tool->file_action));
    } else {
        json_object_set_new(part, "tool_input", json_string(string_or_empty(call, "input")));
    }
    if (!tool->file_action || failed)
        json_object_set_new(part, "text", result_text(json_object_get(block, "content")));
    exchange->emit(exchange->data, EVENT_ITEM_COMPLETED,
                   json_pack("{ss ss ss ss s[o]}", "item_id", id, "item_kind", "tool_result",
                             "item_status", failed ? "failed" : "completed", "tool_kind",
                             tool->kind, "content", part));
    json_object_del(items->calls, id);
}

void claude_items_user(ClaudeItems *items, const json_t *line, Exchange *exchange)
{
    const json_t *content = json_object_get(json_object_get(line, "message"), "content");
    for (size_t i = 0; !json_get_flag(line, "isReplay") && i < json_array_size(content); i++)
        if (json_has_string(json_array_get(content, i), "type", "tool_result"))
            emit_result(items, json_array_get(content, i), exchange);
}
