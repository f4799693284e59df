#include "gateway/reach.h"

#include <fnmatch.h>

#include "base/string_sets.h"

/* Any other type of tool is the provider's to run, so one that is new counts as the worst. */
static const struct {
    Vendor vendor;
    const char *type;
    ModelReach reach;
} tools[] = {
    {VENDOR_ANTHROPIC, "custom", MODEL_REACH_NONE},
    {VENDOR_ANTHROPIC, "bash_*", MODEL_REACH_NONE},
    {VENDOR_ANTHROPIC, "text_editor_*", MODEL_REACH_NONE},
    {VENDOR_ANTHROPIC, "computer_*", MODEL_REACH_NONE},
    {VENDOR_ANTHROPIC, "memory_*", MODEL_REACH_NONE},
    {VENDOR_ANTHROPIC, "tool_search_*", MODEL_REACH_NONE},
    {VENDOR_ANTHROPIC, "advisor_*", MODEL_REACH_NONE},
    {VENDOR_ANTHROPIC, "web_search_*", MODEL_REACH_SEARCH},
    {VENDOR_OPENAI, "function", MODEL_REACH_NONE},
    {VENDOR_OPENAI, "custom", MODEL_REACH_NONE},
    {VENDOR_OPENAI, "namespace", MODEL_REACH_NONE},
    {VENDOR_OPENAI, "local_shell", MODEL_REACH_NONE},
    {VENDOR_OPENAI, "apply_patch", MODEL_REACH_NONE},
    {VENDOR_OPENAI, "computer*", MODEL_REACH_NONE},
    {VENDOR_OPENAI, "tool_search", MODEL_REACH_NONE},
};

static ModelReach reach_of_tool(Vendor vendor, const json_t *tool)
{
    const char *type = json_get_string(tool, "type");
    for (size_t i = 0; type && i < G_N_ELEMENTS(tools); i++)
        if (tools[i].vendor == vendor && fnmatch(tools[i].type, type, 0) == 0)
            return tools[i].reach;
    /* OpenAI's search also opens pages by their address, unless it is held to its own index. */
    if (vendor == VENDOR_OPENAI && g_strcmp0(type, "web_search") == 0 &&
        json_is_false(json_object_get(tool, "external_web_access")))
        return MODEL_REACH_SEARCH;
    return type ? MODEL_REACH_ANY : MODEL_REACH_NONE;
}

/* Routers take a URL in place of a file's base64 or its id, neither of which has a colon. */
static bool file_is_url(const json_t *file)
{
    for (const char *const *key = STRV("file_data", "file_id"); *key; key++) {
        const char *text = json_get_string(file, *key);
        if (text && !g_str_has_prefix(text, "data:") && strchr(text, ':'))
            return true;
    }
    return false;
}

static bool cites_url(const json_t *part)
{
    for (const char *const *key = STRV("image_url", "file_url", "audio_url", "video_url"); *key;
         key++) {
        const json_t *cited = json_object_get(part, *key);
        const char *url =
            json_is_object(cited) ? json_get_string(cited, "url") : json_string_value(cited);
        if (url && !g_str_has_prefix(url, "data:"))
            return true;
    }
    return file_is_url(part) || file_is_url(json_object_get(part, "file")) ||
           json_has_string(json_object_get(part, "source"), "type", "url");
}

/* Tools and documents can be named in a call, its messages or their parts, at any depth. A tool's
 * input and its schema are the tool's own business. */
static ModelReach reach_of_part(Vendor vendor, const json_t *part)
{
    ModelReach reach = cites_url(part) ? MODEL_REACH_ANY : MODEL_REACH_NONE;
    const json_t *listed = json_object_get(part, "tools");
    for (size_t i = 0; i < json_array_size(listed); i++) {
        ModelReach of_tool = reach_of_tool(vendor, json_array_get(listed, i));
        reach = MAX(reach, of_tool);
    }
    for (size_t i = 0; i < json_array_size(part); i++) {
        ModelReach of_item = reach_of_part(vendor, json_array_get(part, i));
        reach = MAX(reach, of_item);
    }
    const char *const *keys =
        STRV("messages", "system", "content", "source", "tools", "input", "output");
    for (const char *const *key = keys; json_is_object(part) && *key; key++) {
        bool is_tools_own = vendor == VENDOR_ANTHROPIC && g_str_equal(*key, "input");
        ModelReach of_member =
            is_tools_own ? MODEL_REACH_NONE : reach_of_part(vendor, json_object_get(part, *key));
        reach = MAX(reach, of_member);
    }
    return reach;
}

json_t *model_call_parse(const GByteArray *body)
{
    return json_loadb((const char *)body->data, body->len,
                      JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, NULL);
}

/* Some browse with no tool being named. */
static bool browses(const char *model)
{
    return model && (strstr(model, "-search") || strstr(model, "deep-research") ||
                     g_str_has_suffix(model, ":online"));
}

ModelReach model_reach_of(Vendor vendor, const json_t *call)
{
    /* A stored prompt can have tools that the call does not show. */
    if (json_array_size(json_object_get(call, "mcp_servers")) ||
        json_array_size(json_object_get(call, "plugins")) ||
        browses(json_get_string(call, "model")) ||
        json_is_object(json_object_get(call, "web_search_options")) ||
        json_is_object(json_object_get(call, "prompt")))
        return MODEL_REACH_ANY;
    return reach_of_part(vendor, call);
}
