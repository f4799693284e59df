#include "server/mcp/arguments.h"

#include "api/operations.h"
#include "wire/scope.h"

/* The engine would take the folder's only one, which may be the person's. */
static const Param workspace_param = {"workspace", PARAM_TEXT, .is_required = true};
static const Argument workspace = {"workspace", "The workspace's name", &workspace_param};

/* The powers that no option of `paddock mcp` grants, or that have a quicker way. */
static const char *const commands[][2] = {
    {"allow", "paddock allow WORKSPACE HOST"},   {"force", "paddock rm WORKSPACE --force"},
    {"cold", "paddock verify WORKSPACE --cold"}, {"repair", "paddock verify WORKSPACE --repair"},
    {"push_on_exit", "paddock push WORKSPACE"},  {"own_login", "paddock attach --own-login"},
};

static const Operation *operation_of(const OfferedTool *tool)
{
    return must((void *)operation_find(tool->operation, NULL));
}

static const Param *find_param(const OfferedTool *tool, const char *name)
{
    g_autoptr(GPtrArray) params = operation_params(operation_of(tool));
    return params_find(params, name);
}

static const Param *param_of(const OfferedTool *tool, const Argument *argument)
{
    return argument->own ? argument->own : must((void *)find_param(tool, argument->name));
}

/* Of const Argument. */
static GPtrArray *list_arguments(const OfferedTool *tool)
{
    GPtrArray *arguments = g_ptr_array_new();
    if (find_param(tool, workspace.name))
        g_ptr_array_add(arguments, (void *)&workspace);
    for (size_t i = 0; i < ARGUMENTS_MAX && tool->arguments[i].name; i++)
        g_ptr_array_add(arguments, (void *)&tool->arguments[i]);
    return arguments;
}

static json_t *describe_input(const OfferedTool *tool)
{
    json_t *properties = json_object(), *required = json_array();
    g_autoptr(GPtrArray) arguments = list_arguments(tool);
    for (guint i = 0; i < arguments->len; i++) {
        const Argument *argument = arguments->pdata[i];
        const Param *param = param_of(tool, argument);
        json_t *schema = param_schema(param);
        json_object_set_new(schema, "description", json_string(argument->help));
        json_object_set_new(properties, param->name, schema);
        if (param->is_required)
            json_array_append_new(required, json_string(param->name));
    }
    return json_pack("{ss so so sb}", "type", "object", "properties", properties, "required",
                     required, "additionalProperties", false);
}

json_t *arguments_describe_tool(const OfferedTool *tool)
{
    return json_pack("{ss ss ss so s{ss sb sb sb}}", "name", tool->name, "title", tool->title,
                     "description", tool->description, "inputSchema", describe_input(tool),
                     "annotations", "title", tool->title, "readOnlyHint",
                     g_str_equal(operation_of(tool)->method, "GET"), "destructiveHint",
                     tool->is_destructive, "openWorldHint", tool->is_open_world);
}

static bool refuse_argument(const OfferedTool *tool, const Mandate *mandate, const char *name,
                            GError **error)
{
    for (size_t i = 0; i < COUNT(commands); i++)
        if (g_str_equal(name, commands[i][0]))
            return fail(error, ERROR_FORBIDDEN,
                        "\"%s\" is for the person to decide. They would run `%s`", name,
                        commands[i][1]);
    const char *option = json_get_string(mandate->options, name);
    if (option)
        return fail(error, ERROR_FORBIDDEN,
                    "\"%s\" is for the person to decide. They would start this server as `paddock "
                    "mcp %s`",
                    name, option);
    return fail(error, ERROR_INVALID, "%s has no argument \"%s\"", tool->name, name);
}

/* Models write null, or an empty list, for what they mean to leave out. */
static bool is_given(const json_t *value)
{
    return value && !json_is_null(value) && !(json_is_array(value) && !json_array_size(value));
}

static bool take_arguments(const OfferedTool *tool, json_t *rest, json_t *params, GError **error)
{
    g_autoptr(GPtrArray) arguments = list_arguments(tool);
    for (guint i = 0; i < arguments->len; i++) {
        const Argument *argument = arguments->pdata[i];
        json_t *value = json_object_get(rest, argument->name);
        if (!param_check(param_of(tool, argument), is_given(value) ? value : NULL, error))
            return false;
        if (is_given(value) && !argument->own)
            json_object_set(params, argument->name, value);
        json_object_del(rest, argument->name);
    }
    return true;
}

bool arguments_admit(const OfferedTool *tool, const Mandate *mandate, Request *request,
                     GError **error)
{
    g_autoptr(json_t) rest = json_copy(request->call->arguments);
    const char *named = json_get_string(request->call->arguments, workspace.name);
    request->operation = tool->operation;
    request->params = json_object();
    if (!take_arguments(tool, rest, request->params, error))
        return false;
    if (json_object_size(rest))
        return refuse_argument(tool, mandate, json_object_iter_key(json_object_iter(rest)), error);
    if (find_param(tool, "as_agent"))
        json_object_set_new(request->params, "as_agent", json_true());
    g_autofree char *id = named ? mandate_find(mandate, named, error) : NULL;
    return !named || json_object_set_new(request->params, workspace.name, json_string(id)) == 0;
}
