#include "harness/claude_items.h"

#include "base/string_sets.h"
#include "harness/held.h"
#include "harness/items.h"

/* The key of a block that comes whole. Those that are streamed go by their index. */
#define WHOLE "whole"

struct ClaudeItems {
    Items *items;
    char *streamed_message; /* The id of the message whose blocks arrive as deltas. */
    json_t *shown; /* The ids of lines that were shown whole, which /compact sends again. */
};

ClaudeItems *claude_items_new(void)
{
    return g_memdup2(&(ClaudeItems){items_new(), NULL, json_object()}, sizeof(ClaudeItems));
}

void claude_items_free(ClaudeItems *claude)
{
    items_free(claude->items);
    g_free(claude->streamed_message);
    json_decref(claude->shown);
    g_free(claude);
}

static void add_text(Items *items, const char *key, const json_t *source, Exchange *exchange)
{
    for (const char *const *field = STRV("text", "thinking", "partial_json"); *field; field++)
        items_add(items, key, json_get_string(source, *field), exchange);
}

static void open_block(Items *items, const char *key, const json_t *block, Exchange *exchange)
{
    if (json_has_string(block, "type", "text"))
        items_open_text(items, key, ITEM_MESSAGE, exchange);
    else if (json_has_string(block, "type", "thinking"))
        items_open_text(items, key, ITEM_REASONING, exchange);
    else if (json_has_string(block, "type", "tool_use"))
        items_open_call(items, key, json_get_text(block, "id"), json_get_text(block, "name"),
                        exchange);
    add_text(items, key, block, exchange);
}

void claude_items_abandon(ClaudeItems *claude, Exchange *exchange)
{
    items_abandon(claude->items, exchange);
}

static bool is_from_subagent(const json_t *line)
{
    return json_get_string(line, "parent_tool_use_id") != NULL;
}

void claude_items_stream_event(ClaudeItems *claude, const json_t *line, Exchange *exchange)
{
    const json_t *event = is_from_subagent(line) ? NULL : json_object_get(line, "event");
    g_autofree char *index = g_strdup_printf("%lld", json_get_integer(event, "index"));

    if (json_has_string(event, "type", "message_start")) {
        items_abandon(claude->items, exchange);
        string_replace(&claude->streamed_message,
                       json_get_string(json_object_get(event, "message"), "id"));
    } else if (json_has_string(event, "type", "content_block_start")) {
        open_block(claude->items, index, json_object_get(event, "content_block"), exchange);
    } else if (json_has_string(event, "type", "content_block_delta")) {
        add_text(claude->items, index, json_object_get(event, "delta"), exchange);
    } else if (json_has_string(event, "type", "content_block_stop")) {
        items_close(claude->items, index, exchange);
    }
}

/* This repeats each streamed block, just before its end, with a call's arguments whole. It is also
 * all that is seen of a sub-agent, of a slash command, and of an answer that was not streamed. */
void claude_items_assistant(ClaudeItems *claude, const json_t *line, Exchange *exchange)
{
    const json_t *message = json_object_get(line, "message");
    const json_t *content = json_object_get(message, "content");
    bool was_streamed =
        claude->streamed_message && json_has_string(message, "id", claude->streamed_message);
    /* An API error comes as text here, and again in the result. */
    bool has_reply = !is_from_subagent(line) && !json_get_string(line, "error");
    const char *id = json_get_string(line, "uuid");
    if (json_object_get(claude->shown, id))
        return;
    if (has_reply && !was_streamed && held_has_room(claude->shown, OPEN_MAX, id, NULL))
        json_object_set_new(claude->shown, id, json_true());

    for (size_t i = 0; i < json_array_size(content); i++) {
        const json_t *block = json_array_get(content, i);
        bool is_call = json_has_string(block, "type", "tool_use");
        if (is_call)
            items_describe_call(claude->items, json_get_text(block, "id"),
                                json_get_text(block, "name"), json_object_get(block, "input"));
        if (was_streamed || !(is_call || has_reply))
            continue;
        open_block(claude->items, WHOLE, block, exchange);
        items_close(claude->items, WHOLE, exchange);
    }
}

static void on_result(Items *items, const json_t *block, Exchange *exchange)
{
    const json_t *content = json_object_get(block, "content");
    g_autoptr(GString) text = g_string_new(json_string_value(content));
    for (size_t i = 0; i < json_array_size(content); i++)
        g_string_append_printf(text, "%s%s", text->len ? "\n" : "",
                               json_get_text(json_array_get(content, i), "text"));
    items_result(items, json_get_text(block, "tool_use_id"), text->str,
                 json_get_flag(block, "is_error"), exchange);
}

void claude_items_user(ClaudeItems *claude, const json_t *line, Exchange *exchange)
{
    const json_t *content = json_object_get(json_object_get(line, "message"), "content");
    for (size_t i = 0; !json_get_flag(line, "isReplay") && i < json_array_size(content); i++)
        if (json_has_string(json_array_get(content, i), "type", "tool_result"))
            on_result(claude->items, json_array_get(content, i), exchange);
}
