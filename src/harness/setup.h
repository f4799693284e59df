/* What the agents' command lines and managed settings have in common. */
#pragma once

#include "base/variables.h"
#include "gateway/upstream.h"
#include "harness/harness.h"
#include "wire/guest_protocol.h"

/* Agents take any status but 2 for consent, even that of a hook that could not start. */
#define HOOK_COMMAND SANDBOX_GUEST " hook || exit 2"
/* Longer than the hook waits by itself, since a hook that is ended counts as consent too. */
#define HOOK_TIMEOUT_SECONDS 120

/* The MCP server with Paddock's tools. Events and policies name those as Claude Code does. */
#define MCP_SERVER "paddock"
#define MCP_TOOL_PREFIX "mcp__" MCP_SERVER "__"
/* For a call, in place of the agent's own limit. Each command of a check has one already. */
#define MCP_TIMEOUT_SECONDS 604800

/* That server's arguments. Its program is SANDBOX_GUEST. */
json_t *setup_mcp_arguments(const AgentOptions *options);

/* Gives it its own token or, since an agent prefers a key to its login, no key at all. */
void setup_keys(const AgentOptions *options, char ***environment);

/* Adds `name` and `value` as one argument, unless `value` is NULL. */
void setup_add_option(GStrvBuilder *argv, const char *name, const char *value);

/* Makes what is added next a command that runs after `script`, whose $1 is `argument`. */
void setup_add_script(GStrvBuilder *argv, const char *script, const char *argument);

/* The same, for an agent that keeps its login in that one file, among others of its own. */
void setup_share_login(GStrvBuilder *argv, const char *file);
