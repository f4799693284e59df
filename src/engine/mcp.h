/* The server's side of the Model Context Protocol, as lines of JSON-RPC, for tools alone. It knows
 * neither what carries the lines nor what the tools are. The client is taken to be hostile. */
#pragma once

#include "base/json.h"

/* A longer line ends the connection. */
#define MCP_LINE_MAX ((size_t)1 << 20)
/* Of one connection, at once. Any more fail. */
#define MCP_CALLS_MAX 8
/* A client that takes longer to accept a line is dropped. */
#define MCP_WRITE_TIMEOUT_MS 20000

typedef struct {
    const char *instructions;
    const json_t *tools; /* Each {name, description, inputSchema}. */
    /* Runs the tool at that index, on a thread of its own, and returns what to tell the client.
     * `arguments` is an object. `cancel` becomes readable once the answer is not wanted. */
    char *(*call)(void *data, size_t index, const json_t *arguments, int cancel, GError **error);
    void *data;
} McpServer;

/* Serves until the client hangs up or `stop`, which may be -1, is readable. It then cancels the
 * calls under way, and waits for them. `in` and `out` do not block. */
void mcp_serve(const McpServer *server, int in, int out, int stop);

/* Tells a client why it is not served, if that takes no waiting. */
void mcp_refuse(int out, const char *reason);
