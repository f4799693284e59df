/* OpenAI's Chat Completions API, also as Ollama, llama.cpp and their like speak it. */
#include "harness/builtin/reply.h"

#define NO_INDEX (-1)

/* Where servers put reasoning. It goes back in the same field. */
static const char *const reasoning_fields[] = {"reasoning_content", "reasoning"};

static void append_text(json_t *message, const char *key, const char *between, const char *text)
{
    const char *before = json_get_string(message, key);
    g_autofree char *joined = g_strconcat(before ? before : "", before ? between : "", text, NULL);
    json_object_set_new(message, key, json_string(joined));
}

static void append_item(json_t *message, const char *key, json_t *item)
{
    if (!json_object_get(message, key))
        json_object_set_new(message, key, json_array());
    json_array_append_new(json_object_get(message, key), item);
}

static json_t *image_of(const json_t *part)
{
    g_autofree char *url = g_strconcat("data:", json_get_text(part, "mime_type"), ";base64,",
                                       json_get_text(part, "data"), NULL);
    return json_pack("{ss s{ss}}", "type", "image_url", "image_url", "url", url);
}

/* Many local models take only a plain string, and only roles that alternate. */
static void add_to_prompt(json_t *messages, const json_t *part)
{
    json_t *last = json_array_get(messages, json_array_size(messages) - 1);
    if (!json_has_string(last, "role", "user"))
        json_array_append_new(messages, last = json_pack("{ss}", "role", "user"));
    json_t *content = json_object_get(last, "content");
    if (part_is(part, "text") && !json_is_array(content)) {
        append_text(last, "content", "\n\n", json_get_text(part, "text"));
        return;
    }
    if (json_is_string(content))
        json_object_set_new(last, "content",
                            json_pack("[{ss sO}]", "type", "text", "text", content));
    append_item(last, "content", part_is(part, "image") ? image_of(part) : json_deep_copy(part));
}

static void add_call(json_t *messages, json_t *reply, const json_t *call)
{
    bool failed;
    const char *id = json_get_text(call, "id");
    g_autofree char *arguments = json_to_line(json_object_get(call, "input"));
    append_item(reply, "tool_calls",
                json_pack("{ss ss s{ss ss}}", "id", id, "type", "function", "function", "name",
                          json_get_text(call, "name"), "arguments", arguments));
    json_array_append_new(messages, json_pack("{ss ss ss}", "role", "tool", "tool_call_id", id,
                                              "content", call_result(call, &failed)));
}

static void add_reply(json_t *messages, const json_t *parts)
{
    json_t *reply = json_pack("{ss sn}", "role", "assistant", "content");
    json_array_append_new(messages, reply);
    for (size_t i = 0; i < json_array_size(parts); i++) {
        const json_t *part = json_array_get(parts, i), *block = json_object_get(part, "block");
        if (part_is(part, "call"))
            add_call(messages, reply, part);
        else if (part_is(part, "text"))
            append_text(reply, "content", "", json_get_text(part, "text"));
        for (size_t k = 0; k < G_N_ELEMENTS(reasoning_fields); k++)
            if (json_get_string(block, reasoning_fields[k]))
                append_text(reply, reasoning_fields[k], "",
                            json_get_string(block, reasoning_fields[k]));
    }
}

static json_t *messages_of(const Query *query)
{
    json_t *messages =
        json_pack("[{ss so}]", "role", "system", "content", json_text(query->instructions));
    for (size_t i = 0; i < json_array_size(query->history->messages); i++) {
        const json_t *message = json_array_get(query->history->messages, i);
        const json_t *parts = message_parts(message);
        if (message_is_reply(message))
            add_reply(messages, parts);
        for (size_t k = 0; !message_is_reply(message) && k < json_array_size(parts); k++)
            add_to_prompt(messages, json_array_get(parts, k));
    }
    return messages;
}

