#include "engine/mcp_door.h"

#include "engine/mcp.h"
#include "engine/queue.h"
#include "engine/tools.h"
#include "harness/setup.h"
#include "wire/scope.h"

#define KEY_MAX 64
#define KEY_TIMEOUT_MS 20000

#define INSTRUCTIONS                                                                               \
    "You work in a Paddock sandbox. Your changes are kept as a draft, which the person reviews. "  \
    "Use run_tests when asked to run the tests, and verify before you say that they pass. Both "   \
    "need an environment that the person has approved. If there is none, propose one."

struct McpDoor {
    Engine *engine;
    char *workspace_id;
    int closed;      /* A flag. A guest can hand over a socket that outlives it. */
    int connections; /* Atomic. */
};

typedef struct {
    McpDoor *door;
    int fd;
} Connection;

/* Whom a connection speaks for. */
typedef struct {
    Workspace *workspace;
    const char *session_id;
} Speaker;

McpDoor *mcp_door_new(Engine *engine, const char *workspace_id)
{
    McpDoor *door = g_atomic_rc_box_new(McpDoor);
    *door = (McpDoor){engine, g_strdup(workspace_id), flag_new()};
    return door;
}

static void door_clear(void *data)
{
    McpDoor *door = data;
    g_free(door->workspace_id);
    close(door->closed);
}

void mcp_door_close(McpDoor *door)
{
    if (!door)
        return;
    flag_raise(door->closed);
    g_atomic_rc_box_release_full(door, door_clear);
}

/* An agent's own hook does not see a command that speaks to the relay. */
static bool check_policy(const Box *box, const Tool *tool, GError **error)
{
    g_autofree char *name = g_strconcat(MCP_TOOL_PREFIX, tool->name, NULL);
    return !policy_denies_tool(box->management.policy, name) ||
           fail(error, ERROR_FORBIDDEN, "the security policy denies %s", name);
}

static char *no_turn(GError **error)
{
    fail(error, ERROR_CONFLICT, "no turn is running in this session, so its tools are off");
    return NULL;
}

/* The turn cannot get past its agent's end while `serving` is held, and raises `agent_gone` to have
 * it back. */
static char *serve_turn(Turn *turn, const Tool *tool, const json_t *arguments, int cancel,
                        GError **error)
{
    auto_close int ended = flag_either(turn->stop, turn->agent_gone),
                   unwanted = flag_either(ended, cancel);
    LOCKED(&turn->serving);
    if (!turn->work || flag_is_raised(unwanted))
        return no_turn(error);
    if (!check_policy(turn->work->lease->box, tool, error))
        return NULL;
    Caller caller = *turn->caller;
    caller.wait.cancel_fd = unwanted;
    g_atomic_int_set(&turn->is_serving, true);
    char *text = tool->call(turn->work, &caller, arguments, error);
    g_atomic_int_set(&turn->is_serving, false);
    return text;
}

/* Of a session's turns, only the oldest can be running. */
static json_t *call_tool(void *data, McpCall *call, GError **error)
{
    const Speaker *speaker = data;
    g_autoptr(GPtrArray) turns = turns_list(speaker->workspace, speaker->session_id);
    const Tool *tool = &workspace_tools[call->index];
    g_autofree char *text =
        turns->len ? serve_turn(turns->pdata[0], tool, call->arguments, call->cancel, error)
                   : no_turn(error);
    return text ? mcp_result(text, NULL) : NULL;
}

static json_t *describe_tools(void)
{
    json_t *tools = json_array();
    for (const Tool *tool = workspace_tools; tool->name; tool++)
        json_array_append_new(tools, must(json_pack("{ss ss so}", "name", tool->name, "description",
                                                    tool->description, "inputSchema",
                                                    json_loads(tool->schema, 0, NULL))));
    return tools;
}

/* A byte at a time, so as to take nothing of what follows. */
static char *read_key(const Connection *connection)
{
    Wait wait = wait_for(KEY_TIMEOUT_MS, connection->door->closed);
    char key[KEY_MAX];
    for (size_t i = 0; i < sizeof key && io_read(connection->fd, key + i, 1, &wait) > 0; i++)
        if (key[i] == '\n')
            return g_strndup(key, i);
    return NULL;
}

static char *find_session(const McpDoor *door, const char *key)
{
    g_autoptr(GPtrArray) sessions = store_sessions(door->engine->store, door->workspace_id, NULL);
    for (guint i = 0; sessions && i < sessions->len; i++) {
        const SessionRow *session = sessions->pdata[i];
        if (g_str_equal(session->file_key, key))
            return g_strdup(session->id);
    }
    return NULL;
}

static void converse(const Connection *connection)
{
    const McpDoor *door = connection->door;
    g_autofree char *key = read_key(connection), *session_id = key ? find_session(door, key) : NULL;
    if (!session_id) {
        mcp_refuse(connection->fd, "no session of this workspace has that key");
        return;
    }
    g_autoptr(Workspace) workspace = workspace_get(door->engine, door->workspace_id);
    g_autoptr(json_t) tools = describe_tools();
    Speaker speaker = {workspace, session_id};
    McpServer server = {INSTRUCTIONS, tools, call_tool, &speaker, MCP_LINE_MAX, MCP_CALLS_MAX};
    mcp_serve(&server, connection->fd, connection->fd, door->closed);
}

static void serve(void *data)
{
    g_autofree Connection *connection = data;
    converse(connection);
    g_atomic_int_add(&connection->door->connections, -1);
    close(connection->fd);
    g_atomic_rc_box_release_full(connection->door, door_clear);
}

/* A refusal has no words, since this is the hub's thread. */
void mcp_door_accept(McpDoor *door, int fd)
{
    if (g_atomic_int_get(&door->connections) >= MCP_CONNECTIONS_MAX) {
        close(fd);
        return;
    }
    Connection connection = {g_atomic_rc_box_acquire(door), fd};
    g_atomic_int_inc(&door->connections);
    workers_start(&door->engine->background, serve, g_memdup2(&connection, sizeof connection));
}
