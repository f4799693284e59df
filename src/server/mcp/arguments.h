/* A tool's arguments, as its row and its operation's have them. */
#pragma once

#include "server/mcp/tools.h"

/* As tools/list gives it. */
json_t *arguments_describe_tool(const OfferedTool *tool);

/* Checks those of the request's call, and sets its operation and parameters. */
bool arguments_admit(const OfferedTool *tool, const Mandate *mandate, Request *request,
                     GError **error);
