#include "harness/acp_items.h"

#include "base/string_sets.h"

/* Of those that have been announced and have not ended. */
#define CALLS_MAX 256

static const struct {
    const char *kind, *tool;
} kinds[] = {
    {"execute", "Bash"}, {"read", "Read"},   {"edit", "Edit"},      {"delete", "Edit"},
    {"move", "Edit"},    {"search", "Grep"}, {"fetch", "WebFetch"},
};

/* The protocol gives a call no name, but its first title is often just that. */
static const char *tool_of(const json_t *update)
{
    const char *title = json_get_text(update, "title"), *known = policy_tool_name(title);
    for (size_t i = 0; known == title && i < G_N_ELEMENTS(kinds); i++)
        if (json_has_string(update, "kind", kinds[i].kind))
            return kinds[i].tool;
    return *known ? known : "Tool";
}

/* Without its own arguments, a call is described by its title or by the file that it is about. */
static json_t *input_of(const json_t *update, const char *tool)
{
    json_t *given = json_object_get(update, "rawInput");
    const json_t *place = json_array_get(json_object_get(update, "locations"), 0);
    if (json_object_size(given))
        return json_incref(given);
    if (json_get_string(place, "path") && !g_str_equal(tool, "Bash"))
        return json_pack("{ss}", "file_path", json_get_string(place, "path"));
    return json_pack("{ss}", g_str_equal(tool, "Bash") ? "command" : "description",
                     json_get_text(update, "title"));
}

static json_t *note_call(AcpItems *acp, const json_t *update)
{
    const char *id = json_get_text(update, "toolCallId");
    json_t *call = json_incref(json_object_get(acp->calls, id));
    if (!call) {
        call = json_pack("{ss}", "tool", tool_of(update));
        if (json_object_size(acp->calls) < CALLS_MAX)
            json_object_set(acp->calls, id, call);
    }
    if (!json_object_get(call, "input") || json_object_size(json_object_get(update, "rawInput")))
        json_object_set_new(call, "input", input_of(update, json_get_text(call, "tool")));
    return call;
}

void acp_items_close_texts(AcpItems *acp, Exchange *exchange)
{
    items_close(acp->items, ITEM_REASONING, exchange);
    items_close(acp->items, ITEM_MESSAGE, exchange);
}

json_t *acp_items_show_call(AcpItems *acp, const json_t *update, Exchange *exchange)
{
    json_t *call = note_call(acp, update);
    acp_items_close_texts(acp, exchange);
    items_call(acp->items, json_get_text(update, "toolCallId"), json_get_text(call, "tool"),
               json_object_get(call, "input"), exchange);
    return call;
}

static void on_result(AcpItems *acp, const json_t *update, Exchange *exchange)
{
    const char *id = json_get_text(update, "toolCallId");
    const json_t *content = json_object_get(update, "content");
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(content); i++) {
        const char *part =
            json_get_string(json_object_get(json_array_get(content, i), "content"), "text");
        if (part)
            g_string_append_printf(text, "%s%s", text->len ? "\n" : "", part);
    }
    /* To OpenCode a command has completed whatever its status, which is null if it was ended. */
    const json_t *status =
        json_object_get(json_object_get(json_object_get(update, "rawOutput"), "metadata"), "exit");
    items_result(acp->items, id, text->str,
                 json_has_string(update, "status", "failed") || json_is_null(status) ||
                     json_integer_value(status),
                 exchange);
    json_object_del(acp->calls, id);
}

/* While a call is pending, its arguments may still be on their way. */
static void on_call(AcpItems *acp, const json_t *update, Exchange *exchange)
{
    const char *status = json_get_text(update, "status");
    bool is_over = g_strv_contains(STRV("completed", "failed"), status);
    bool has_begun = is_over || g_str_equal(status, "in_progress");
    json_decref(has_begun ? acp_items_show_call(acp, update, exchange) : note_call(acp, update));
    if (is_over)
        on_result(acp, update, exchange);
}

