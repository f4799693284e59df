#include "harness/items.h"

#include <string.h>

#include "base/excerpt.h"
#include "base/ids.h"
#include "base/string_sets.h"

#define SUMMARY_MAX 400
#define KEY_MAX 256
#define REPLY_MAX ((size_t)1 << 20)

/* Beyond OPEN_MAX, or with a key longer than KEY_MAX, an item is not shown. */
struct Items {
    json_t *open;  /* By key, each as the fields that its events share. */
    json_t *calls; /* By id: {tool_name, summary, input}, until the result comes. */
    GString *reply;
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

static const Tool *find_tool(const char *name)
{
    const Tool *tool = tools;
    while (tool->name && g_strcmp0(tool->name, name) != 0)
        tool++;
    return tool;
}

Items *items_new(void)
{
    return g_memdup2(&(Items){json_object(), json_object(), g_string_new(NULL)}, sizeof(Items));
}

void items_free(Items *items)
{
    json_decref(items->open);
    json_decref(items->calls);
    g_string_free(items->reply, TRUE);
    g_free(items);
}

static json_t *files_of_patch(const char *patch)
{
    g_autoptr(GString) paths = g_string_new(NULL);
    for (const char *at = patch; paths->len < SUMMARY_MAX && (at = strstr(at, "\n*** "));) {
        g_autofree char *line = g_strndup(at + 1, strcspn(at + 1, "\n"));
        const char *path = strstr(line, ": ");
        if (path)
            g_string_append_printf(paths, "%s%s", paths->len ? ", " : "", path + 2);
        at++;
    }
    return json_text_sized(paths->str, MIN(paths->len, SUMMARY_MAX));
}

json_t *call_summary(const json_t *input)
{
    for (const char *const *key = STRV("command", "file_path", "filePath", "notebook_path",
                                       "pattern", "path", "url", "query", "description", "skill");
         *key; key++) {
        const char *text = json_get_string(input, *key);
        if (text)
            return json_text_sized(text, strnlen(text, SUMMARY_MAX));
    }
    return files_of_patch(json_get_text(input, "patchText"));
}

static json_t *json_excerpt(const char *text)
{
    g_autofree char *cut = excerpt_of(text, strlen(text));
    return json_string(cut);
}

bool items_is_open(const Items *items, const char *key)
{
    return json_object_get(items->open, key) != NULL;
}

static bool can_open(const Items *items, const char *key)
{
    return !items_is_open(items, key) && strlen(key) <= KEY_MAX &&
           json_object_size(items->open) < OPEN_MAX;
}

/* Takes `item` and `content`. */
static void open_item(Items *items, const char *key, json_t *item, json_t *content,
                      Exchange *exchange)
{
    json_t *message = json_copy(item);
    json_object_set_new(message, "item_status", json_string("in_progress"));
    json_object_set_new(message, "content", content);
    json_object_set_new(items->open, key, item);
    exchange->emit(exchange->data, EVENT_ITEM_STARTED, message);
}

void items_open_text(Items *items, const char *key, const char *kind, Exchange *exchange)
{
    if (!can_open(items, key))
        return;
    g_autofree char *id = id_new();
    if (g_str_equal(kind, ITEM_MESSAGE))
        g_string_truncate(items->reply, 0);
    open_item(items, key, json_pack("{ss ss}", "item_id", id, "item_kind", kind), NULL, exchange);
}

void items_open_call(Items *items, const char *key, const char *id, const char *tool,
                     Exchange *exchange)
{
    if (can_open(items, key) && strlen(id) <= KEY_MAX)
        open_item(items, key,
                  json_pack("{ss ss ss}", "item_id", id, "item_kind", "tool_call", "tool_kind",
                            find_tool(tool)->kind),
                  json_pack("[{ss ss ss}]", "type", "tool_call", "tool_name", tool, "call_id", id),
                  exchange);
}

void items_add(Items *items, const char *key, const char *text, Exchange *exchange)
{
    json_t *message = text && *text ? json_copy(json_object_get(items->open, key)) : NULL;
    if (!message)
        return;
    if (json_has_string(message, "item_kind", ITEM_MESSAGE) && items->reply->len < REPLY_MAX)
        g_string_append(items->reply, text);
    json_object_set_new(message, "delta", json_string(text));
    exchange->emit(exchange->data, EVENT_ITEM_DELTA, message);
}

static void complete(const Items *items, json_t *item, const char *status, Exchange *exchange)
{
    json_t *message = json_copy(item);
    json_object_set_new(message, "item_status", json_string(status));
    json_t *metadata = json_copy(json_object_get(items->calls, json_get_string(item, "item_id")));
    json_object_del(metadata, "input");
    json_object_set_new(message, "metadata", metadata);
    exchange->emit(exchange->data, EVENT_ITEM_COMPLETED, message);
}

void items_close(Items *items, const char *key, Exchange *exchange)
{
    if (items_is_open(items, key))
        complete(items, json_object_get(items->open, key), "completed", exchange);
    json_object_del(items->open, key);
}

void items_abandon(Items *items, Exchange *exchange)
{
    for (void *each = json_object_iter(items->open); each;
         each = json_object_iter_next(items->open, each))
        complete(items, json_object_iter_value(each), "failed", exchange);
    json_object_clear(items->open);
}

void items_describe_call(Items *items, const char *id, const char *tool, const json_t *input)
{
    if (strlen(id) > KEY_MAX)
        return;
    const char *command = json_get_string(input, "command");
    g_autofree char *whole = command ? g_strdup(command) : json_to_line(input);
    json_t *call = json_pack("{so so so}", "tool_name", json_excerpt(tool), "summary",
                             call_summary(input), "input", json_excerpt(whole ? whole : ""));
    for (const char *const *key = STRV("subagent_type", "description", "prompt"); *key; key++)
        if (g_str_equal(find_tool(tool)->kind, "agent") && json_get_string(input, *key))
            json_object_set_new(call, *key, json_excerpt(json_get_string(input, *key)));
    if (json_object_size(items->calls) >= OPEN_MAX)
        json_object_clear(items->calls);
    json_object_set_new(items->calls, id, call);
}

void items_call(Items *items, const char *id, const char *tool, const json_t *input,
                Exchange *exchange)
{
    if (json_object_get(items->calls, id))
        return;
    g_autofree char *arguments = json_to_line(input);
    items_describe_call(items, id, tool, input);
    items_open_call(items, id, id, tool, exchange);
    items_add(items, id, arguments, exchange);
    items_close(items, id, exchange);
}

const json_t *items_find_call(const Items *items, const char *id)
{
    return json_object_get(items->calls, id);
}

void items_result(Items *items, const char *id, const char *text, bool failed, Exchange *exchange)
{
    const json_t *call = json_object_get(items->calls, id);
    const Tool *tool = find_tool(json_get_string(call, "tool_name"));
    json_t *part = json_pack("{ss ss ss}", "type", tool->file_action ? "file_ref" : "tool_result",
                             "tool_name", json_get_text(call, "tool_name"), "call_id", id);
    if (tool->file_action) {
        json_object_set_new(part, "file_path", json_string(json_get_text(call, "summary")));
        json_object_set_new(part, "file_action", json_string(tool->file_action));
    } else {
        json_object_set_new(part, "tool_input", json_string(json_get_text(call, "input")));
    }
    if (!tool->file_action || failed)
        json_object_set_new(part, "text", json_excerpt(text));
    exchange->emit(exchange->data, EVENT_ITEM_COMPLETED,
                   json_pack("{ss ss ss ss s[o]}", "item_id", id, "item_kind", "tool_result",
                             "item_status", failed ? "failed" : "completed", "tool_kind",
                             tool->kind, "content", part));
    json_object_del(items->calls, id);
}

void items_end_turn(Items *items, int turn, const char *failure, Exchange *exchange)
{
    items_abandon(items, exchange);
    for (void *first; (first = json_object_iter(items->calls));) {
        g_autofree char *id = g_strdup(json_object_iter_key(first));
        items_result(items, id, "The turn ended first.", true, exchange);
    }
    exchange_end(exchange, turn, items->reply->len ? items->reply->str : NULL, failure);
    g_string_truncate(items->reply, 0);
}
