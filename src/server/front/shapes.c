#include "server/front/shapes.h"

#include <string.h>

#define STATES "starting|active|paused|error|dying|ended|dead"
#define FIELDS(...) ((const Field[]){__VA_ARGS__, {0}})
#define SOMETIMES true

typedef struct {
    const char *name, *type;
    bool is_optional;
} Field;

/* clang-format off */
static const struct {
    const char *name;
    const Field *fields;
} shapes[] = {
    {"Workspace", FIELDS(
        {"workspace_id", "string"}, {"workspace_name", "string"}, {"state", STATES},
        {"error_message", "string?"}, {"created_at", "string"}, {"harness", "string"},
        {"provider", "string"}, {"project_id", "string?"}, {"remote", "string"},
        {"branch", "string"}, {"base_branch", "string?"}, {"base_commit", "string?"},
        {"file_system_path", "string?"}, {"total_cost_usd", "number"},
        {"sandbox", "running|frozen|none"}, {"working", "boolean"}, {"waiting", "object[]"},
        {"draft_state", "empty|pending|applied|pushed"}, {"check_result", "string?"},
        {"session_id", "string"}, {"runtime_state", STATES}, {"created_by", "string?"},
        {"title", "string?"}, {"agent", "string?"}, {"last_active", "string"},
        {"checking", "boolean"}, {"awaits_approval", "boolean"}, {"last_event", "integer"},
        {"draft", "Draft", SOMETIMES}, {"check", "object?", SOMETIMES},
        {"sessions", "object[]", SOMETIMES}, {"usage", "object", SOMETIMES},
        {"has_shell", "boolean", SOMETIMES})},
    {"Draft", FIELDS({"tree", "string?"}, {"base_tree", "string?"}, {"applied", "boolean"},
        {"files", "Change[]"})},
    {"Change", FIELDS({"path", "string"}, {"status", "added|modified|deleted|renamed"},
        {"old_path", "string", SOMETIMES})},

    {"Conversation", FIELDS({"conversation_id", "string"}, {"workspace_id", "string"},
        {"agent_type", "string"}, {"title", "string?"}, {"last_active", "string"},
        {"agent_session_id", "string?"})},
    {"Conversations", FIELDS({"conversations", "Conversation[]"})},

    {"Project", FIELDS({"project_id", "string"}, {"name", "string"}, {"remote", "string"},
        {"default_branch", "string"}, {"created_at", "string"}, {"updated_at", "string"},
        {"upload_tree", "string?"}, {"workspace_settings", "WorkspaceSettings"})},
    {"WorkspaceSettings", FIELDS({"provider", "string"}, {"default_harness", "string"},
        {"sandbox_timeout", "integer"}, {"session_timeout", "integer"},
        {"skip_permissions", "boolean"}, {"security_policy", "object"})},

    {"Event", FIELDS({"type", "string"}, {"timestamp", "string"}, {"message", "EventMessage"})},
    {"EventMessage", FIELDS({"event_id", "string"}, {"session_id", "string"},
        {"sequence", "integer", SOMETIMES}, {"item_id", "string", SOMETIMES},
        {"item_kind", "message|reasoning|tool_call|tool_result|status", SOMETIMES},
        {"item_status", "in_progress|completed|failed", SOMETIMES},
        {"tool_kind", "bash|file_change|file_read|web|agent|other", SOMETIMES},
        {"content", "ContentPart[]", SOMETIMES}, {"delta", "string", SOMETIMES},
        {"cost_usd", "number", SOMETIMES}, {"duration_ms", "integer", SOMETIMES},
        {"error_message", "string", SOMETIMES}, {"metadata", "object", SOMETIMES})},
    {"ContentPart", FIELDS({"type", "text|tool_call|tool_result|file_ref"},
        {"text", "string", SOMETIMES}, {"tool_name", "string", SOMETIMES},
        {"tool_input", "string", SOMETIMES}, {"call_id", "string", SOMETIMES},
        {"file_path", "string", SOMETIMES}, {"file_action", "string", SOMETIMES})},

    {"Folder", FIELDS({"path", "string"}, {"entries", "FolderEntry[]"}, {"truncated", "boolean"})},
    {"FolderEntry", FIELDS({"name", "string"}, {"type", "file|folder|link|other"},
        {"size", "integer"}, {"mode", "integer"}, {"modified_at", "string"})},
    {"Harness", FIELDS({"name", "string"}, {"cli_command", "string?"}, {"installed", "boolean"},
        {"default", "boolean"}, {"supports_persistent", "boolean"}, {"default_template", "string?"},
        {"workspace_root", "string"})},
};
/* clang-format on */

json_t *shape_schema(const char *type)
{
    g_autofree char *bare = g_strndup(type, strcspn(type, "[?"));
    g_auto(GStrv) values = g_strsplit(type, "|", -1);
    if (g_str_has_suffix(type, "[]"))
        return json_pack("{ss so}", "type", "array", "items", shape_schema(bare));
    if (g_str_has_suffix(type, "?"))
        return json_pack("{s[ss]}", "type", bare, "null");
    if (values[1])
        return json_pack("{ss so}", "type", "string", "enum",
                         json_bytes_list((const char *const *)values));
    return g_ascii_isupper(*type) ? json_pack("{ss+}", "$ref", "#/components/schemas/", type)
                                  : json_pack("{ss}", "type", type);
}

json_t *shapes_describe(void)
{
    json_t *all = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++) {
        json_t *properties = json_object(), *required = json_array();
        for (const Field *field = shapes[i].fields; field->name; field++) {
            json_object_set_new(properties, field->name, shape_schema(field->type));
            if (!field->is_optional)
                json_array_append_new(required, json_string(field->name));
        }
        json_object_set_new(all, shapes[i].name,
                            json_pack("{ss so so}", "type", "object", "properties", properties,
                                      "required", required));
    }
    return all;
}