static json_t *request(const Query *query)
{
    const Dialect *dialect = query->dialect;
    json_t *body =
        json_pack("{ss si sb so}", "model", query->model, dialect->limit_field,
                  (int)dialect->output_tokens, "stream", true, "messages", messages_of(query));
    for (size_t i = 0; i < json_array_size(query->tools); i++) {
        const json_t *tool = json_array_get(query->tools, i);
        append_item(body, "tools",
                    json_pack("{ss s{ss ss sO}}", "type", "function", "function", "name",
                              json_get_text(tool, "name"), "description",
                              json_get_text(tool, "description"), "parameters",
                              json_object_get(tool, "schema")));
    }
    if (!dialect->omits_usage)
        json_object_set_new(body, "stream_options", json_pack("{sb}", "include_usage", true));
    if (dialect->turns_reasoning_off)
        json_object_set_new(body, "reasoning_effort", json_string("none"));
    return body;
}

/* `field` is set for reasoning. */
static void read_text(Reply *reply, const char *text, const char *field)
{
    PartKind kind = field ? PART_REASONING : PART_TEXT;
    Part *part = reply->parts->len ? reply->parts->pdata[reply->parts->len - 1] : NULL;
    if (!*text)
        return;
    if (!part || part->kind != kind)
        part = reply_begin_part(reply, kind, NO_INDEX);
    if (part && field && !part->block) {
        part->block = json_object();
        part->field = field;
    }
    reply_add(reply, part, text);
}

static Part *find_call(const Reply *reply, json_int_t index)
{
    for (guint i = reply->parts->len; i--;) {
        Part *part = reply->parts->pdata[i];
        if (part->kind == PART_CALL && (index == NO_INDEX || part->index == index))
            return part;
    }
    return NULL;
}

/* Some servers give every call the same index, or none. Others repeat the name with each piece. */
static bool is_another_call(const Part *call, const char *id, const char *name,
                            const char *arguments)
{
    if (!*name)
        return false;
    if (*id && !g_str_equal(id, call->given_id))
        return true;
    g_autoptr(json_t) whole = *arguments ? json_loads(call->text->str, 0, NULL) : NULL;
    return whole || (!*id && call->index == NO_INDEX && !g_str_equal(name, call->name));
}

static void read_call(Reply *reply, const json_t *given)
{
    const json_t *function = json_object_get(given, "function");
    const json_t *value = json_object_get(function, "arguments");
    const json_t *number = json_object_get(given, "index");
    json_int_t index = json_is_integer(number) ? json_integer_value(number) : NO_INDEX;
    const char *id = json_get_text(given, "id"), *name = json_get_text(function, "name");
    g_autofree char *arguments = json_is_object(value)
                                     ? json_to_line(value)
                                     : g_strdup(json_get_text(function, "arguments"));
    Part *call = find_call(reply, index);
    if (!call || is_another_call(call, id, name, arguments))
        call = reply_begin_call(reply, index, id, name);
    reply_add(reply, call, arguments);
}

static void note_finish(Reply *reply, const char *reason)
{
    if (g_str_equal(reason, "length"))
        reply_end(reply, REPLY_TRUNCATED);
    else if (g_str_equal(reason, "content_filter"))
        reply_end(reply, REPLY_DECLINED);
    else if (*reason)
        reply_end(reply, REPLY_WHOLE);
}

static bool read_event(Reply *reply, const json_t *event)
{
    const json_t *choices = json_object_get(event, "choices"), *choice = json_array_get(choices, 0);
    const json_t *delta = json_object_get(choice, "delta");
    const json_t *said = json_is_object(delta) ? delta : json_object_get(choice, "message");
    const json_t *calls = json_object_get(said, "tool_calls");
    /* Some send the same reasoning in both. */
    const char *field = reasoning_fields[!*json_get_text(said, reasoning_fields[0])];
    read_text(reply, json_get_text(said, field), field);
    read_text(reply, json_get_text(said, "content"), NULL);
    read_text(reply, json_get_text(said, "refusal"), NULL);
    for (size_t i = 0; i < json_array_size(calls); i++)
        read_call(reply, json_array_get(calls, i));
    note_finish(reply, json_get_text(choice, "finish_reason"));
    return json_is_array(choices);
}

const Protocol chat_protocol = {request, read_event};
