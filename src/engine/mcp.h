/* The server's side of the Model Context Protocol, as lines of JSON-RPC, for tools alone. It knows
 * neither what carries the lines nor what the tools are. The client is taken to be hostile. */
#pragma once

#include "base/json.h"

/* A client that takes longer to accept a line is dropped. */
#define MCP_WRITE_TIMEOUT_MS 20000

typedef struct {
    size_t index;      /* Of the tool. */
    json_t *arguments; /* An object. */
    int cancel;        /* Becomes readable once the answer is not wanted. */
} McpCall;

typedef struct {
    const char *instructions;
    const json_t *tools; /* Each has at least {name, description, inputSchema}. */
    /* Runs on a thread of its own, and returns what mcp_result() has made. */
    json_t *(*call)(void *data, McpCall *call, GError **error);
    void *data;

    size_t line_max; /* A longer line ends the connection. */
    guint calls_max; /* At once. Any more fail. */
    /* How often a call that asked for it is said to be going on, or 0 for never. */
    gint64 progress_ms;
    const char *no_such_tool; /* What to say of one, if not just that. */
} McpServer;

/* Takes `structured`, which may be NULL. Some clients show a model only that, and others only the
 * text, so each must say it all. */
json_t *mcp_result(const char *text, json_t *structured);
/* One more text, after the first. */
void mcp_result_add(json_t *result, const char *text);

/* What the call's progress is to say from now on. */
void mcp_note_progress(McpCall *call, const char *text);

/* Serves until the client hangs up or `stop`, which may be -1, is readable. It then cancels the
 * calls under way, and waits for them. `in` and `out` do not block. */
void mcp_serve(const McpServer *server, int in, int out, int stop);

/* Tells a client why it is not served, if that takes no waiting. */
void mcp_refuse(int out, const char *reason);
