/* `paddock-guest mcp KEY`, which an agent starts as an MCP server. It sends the engine KEY as a
 * line, and then relays bytes both ways unread. */
#pragma once

#include <sys/un.h>

extern const struct sockaddr_un mcp_address;

/* Returns the exit status. */
int mcp_relay(const char *key);
