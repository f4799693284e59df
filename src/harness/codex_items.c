#include "harness/codex_items.h"

#include <string.h>

#include "base/string_sets.h"
#include "policy/guards.h"

/* Less the shell that Codex has put around it. As words it can take thirty times the memory. */
json_t *codex_command_input(const json_t *item)
{
    const char *whole = json_get_text(item, "command");
    g_auto(GStrv) words = NULL;
    bool is_wrapped = strlen(whole) <= GUARDED_COMMAND_MAX &&
                      g_shell_parse_argv(whole, NULL, &words, NULL) && g_strv_length(words) == 3 &&
                      g_strv_contains(STRV("-c", "-lc"), words[1]);
    return json_pack("{so}", "command", json_text(is_wrapped ? words[2] : whole));
}

/* One call can change several files. */
static json_t *change_input(const json_t *item)
{
    json_t *changes = json_object_get(item, "changes");
    g_autoptr(GString) paths = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(changes); i++)
        g_string_append_printf(paths, "%s%s", i ? ", " : "",
                               json_get_text(json_array_get(changes, i), "path"));
    return json_pack("{ss sO*}", "file_path", paths->str, "changes", changes);
}

json_t *codex_change_request(const json_t *item)
{
    const json_t *changes = json_object_get(item, "changes");
    g_autoptr(GString) patch = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(changes); i++) {
        const json_t *change = json_array_get(changes, i), *kind = json_object_get(change, "kind");
        const char *target = json_get_text(kind, "move_path");
        g_string_append_printf(patch, "*** %s %s%s%s\n%s", json_get_text(kind, "type"),
                               json_get_text(change, "path"), *target ? " -> " : "", target,
                               json_get_text(change, "diff"));
        if (patch->str[patch->len - 1] != '\n')
            g_string_append_c(patch, '\n');
    }
    json_t *input = change_input(item);
    json_object_del(input, "changes");
    json_object_set_new(input, "patch", json_string(g_strchomp(patch->str)));
    return input;
}

static json_t *given_input(const json_t *item)
{
    json_t *arguments = json_object_get(item, "arguments");
    return json_is_object(arguments) ? json_incref(arguments)
                                     : json_pick(item, STRV("path", "query", "prompt", "tool"));
}

static const struct {
    const char *type, *tool;
    json_t *(*input)(const json_t *item);
} calls[] = {
    {"commandExecution", "Bash", codex_command_input},
    {"fileChange", "Edit", change_input},
    {"imageView", "Read", given_input},
    {"webSearch", "WebSearch", given_input},
    {"collabAgentToolCall", "Agent", given_input},
    {"mcpToolCall", NULL, given_input},
};

static char *tool_of(const json_t *item, const char *usual)
{
    const json_t *change = json_array_get(json_object_get(item, "changes"), 0);
    if (json_has_string(json_object_get(change, "kind"), "type", "add"))
        return g_strdup("Write");
    return usual ? g_strdup(usual)
                 : g_strdup_printf("mcp__%s__%s", json_get_text(item, "server"),
                                   json_get_text(item, "tool"));
}

void codex_item_started(Items *items, const json_t *item, Exchange *exchange)
{
    for (size_t i = 0; i < G_N_ELEMENTS(calls); i++) {
        if (!json_has_string(item, "type", calls[i].type))
            continue;
        g_autofree char *tool = tool_of(item, calls[i].tool);
        g_autoptr(json_t) input = calls[i].input(item);
        items_call(items, json_get_text(item, "id"), tool, input, exchange);
    }
}

static void join_texts(GString *all, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *part = json_array_get(list, i);
        g_string_append_printf(all, "%s%s", all->len ? "\n" : "",
                               json_is_string(part) ? json_string_value(part)
                                                    : json_get_text(part, "text"));
    }
}

/* A text is opened by its first delta, so one that is not open here was not streamed. */
static void complete_text(Items *items, const json_t *item, const char *kind, Exchange *exchange)
{
    const char *id = json_get_text(item, "id");
    g_autoptr(GString) text = g_string_new(json_get_string(item, "text"));
    join_texts(text, json_object_get(item, "summary"));
    if (text->len && !items_is_open(items, id)) {
        items_open_text(items, id, kind, exchange);
        items_add(items, id, text->str, exchange);
    }
    items_close(items, id, exchange);
}

void codex_item_completed(Items *items, const json_t *item, bool is_ours, Exchange *exchange)
{
    const char *id = json_get_text(item, "id");
    if (items_find_call(items, id)) {
        const char *status = json_get_string(item, "status");
        g_autoptr(GString) text = g_string_new(json_get_string(item, "aggregatedOutput"));
        join_texts(text, json_object_get(json_object_get(item, "result"), "content"));
        g_string_append(text, json_get_text(json_object_get(item, "error"), "message"));
        g_string_append(text, json_has_string(item, "status", "declined") ? DENIAL : "");
        items_result(items, id, text->str, status && !g_str_equal(status, "completed"), exchange);
    } else if (is_ours && json_has_string(item, "type", "reasoning")) {
        complete_text(items, item, ITEM_REASONING, exchange);
    } else if (is_ours &&
               g_strv_contains(STRV("agentMessage", "plan"), json_get_text(item, "type"))) {
        complete_text(items, item, ITEM_MESSAGE, exchange);
    }
}

void codex_hook_completed(Items *items, const json_t *run, Exchange *exchange)
{
    if (!json_has_string(run, "eventName", "preToolUse") ||
        !json_has_string(run, "status", "blocked"))
        return;
    const char *id = json_get_text(run, "id"), *last = strrchr(id, ':');
    const char *said = json_get_text(json_array_get(json_object_get(run, "entries"), 0), "text");
    const char *named =
        g_str_has_prefix(said, BLOCK_PREFACE) ? said + strlen(BLOCK_PREFACE) : "Tool";
    g_autofree char *tool = g_strndup(named, strcspn(named, " "));
    g_autoptr(json_t) unknown = json_object();
    items_call(items, last ? last + 1 : id, tool, unknown, exchange);
    items_result(items, last ? last + 1 : id, said, true, exchange);
}
