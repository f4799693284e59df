#include "engine/builtin_tools.h"

#include "engine/builtin_files.h"
#include "engine/builtin_shell.h"
#include "engine/tools.h"
#include "harness/setup.h"
#include "policy/guards.h"

#define COUNT_MAX 1e12

typedef struct {
    const char *name, *description;
    const char *schema; /* JSON with single quotes. */
    /* The arguments that the schema requires are there, with their types. */
    char *(*call)(const Toolbox *toolbox, const json_t *input, GError **error);
} OwnTool;

/* With --ask, any other waits for the person. These run nothing of the model's, and change no file.
 */
static const char *const harmless[] = {
    "Read", "AskUserQuestion", "environment_show", "environment_propose", "verify", "keep", NULL,
};

/* It lasts until the next is awaited. */
static const Answer *await_answer(const Toolbox *toolbox, GError **error)
{
    Turn *turn = toolbox->work->turn;
    const Answer *answer;
    while (!(answer = requests_take(&turn->requests)))
        if (!io_wait(turn->requests.flag, POLLIN, &turn->caller->wait)) {
            fail(error, ERROR_CANCELLED, "The turn was stopped before the user answered.");
            return NULL;
        }
    return answer;
}

static char *ask_questions(const Toolbox *toolbox, const json_t *input, GError **error)
{
    const json_t *questions = json_object_get(input, "questions");
    size_t count = json_array_size(questions);
    bool is_fit = count && count <= QUESTIONS_MAX;
    for (size_t i = 0; i < count; i++)
        is_fit &= *json_get_text(json_array_get(questions, i), "question") != '\0';
    if (!is_fit) {
        fail(error, ERROR_INVALID, "Give 1 to %d questions, each an object with a `question`.",
             QUESTIONS_MAX);
        return NULL;
    }
    g_autofree char *id = g_uuid_string_random();
    exchange_ask_questions(toolbox->exchange, id, questions);
    const Answer *answer = await_answer(toolbox, error);
    GString *text = answer ? g_string_new("The user answered:") : NULL;
    for (size_t i = 0; answer && i < count; i++)
        g_string_append_printf(text, "\n%s\n> %s",
                               json_get_text(json_array_get(questions, i), "question"),
                               answer_text(answer, i));
    return text ? g_string_free(text, FALSE) : NULL;
}

static const OwnTool own_tools[] = {
    {"Bash",
     "Runs a command in a new shell, with no input, and returns the head and tail of its output. "
     "Use it to list and search too. Start a server with & and send its output to a file. Files "
     "that it changes are not kept unless you call keep.",
     "{'type': 'object', 'required': ['command'], 'properties': {'command': {'type': 'string'}, "
     "'timeout': {'type': 'integer', 'description': 'In milliseconds'}}}",
     builtin_run},
    {"Read", "Returns the lines of a text file, each after its number and a tab.",
     "{'type': 'object', 'required': ['file_path'], 'properties': {"
     "'file_path': {'type': 'string'}, "
     "'offset': {'type': 'integer', 'description': 'The first line, from 1'}, "
     "'limit': {'type': 'integer', 'description': 'How many lines'}}}",
     builtin_read},
    {"Edit",
     "Replaces old_string with new_string in a file. It must match exactly, and just once unless "
     "replace_all is set.",
     "{'type': 'object', 'required': ['file_path', 'old_string', 'new_string'], 'properties': {"
     "'file_path': {'type': 'string'}, 'old_string': {'type': 'string'}, "
     "'new_string': {'type': 'string'}, 'replace_all': {'type': 'boolean'}}}",
     builtin_edit},
    {"Write", "Creates a file and its folders, or replaces all of one. Prefer Edit for a change.",
     "{'type': 'object', 'required': ['file_path', 'content'], 'properties': {"
     "'file_path': {'type': 'string'}, 'content': {'type': 'string'}}}",
     builtin_write},
    {"AskUserQuestion", "Asks the user, and waits. They may choose an option, or say anything.",
     "{'type': 'object', 'required': ['questions'], 'properties': {'questions': {'type': 'array', "
     "'items': {'type': 'object', 'required': ['question'], 'properties': {"
     "'question': {'type': 'string'}, 'options': {'type': 'array', 'items': {'type': 'object', "
     "'required': ['label'], 'properties': {'label': {'type': 'string'}, "
     "'description': {'type': 'string'}}}}}}}}}",
     ask_questions},
    {NULL},
};

static json_t *schema_of(const OwnTool *tool)
{
    g_autofree char *text = g_strdelimit(g_strdup(tool->schema), "'", '"');
    return json_loads(text, 0, NULL);
}

