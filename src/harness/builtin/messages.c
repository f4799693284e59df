/* Anthropic's Messages API. */
#include "harness/builtin/reply.h"

/* The latest prefix is written to the cache. The one before is marked too, since a step with many
 * calls would be beyond the 20 blocks that the provider looks back. */
#define CACHED_MESSAGES 2

static json_t *block_of(const json_t *part)
{
    if (part_is(part, "reasoning"))
        return json_copy(json_object_get(part, "block"));
    if (part_is(part, "image"))
        return json_pack("{ss s{ss sO sO}}", "type", "image", "source", "type", "base64",
                         "media_type", json_object_get(part, "mime_type"), "data",
                         json_object_get(part, "data"));
    if (part_is(part, "call"))
        return json_pack("{ss sO sO sO}", "type", "tool_use", "id", json_object_get(part, "id"),
                         "name", json_object_get(part, "name"), "input",
                         json_object_get(part, "input"));
    return json_pack("{ss sO}", "type", "text", "text", json_object_get(part, "text"));
}

static json_t *result_of(const json_t *call)
{
    bool failed;
    const char *result = call_result(call, &failed);
    return json_pack("{ss sO ss sb}", "type", "tool_result", "tool_use_id",
                     json_object_get(call, "id"), "content", result, "is_error", failed);
}

/* Takes `block`. Roles must alternate. */
static void add_block(json_t *messages, const char *role, json_t *block)
{
    json_t *last = json_array_get(messages, json_array_size(messages) - 1);
    if (json_has_string(last, "role", role))
        json_array_append_new(json_object_get(last, "content"), block);
    else
        json_array_append_new(messages, json_pack("{ss s[o]}", "role", role, "content", block));
}

static void add_message(json_t *messages, const json_t *message)
{
    const json_t *parts = message_parts(message);
    for (size_t i = 0; i < json_array_size(parts); i++)
        add_block(messages, json_get_text(message, "role"), block_of(json_array_get(parts, i)));
    for (size_t i = 0; i < json_array_size(parts); i++)
        if (part_is(json_array_get(parts, i), "call"))
            add_block(messages, "user", result_of(json_array_get(parts, i)));
}

static void mark_last(const json_t *blocks)
{
    json_object_set_new(json_array_get(blocks, json_array_size(blocks) - 1), "cache_control",
                        json_pack("{ss}", "type", "ephemeral"));
}

static void mark_for_cache(const json_t *system, const json_t *messages)
{
    mark_last(system); /* The tools come before it. */
    for (size_t i = json_array_size(messages), marked = 0; i-- && marked < CACHED_MESSAGES;) {
        if (json_has_string(json_array_get(messages, i), "role", "user")) {
            mark_last(json_object_get(json_array_get(messages, i), "content"));
            marked++;
        }
    }
}

static json_t *request(const Query *query)
{
    json_t *messages = json_array(), *tools = json_array();
    json_t *system = json_pack("[{ss so}]", "type", "text", "text", json_text(query->instructions));
    for (size_t i = 0; i < json_array_size(query->history->messages); i++)
        add_message(messages, json_array_get(query->history->messages, i));
    for (size_t i = 0; i < json_array_size(query->tools); i++) {
        const json_t *tool = json_array_get(query->tools, i);
        json_array_append_new(tools, json_pack("{ss ss sO}", "name", json_get_text(tool, "name"),
                                               "description", json_get_text(tool, "description"),
                                               "input_schema", json_object_get(tool, "schema")));
    }
    if (!query->dialect->omits_caching)
        mark_for_cache(system, messages);
    return json_pack("{ss si sb so so so}", "model", query->model, "max_tokens",
                     (int)query->dialect->output_tokens, "stream", true, "tools", tools, "system",
                     system, "messages", messages);
}

static void begin_block(Reply *reply, json_int_t index, const json_t *block)
{
    const json_t *input = json_object_get(block, "input");
    if (part_is(block, "text")) {
        reply_add(reply, reply_begin_part(reply, PART_TEXT, index), json_get_string(block, "text"));
    } else if (part_is(block, "tool_use")) {
        /* In a stream it is empty here, and comes in pieces. */
        g_autofree char *arguments = json_object_size(input) ? json_to_line(input) : NULL;
        reply_add(reply,
                  reply_begin_call(reply, index, json_get_text(block, "id"),
                                   json_get_text(block, "name")),
                  arguments);
    } else if (part_is(block, "thinking") || part_is(block, "redacted_thinking")) {
        Part *part = reply_begin_part(reply, PART_REASONING, index);
        if (!part)
            return;
        part->block = json_deep_copy(block);
        part->field = part_is(block, "thinking") ? "thinking" : NULL;
        reply_add(reply, part, json_get_string(block, "thinking"));
    }
}

static void continue_block(Reply *reply, json_int_t index, const json_t *delta)
{
    static const char *const fields[] = {
        [PART_TEXT] = "text", [PART_REASONING] = "thinking", [PART_CALL] = "partial_json"};
    for (guint i = reply->parts->len; i--;) {
        Part *part = reply->parts->pdata[i];
        if (part->index != index)
            continue;
        reply_add(reply, part, json_get_string(delta, fields[part->kind]));
        if (part->block && json_get_string(delta, "signature"))
            json_object_set(part->block, "signature", json_object_get(delta, "signature"));
        return;
    }
}

static void note_stop(Reply *reply, const char *reason)
{
    if (!reason)
        return;
    if (g_str_equal(reason, "max_tokens") || g_str_equal(reason, "model_context_window_exceeded"))
        reply_end(reply, REPLY_TRUNCATED);
    reply_end(reply, g_str_equal(reason, "refusal") ? REPLY_DECLINED : REPLY_WHOLE);
}

/* New types of event are to be expected. */
static bool read_event(Reply *reply, const json_t *event)
{
    const json_t *delta = json_object_get(event, "delta");
    const json_t *content = json_object_get(event, "content");
    json_int_t index = json_get_integer(event, "index");
    for (size_t i = 0; i < json_array_size(content); i++)
        begin_block(reply, (json_int_t)i, json_array_get(content, i));
    if (part_is(event, "content_block_start"))
        begin_block(reply, index, json_object_get(event, "content_block"));
    else if (part_is(event, "content_block_delta"))
        continue_block(reply, index, delta);
    else if (part_is(event, "message_stop"))
        reply_end(reply, REPLY_WHOLE);
    note_stop(reply, json_get_string(delta ? delta : event, "stop_reason"));
    return json_get_string(event, "type") != NULL;
}

const Protocol messages_protocol = {request, read_event};
