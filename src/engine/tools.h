/* What Paddock lets an agent do beyond its files and commands, and only in its own workspace. None
 * of these can approve, allow, apply or push. */
#pragma once

#include "engine/work.h"

typedef struct {
    const char *name, *description;
    const char *schema; /* Of its input, as JSON. */
    /* Returns what to tell the agent. A failure is told to it too, and does not end the turn. Each
     * opens the sandbox if it needs to, and checks its own input. */
    char *(*call)(Work *work, const Caller *caller, const json_t *input, GError **error);
} Tool;

/* To a NULL name. */
extern const Tool workspace_tools[];

/* For what an agent has Paddock do, which would otherwise be a way round the policy. It is judged
 * as a use of Bash on that command, or of Read or Write on that path. A block is logged. */
bool tools_check_policy(const Workspace *workspace, const char *tool, const char *subject,
                        GError **error);
