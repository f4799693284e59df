#include "harness/acp_items.h"

#include "base/string_sets.h"
#include "harness/held.h"
#include "harness/setup.h"

/* Of those that have been announced and have not ended. */
#define CALLS_MAX 256

static const struct {
    const char *kind, *tool;
} kinds[] = {
    {"execute", "Bash"}, {"read", "Read"},   {"edit", "Edit"},      {"delete", "Edit"},
    {"move", "Edit"},    {"search", "Grep"}, {"fetch", "WebFetch"},
};

/* The protocol gives a call no name, but its first title is often just that. */
static char *tool_of(const char *first_title, const json_t *told)
{
    if (g_str_has_prefix(first_title, MCP_SERVER "_") &&
        (!json_object_get(told, "kind") || json_has_string(told, "kind", "other")))
        return g_strconcat(MCP_TOOL_PREFIX, first_title + strlen(MCP_SERVER "_"), NULL);
    const char *known = policy_tool_name(first_title);
    for (size_t i = 0; known == first_title && i < G_N_ELEMENTS(kinds); i++)
        if (json_has_string(told, "kind", kinds[i].kind))
            return g_strdup(kinds[i].tool);
    return g_strdup(*known ? known : "Tool");
}

static json_t *command_of(const json_t *told)
{
    const json_t *given = json_object_get(told, "rawInput");
    json_t *words = json_object_get(given, json_object_get(given, "command") ? "command" : "cmd");
    if (json_is_string(words))
        return json_incref(words);
    g_autoptr(GString) line = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(words); i++) {
        const char *word = json_string_value(json_array_get(words, i));
        g_autofree char *quoted = g_shell_quote(word ? word : "");
        g_string_append_printf(line, "%s%s", i ? " " : "", quoted);
    }
    return json_string(line->len ? line->str : json_get_text(told, "title"));
}

/* Each agent names its arguments as it likes, and the policy knows Claude Code's names. Without
 * any, a call is described by its title or by the file that it is about. */
static json_t *input_of(const json_t *told, const char *tool)
{
    json_t *given = json_object_get(told, "rawInput");
    json_t *input = json_is_object(given) ? json_copy(given) : json_object();
    json_t *path = json_object_get(json_array_get(json_object_get(told, "locations"), 0), "path");
    bool lacks_file = g_str_equal(tool, "Read") && !json_get_string(given, "file_path") &&
                      !json_get_string(given, "filePath");
    if (g_str_equal(tool, "Bash"))
        json_object_set_new(input, "command", command_of(told));
    else if (lacks_file || !json_object_size(given))
        json_object_set(input, "file_path", path ? path : json_object_get(given, "path"));
    if (!json_object_size(input) && !g_str_has_prefix(tool, MCP_TOOL_PREFIX))
        json_object_set_new(input, "description", json_string(json_get_text(told, "title")));
    return input;
}

/* An update has only the fields that have changed. */
static void update_call(json_t *call, const json_t *update)
{
    for (const char *const *key = STRV("title", "kind", "locations", "rawInput"); *key; key++) {
        json_t *value = json_object_get(update, *key);
        if (json_string_length(value) || json_array_size(value) || json_object_size(value))
            json_object_set(call, *key, value);
    }
    if (!json_object_get(call, "first_title"))
        json_object_set(call, "first_title", json_object_get(call, "title"));
    g_autofree char *tool = tool_of(json_get_text(call, "first_title"), call);
    json_object_set_new(call, "input", input_of(call, tool));
    json_object_set_new(call, "tool", json_string(tool));
}

json_t *acp_call_of(const json_t *update)
{
    json_t *call = json_object();
    update_call(call, update);
    return call;
}

static json_t *note_call(AcpItems *acp, const json_t *update)
{
    const char *id = json_get_text(update, "toolCallId");
    json_t *call = json_incref(json_object_get(acp->calls, id));
    call = call ? call : json_object();
    update_call(call, update);
    /* It may have grown. */
    json_object_del(acp->calls, id);
    if (held_has_room(acp->calls, CALLS_MAX, id, call))
        json_object_set(acp->calls, id, call);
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
