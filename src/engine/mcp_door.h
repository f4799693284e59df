/* The engine's end of `paddock-guest mcp`, by which the agents in one working sandbox reach the
 * tools of tools.h. It leads to that sandbox's own workspace, whatever key is given. */
#pragma once

#include "engine/engine.h"

/* Of one sandbox. Any more are refused. */
#define MCP_CONNECTIONS_MAX 32
/* Of each of those. */
#define MCP_LINE_MAX ((size_t)1 << 20)
#define MCP_CALLS_MAX 8

typedef struct McpDoor McpDoor;

McpDoor *mcp_door_new(Engine *engine, const char *workspace_id);
/* Ends its connections, without waiting for them, and gives it up. */
void mcp_door_close(McpDoor *door);

/* Takes `fd`. Does not block. */
void mcp_door_accept(McpDoor *door, int fd);
