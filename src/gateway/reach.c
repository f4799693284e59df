#include "gateway/reach.h"

#include "base/json.h"

/* Any other type of tool is the provider's to run, so one that is new counts as the worst. */
static const struct {
    const char *type;
    ModelReach reach;
} tools[] = {
    {"custom", MODEL_REACH_NONE},       {"bash_", MODEL_REACH_NONE},
    {"text_editor_", MODEL_REACH_NONE}, {"computer_", MODEL_REACH_NONE},
    {"memory_", MODEL_REACH_NONE},      {"tool_search_", MODEL_REACH_NONE},
    {"advisor_", MODEL_REACH_NONE},     {"web_search_", MODEL_REACH_SEARCH},
};

static ModelReach reach_of_tool(const json_t *tool)
{
    const char *type = json_get_string(tool, "type");
    for (size_t i = 0; type && i < G_N_ELEMENTS(tools); i++)
        if (g_str_has_prefix(type, tools[i].type))
            return tools[i].reach;
    return type ? MODEL_REACH_ANY : MODEL_REACH_NONE;
}

/* An image or a document by its address, in messages or blocks at any depth. A tool's input is the
 * tool's own business. */
static bool cites_url(const json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        if (cites_url(json_array_get(value, i)))
            return true;
    const json_t *source = json_object_get(value, "source");
    return json_is_object(value) && (json_has_string(source, "type", "url") || cites_url(source) ||
                                     cites_url(json_object_get(value, "content")));
}

ModelReach model_reach_of(const GByteArray *body)
{
    g_autoptr(json_t) call =
        json_loadb((const char *)body->data, body->len,
                   JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, NULL);
    if (!call)
        return MODEL_REACH_UNKNOWN;
    if (json_array_size(json_object_get(call, "mcp_servers")) ||
        cites_url(json_object_get(call, "messages")) || cites_url(json_object_get(call, "system")))
        return MODEL_REACH_ANY;
    ModelReach reach = MODEL_REACH_NONE;
    const json_t *listed = json_object_get(call, "tools");
    for (size_t i = 0; i < json_array_size(listed); i++)
        reach = MAX(reach, reach_of_tool(json_array_get(listed, i)));
    return reach;
}