/* A text has no id and no end: it lasts until something else comes. */
static void on_chunk(AcpItems *acp, const char *kind, const json_t *update, Exchange *exchange)
{
    const char *text = json_get_text(json_object_get(update, "content"), "text");
    if (*text && !items_is_open(acp->items, kind)) {
        acp_items_close_texts(acp, exchange);
        items_open_text(acp->items, kind, kind, exchange);
    }
    items_add(acp->items, kind, text, exchange);
}

void acp_items_update(AcpItems *acp, const json_t *update, Exchange *exchange)
{
    const char *kind = json_get_text(update, "sessionUpdate");
    if (g_str_equal(kind, "agent_message_chunk"))
        on_chunk(acp, ITEM_MESSAGE, update, exchange);
    else if (g_str_equal(kind, "agent_thought_chunk"))
        on_chunk(acp, ITEM_REASONING, update, exchange);
    else if (g_strv_contains(STRV("tool_call", "tool_call_update"), kind))
        on_call(acp, update, exchange);
}

static json_t *fields_of(const json_t *params)
{
    return json_object_get(json_object_get(params, "requestedSchema"), "properties");
}

/* Each as {label, description, value}. */
static json_t *options_of(const json_t *field)
{
    if (json_has_string(field, "type", "boolean"))
        return json_pack("[{ss sb} {ss sb}]", "label", "yes", "value", true, "label", "no", "value",
                         false);
    const json_t *schema =
        json_object_get(field, "items") ? json_object_get(field, "items") : field;
    json_t *options = json_array();
    for (const char *const *key = STRV("enum", "oneOf", "anyOf"); *key; key++) {
        const json_t *list = json_object_get(schema, *key);
        for (size_t i = 0; i < json_array_size(list); i++) {
            json_t *each = json_array_get(list, i);
            json_t *value = json_is_object(each) ? json_object_get(each, "const") : each;
            const char *title = json_get_string(each, "title");
            json_array_append_new(options,
                                  json_pack("{ss? ss* sO?}", "label",
                                            title ? title : json_string_value(value), "description",
                                            json_get_string(each, "description"), "value", value));
        }
    }
    return options;
}

json_t *acp_form_questions(const json_t *params)
{
    json_t *fields = fields_of(params), *questions = json_array();
    const char *message = json_get_text(params, "message");
    for (void *each = json_object_iter(fields); each; each = json_object_iter_next(fields, each)) {
        const json_t *field = json_object_iter_value(each);
        const char *title = json_get_string(field, "title");
        const char *text = json_get_string(field, "description");
        json_array_append_new(questions,
                              json_pack("{ss ss so}", "question", text ? text : message, "header",
                                        title ? title : json_object_iter_key(each), "options",
                                        options_of(field)));
    }
    if (!json_array_size(questions))
        json_array_append_new(questions, json_pack("{ss}", "question", message));
    return questions;
}

static json_t *value_of(const json_t *field, const char *text)
{
    g_autoptr(json_t) options = options_of(field);
    for (size_t i = 0; i < json_array_size(options); i++)
        if (json_has_string(json_array_get(options, i), "label", text))
            return json_incref(json_object_get(json_array_get(options, i), "value"));
    g_autoptr(json_t) number = json_loads(text, JSON_DECODE_ANY, NULL);
    return json_is_number(number) &&
                   g_strv_contains(STRV("number", "integer"), json_get_text(field, "type"))
               ? g_steal_pointer(&number)
               : json_text(text);
}

json_t *acp_form_content(const json_t *params, const Answer *answer)
{
    json_t *fields = fields_of(params), *content = json_object();
    size_t index = 0;
    for (void *each = json_object_iter(fields); each; each = json_object_iter_next(fields, each)) {
        const json_t *field = json_object_iter_value(each);
        json_t *value = value_of(field, answer_text(answer, index++));
        json_object_set_new(content, json_object_iter_key(each),
                            json_has_string(field, "type", "array") ? json_pack("[o]", value)
                                                                    : value);
    }
    return content;
}