/* Takes `schema`. */
static void offer(const Toolbox *toolbox, json_t *list, const char *prefix, const char *name,
                  const char *description, json_t *schema)
{
    g_autofree char *judged = g_strconcat(prefix, name, NULL);
    if (!policy_denies_tool(toolbox->policy, judged))
        json_array_append_new(list, json_pack("{ss ss sO}", "name", name, "description",
                                              description, "schema", schema));
    json_decref(schema);
}

json_t *toolbox_offer(const Toolbox *toolbox)
{
    json_t *list = json_array();
    for (const OwnTool *tool = own_tools; tool->name; tool++)
        offer(toolbox, list, "", tool->name, tool->description, schema_of(tool));
    for (const Tool *tool = workspace_tools; tool->name; tool++)
        offer(toolbox, list, MCP_TOOL_PREFIX, tool->name, tool->description,
              json_loads(tool->schema, 0, NULL));
    return list;
}

Box *toolbox_open(const Toolbox *toolbox, GError **error)
{
    Work *work = toolbox->work;
    g_autoptr(GError) cause = NULL;
    if (work_open(work, &cause))
        return work->lease->box;
    fail(error, ERROR_FAILED, "The sandbox did not start: %s", cause->message);
    if (!flag_is_raised(work->turn->stop))
        work_note_failure(work, &cause);
    return NULL;
}

bool toolbox_check_policy(const Toolbox *toolbox, const char *name, const json_t *input,
                          GError **error)
{
    /* guards_judge() would believe a `workdir`, which no tool here obeys. */
    g_autoptr(json_t) obeyed = json_pick(input, STRV("command", "file_path"));
    const GuardRule *rule = guards_judge(toolbox->policy, name, obeyed, toolbox->folder);
    if (!rule)
        return true;
    json_t *block = guards_describe(rule, name, obeyed);
    fail(error, ERROR_FORBIDDEN, "%s", json_get_text(block, "text"));
    workspace_log(toolbox->work->turn->workspace, "policy.blocked", block);
    return false;
}

guint64 argument_count(const json_t *input, const char *key, guint64 preset)
{
    const char *text = json_get_string(input, key);
    double count = text ? g_ascii_strtod(text, NULL) : json_get_number(input, key);
    return count >= 1 ? (guint64)MIN(count, COUNT_MAX) : preset;
}

static bool check_arguments(const OwnTool *tool, const json_t *input, GError **error)
{
    g_autoptr(json_t) schema = schema_of(tool);
    const json_t *required = json_object_get(schema, "required");
    for (size_t i = 0; i < json_array_size(required); i++) {
        const char *key = json_string_value(json_array_get(required, i));
        const char *type =
            json_get_text(json_object_get(json_object_get(schema, "properties"), key), "type");
        const json_t *value = json_object_get(input, key);
        if (g_str_equal(type, "array") ? !json_is_array(value) : !json_is_string(value))
            return fail(error, ERROR_INVALID, "%s needs the %s `%s`.", tool->name, type, key);
    }
    return true;
}

static bool get_permission(const Toolbox *toolbox, const char *id, const char *name, json_t *input,
                           GError **error)
{
    if (!toolbox->work->turn->asks || g_strv_contains(harmless, name))
        return true;
    exchange_ask_permission(toolbox->exchange, id, name, input);
    const Answer *answer = await_answer(toolbox, error);
    if (!answer || answer->allows)
        return answer != NULL;
    g_autofree char *denial = answer_denial(answer);
    return fail(error, ERROR_FORBIDDEN, "%s", denial);
}

char *toolbox_call(const Toolbox *toolbox, const char *id, const char *name, json_t *input,
                   GError **error)
{
    const OwnTool *own = own_tools;
    const Tool *shared = workspace_tools;
    while (own->name && g_ascii_strcasecmp(own->name, name) != 0)
        own++;
    while (shared->name && !g_str_equal(shared->name, name))
        shared++;
    if (!own->name && !shared->name) {
        fail(error, ERROR_NOT_FOUND, "There is no tool called %s. Use those that you were given.",
             name);
        return NULL;
    }
    name = own->name ? own->name : name;
    g_autofree char *judged = g_strconcat(own->name ? "" : MCP_TOOL_PREFIX, name, NULL);
    if ((own->name && !check_arguments(own, input, error)) ||
        !toolbox_check_policy(toolbox, judged, input, error) ||
        !get_permission(toolbox, id, name, input, error))
        return NULL;
    return own->name ? own->call(toolbox, input, error)
                     : shared->call(toolbox->work, toolbox->work->turn->caller, input, error);
}
